//! The rows of a roster, which is a collector's own log. `docs/formats/collector.md` is the specification.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::expiry::Expiry;
use super::machine_name::MachineName;
use super::segment::LogId;
use super::time::{Period, UnixMs};
use super::{ChainValue, Event, Key, Rows};

/// The `entry` of a `roster` row. A machine's enrolments are numbered from 1, and so are its logs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RosterEntry {
    /// The collector signs with this key from now on.
    Key {
        vkey: String,
    },
    TokenReplaced,
    /// `credential` is the SHA-256 of the machine's secret.
    Enrolled {
        credential: String,
    },
    /// The machine has said that it has no row at all.
    Idle {
        enrolment: usize,
    },
    Closed {
        enrolment: usize,
    },
    Reopened {
        enrolment: usize,
    },
    Revoked {
        enrolment: usize,
    },
    LogBegun(LogStart),
    Head(Head),
    LogGone {
        log: usize,
    },
    Pruned(Pruned),
    Finding(Finding),
    /// Someone has accepted the machine's first `findings` findings, and that these harnesses and servers are not recorded.
    Accepted {
        findings: usize,
        unrecorded: Vec<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogStart {
    pub log: usize,
    pub enrolment: usize,
    /// The ledger's path on the machine.
    pub ledger: String,
    pub id: LogId,
    /// The oldest segment that the machine still had.
    pub first_segment: u64,
    /// The `ts` of that segment's first row, in milliseconds since 1970.
    pub first_row_ms: UnixMs,
}

/// How far a log had come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub log: usize,
    /// The number of the last row that has a chain value, and that value.
    pub rows: u64,
    pub chain: ChainValue,
    /// The size of the Merkle tree and its root in base64, as a checkpoint has them.
    pub size: u64,
    pub root: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pruned {
    pub log: usize,
    /// All that has expired of the log so far.
    pub expired: Expiry,
    /// The active file has gone too, and with it the log.
    pub whole: bool,
    pub older_than: String,
    pub forced: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Cause,
    pub message: String,
    /// The period for which the collector may lack something.
    pub period: Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    SecondEnrolment,
    LogReplaced,
    LogDiverged,
    LogCloned,
    LogGone,
    SegmentsMissing,
    RowsLost,
    ChainBroken,
    PayloadsMissing,
    CallWithdrawn,
    RecordingStopped,
    CopyLost,
    /// The machine was retired or revoked without having closed its log.
    Silent,
}

impl RosterEntry {
    pub fn add_row(&self, machine: Option<&MachineName>, now: UnixMs, rows: &mut Rows) {
        let row = rows.push(Event::Roster, now, None);
        row.optional_text(Key::Machine, &machine.map(MachineName::to_string));
        row.json(Key::Entry, &json!(self), false);
    }

    /// Whether the entry lets a machine owe less. Such an entry counts for an auditor only if it is signed.
    pub fn excuses(&self) -> bool {
        !matches!(
            self,
            Self::Enrolled { .. }
                | Self::Reopened { .. }
                | Self::LogBegun(_)
                | Self::Head(_)
                | Self::Finding(_)
        )
    }
}
