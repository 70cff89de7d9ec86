//! What a pack says of the run of lines in it: where they stand in their log, and which period they cover.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::expiry::Expiry;
use super::merkle::{self, Edge, Hash};
use super::segment::{LogId, Opening, Prefix};
use super::time::{self, Period};
use super::{ChainValue, Key, MachineName, Row};

const VERSION: u32 = 1;

/// `pack.json`. Nothing signs it: the checkpoint bears out its tree, and the first and the last row its period.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub log: LogId,
    /// In whole seconds. Without a start it begins with the log, and without an end it ends where the log then did.
    pub period: Period,
    pub before: Prefix,
    pub previous_chain: ChainValue,
    pub lines: u64,
    /// Shows that the checkpoint's tree extends the one that ends with these lines, if it is larger.
    pub consistency: Vec<Hash>,
    pub omissions: Vec<Omission>,
    /// What had been pruned, if that is why the period has a start. The row that declares it may come after the run.
    pub expired: Option<Expiry>,
    /// Stands for the machine and the folder of the ledger that was packed. Packs of release 1.1.0 have none.
    pub folder: Option<String>,
    /// Whose log it is, if it was packed at a collector.
    pub machine: Option<MachineName>,
}

/// Something of the period that the log did not hold when it was packed, and that its machine knew of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Omission {
    pub message: String,
    pub state: OmissionState,
    pub rows: u64,
    pub period: Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OmissionState {
    /// A recorder that was known to be running had it in hand.
    Running,
    /// The session's recorder was killed, or its harness may have been. The rows may yet reach the log.
    Pending,
    Lost,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    pack: u32,
    log: LogId,
    since: Option<String>,
    until: Option<String>,
    first_index: u64,
    rows_before: u64,
    lines: u64,
    previous_chain: ChainValue,
    edge: Vec<String>,
    consistency: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    omissions: Vec<Omission>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expired: Option<Expiry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    machine: Option<MachineName>,
}

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("a newer release made it")]
    Newer,
    #[error("it is damaged")]
    Damaged,
}

impl Manifest {
    pub fn to_json(&self) -> String {
        let stored = Stored {
            pack: VERSION,
            log: self.log.clone(),
            since: self.period.since().map(time::utc),
            until: self.period.until().map(time::utc),
            first_index: self.before.tree.size(),
            rows_before: self.before.rows,
            lines: self.lines,
            previous_chain: self.previous_chain.clone(),
            edge: merkle::to_base64(self.before.tree.nodes()),
            consistency: merkle::to_base64(&self.consistency),
            omissions: self.omissions.clone(),
            expired: self.expired,
            folder: self.folder.clone(),
            machine: self.machine.clone(),
        };
        serde_json::to_string_pretty(&stored).unwrap_or_default() + "\n"
    }

    pub fn parse(text: &str) -> Result<Self, ManifestError> {
        let json: serde_json::Value = serde_json::from_str(text).map_err(|_| ManifestError::Damaged)?;
        if json["pack"].as_u64().is_some_and(|version| version > VERSION.into()) {
            return Err(ManifestError::Newer);
        }
        serde_json::from_value(json).ok().and_then(Self::from_stored).ok_or(ManifestError::Damaged)
    }

    fn from_stored(stored: Stored) -> Option<Self> {
        let time =
            |text: Option<String>| text.map_or(Some(None), |text| time::parse(text.as_bytes()).map(Some));
        let tree = Edge::from_base64(stored.first_index, &stored.edge)?;
        let period = Period::between(time(stored.since)?, time(stored.until)?).in_whole_seconds();
        Some(Self {
            log: stored.log,
            period: Some(period).filter(|period| period.first <= period.last)?,
            before: Prefix { tree, rows: stored.rows_before.min(stored.first_index) },
            previous_chain: stored.previous_chain,
            lines: stored.lines,
            consistency: merkle::from_base64(&stored.consistency)?,
            omissions: stored.omissions,
            expired: stored.expired,
            folder: stored.folder,
            machine: stored.machine,
        })
    }

    /// The indexes in the log of its lines, without any that may be there only as a guard.
    pub fn inner_lines(&self) -> Range<u64> {
        let first = self.before.tree.size();
        let end = first.saturating_add(self.lines);
        first + u64::from(self.period.since().is_some())
            ..end.saturating_sub(self.period.until().is_some().into())
    }

    /// Whether the row on this line is there only to show that the period was not trimmed.
    pub fn is_guard(&self, line: u64, row: Option<Row>) -> bool {
        (line == 1 || line == self.lines)
            && row.and_then(|row| row.time(Key::Ts)).is_some_and(|ts| !self.period.contains(ts))
    }
}

/// Whether a row shows that nothing of `period` stands before it: it is older, or it opens a segment and all before it is.
pub fn guards_start(row: Row, period: Period) -> bool {
    let follows_older =
        || Opening::parse(row.line).is_some_and(|opening| opening.earlier_lifetime().last < period.first);
    row.time(Key::Ts).is_some_and(|ts| ts < period.first)
        || (row.evt() == Some(super::Event::SegmentBegin) && follows_older())
}

pub fn guards_end(row: Row, period: Period) -> bool {
    row.time(Key::Ts).is_some_and(|ts| ts > period.last)
}
