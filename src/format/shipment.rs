//! What a machine and its collector say to each other. `docs/formats/collector.md` is the specification.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ChainValue;
use super::machine_name::MachineName;
use super::segment::{LogId, Opening, Prefix};
use crate::json::Digest;

pub const ENROL_ROUTE: &str = "/v1/enrol";
pub const SHIP_ROUTE: &str = "/v1/ship";
/// The header of a request that holds a part of a message. See [`Part`].
pub const PART_HEADER: &str = "arcaeon-part";

/// The largest body of one HTTP request. Common reverse proxies take no more by default.
pub const LARGEST_BODY: usize = 1 << 20;
/// The largest message, which is also the longest line that readers take.
pub const LARGEST_MESSAGE: usize = 256 << 20;
/// The largest JSON line at the start of a message.
const LARGEST_REQUEST: usize = 1 << 20;
pub const MOST_SIDE_FILES: usize = 256;
pub const MOST_OPEN_SESSIONS: usize = 4096;
pub const LONGEST_BEGUN_CALL: usize = 16 << 10;
const LONGEST_LEDGER_PATH: usize = 4096;

#[derive(Serialize, Deserialize)]
pub struct EnrolRequest {
    pub machine: MachineName,
    /// The SHA-256 of the secret with which the machine will ship, in hex.
    pub credential: String,
}

pub fn credential_digest(secret: &str) -> String {
    Digest::short_hex(secret.as_bytes(), 64)
}

/// A message is one of these as a line of JSON. After that of a shipment come its frames, and then its rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Request {
    /// Asks what the collector holds of the ledger at this path.
    Hello {
        ledger: String,
    },
    Shipment(Shipment),
    /// Says that the ledger at this path has no row, or is not there.
    Empty {
        ledger: String,
    },
    Status(MachineStatus),
    Close,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Shipment {
    pub ledger: String,
    /// The version in the last reply. If the collector's has changed since, it takes nothing.
    pub version: u64,
    /// The number of the log that the rows go on with. `None` begins a new log.
    pub log: Option<usize>,
    /// For a new log: the collector at this URL has acknowledged rows or payloads of it, and the machine no longer has those.
    pub has_dropped_shipped: bool,
    /// The rows are the first of the log's next segment.
    pub opens_segment: bool,
    /// For each side file that has frames here: its session's id, and how many bytes they have.
    pub side_files: Vec<(String, usize)>,
    /// The ids of all sessions that have an in-flight file.
    pub open_sessions: Vec<String>,
    /// The rows of calls that have begun since the last shipment, and have not ended.
    pub begun_calls: Vec<String>,
    /// The machine has no further row.
    pub is_complete: bool,
    /// The reply is to wait until a checkpoint covers the rows.
    pub wants_checkpoint: bool,
}

/// What `status` finds on a machine, as far as that needs no reading of its log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MachineStatus {
    pub version: String,
    /// Stands for the folder and the variables that decided which configs were read.
    pub context: String,
    /// Whether each harness, and each server, is recorded.
    pub harnesses: BTreeMap<String, bool>,
    pub servers: BTreeMap<String, bool>,
    pub settings: BTreeMap<String, String>,
    pub problems: Vec<String>,
}

impl MachineStatus {
    pub const LARGEST: usize = 64 << 10;

    /// Each harness and each server, with whether it is recorded.
    pub fn coverage(&self) -> impl Iterator<Item = (&String, &bool)> {
        self.harnesses.iter().chain(&self.servers)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// The shipment was not taken, since its version was not the collector's.
    pub is_stale: bool,
    pub version: u64,
    /// By number: how far the collector has the latest logs of the ledger on its disk.
    pub logs: Vec<(usize, Position)>,
}

/// The end of a line in a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub id: LogId,
    pub segment: u64,
    pub offset: u64,
    /// Up to 64 bytes before the offset, in hex. They hold a chain value, and so tell this file from any other.
    pub last_bytes: String,
    pub through: Prefix,
    /// The segment's last chain value, and the number in the log of the row that has it.
    pub chain: ChainValue,
    pub chained_rows: u64,
}

impl Position {
    /// Whether the segment that has this opening row follows directly.
    pub fn is_followed_by(&self, opening: &Opening) -> bool {
        (&opening.log, opening.segment, &opening.before) == (&self.id, self.segment + 1, &self.through)
    }
}

/// Which part of a message a request holds, if that message is too large for one. Its text is `UPLOAD OFFSET TOTAL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// A random number that all parts of one message share.
    pub upload: u64,
    pub offset: u64,
    pub total: u64,
}

impl Part {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers: Vec<_> = text.split(' ').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [upload, offset, total] = numbers.try_into().ok()?;
        (offset < total && total <= LARGEST_MESSAGE as u64).then_some(Self { upload, offset, total })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

/// A message, cut into its pieces.
pub struct Message<'a> {
    pub request: Request,
    /// For each of a shipment's side files: its session's id, and its frames.
    pub side_files: Vec<(uuid::Uuid, &'a [u8])>,
    /// Whole lines.
    pub rows: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn encode(request: &Request, frames: &[u8], rows: &[u8]) -> Vec<u8> {
        [&serde_json::to_vec(request).expect("its keys are strings"), &b"\n"[..], frames, rows].concat()
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let end = memchr::memchr(b'\n', &bytes[..bytes.len().min(LARGEST_REQUEST)]);
        let (line, mut rest) =
            bytes.split_at(end.ok_or(Malformed("it begins with no line of up to 1 MiB"))? + 1);
        let request = serde_json::from_slice(line).map_err(|_| Malformed("its first line is no request"))?;
        let (ledger, listed) = match &request {
            Request::Shipment(shipment) => (&shipment.ledger[..], &shipment.side_files[..]),
            Request::Hello { ledger } | Request::Empty { ledger } => (&ledger[..], &[][..]),
            Request::Status(_) if line.len() > MachineStatus::LARGEST => {
                return Err(Malformed("a status has at most 64 KiB"));
            }
            Request::Status(_) | Request::Close => ("", &[][..]),
        };
        if ledger.len() > LONGEST_LEDGER_PATH || listed.len() > MOST_SIDE_FILES {
            return Err(Malformed("its ledger's path is too long, or it has too many side files"));
        }
        let mut side_files = Vec::new();
        for (session, len) in listed {
            let side_file = uuid::Uuid::try_parse(session).ok().zip(rest.split_off(..*len));
            side_files.push(side_file.ok_or(Malformed("a side file has no session's id, or is cut short"))?);
        }
        if rest.last().is_some_and(|&last| last != b'\n') {
            return Err(Malformed("its last row is cut short"));
        }
        Ok(Self { request, side_files, rows: rest })
    }
}
