//! What ties the files of one log together: the row that opens each segment after the first.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::chain::{ChainValue, content};
use super::expiry::Expiry;
use super::merkle::{self, Edge};
use super::time::{self, Period, UnixMs};
use super::{Event, Key, Rows};
use crate::json::{Digest, strip_bom};

/// Only this much of a log's first line goes into its id. An opening row is always shorter.
pub const FIRST_LINE_LIMIT: usize = 16 << 10;

/// Names a log for all its life. It comes from the log's first line, so a ledger has one before it is ever rotated.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogId(pub String);

/// How much of a log stands before some place in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefix {
    /// Each line that is not blank is a leaf.
    pub tree: Edge,
    /// Fewer than the leaves, if any line was torn.
    pub rows: u64,
}

/// A `segment_begin` row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    pub log: LogId,
    pub segment: u64,
    /// When the segment before was closed.
    pub time: UnixMs,
    pub before: Prefix,
    pub previous_chain: ChainValue,
    pub previous_period: Period,
    /// The period of all the segments before this one.
    pub earlier_period: Period,
    /// What earlier segments have declared.
    pub expired: Expiry,
}

#[derive(Deserialize)]
struct OpeningRow {
    evt: Event,
    log: LogId,
    segment: u32,
    first_index: u64,
    rows_before: u64,
    edge: Vec<String>,
    previous_chain: ChainValue,
    previous_period: Period,
    earlier_period: Period,
    #[serde(default)]
    expired: Expiry,
    ts: String,
}

impl Opening {
    /// `None` if the line is no opening row, or a damaged one.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let row: OpeningRow = serde_json::from_slice(line).ok()?;
        if row.evt != Event::SegmentBegin || row.segment < 2 || row.rows_before > row.first_index {
            return None;
        }
        Some(Self {
            log: row.log,
            segment: row.segment.into(),
            time: time::parse(row.ts.as_bytes())?,
            before: Prefix { tree: Edge::from_base64(row.first_index, &row.edge)?, rows: row.rows_before },
            previous_chain: row.previous_chain,
            previous_period: row.previous_period,
            earlier_period: row.earlier_period,
            expired: row.expired,
        })
    }

    /// When the earlier segments were written. A row that is dated after their closing had a wrong clock, and must not keep
    /// them young for ever. If the closing is dated before them all, its own clock was the wrong one.
    pub fn earlier_lifetime(&self) -> Period {
        let Period { first, last } = self.earlier_period;
        Period::whole_seconds(first, if self.time < first { last } else { last.min(self.time) })
    }

    pub fn add_row(&self, rows: &mut Rows) {
        let row = rows
            .push(Event::SegmentBegin, self.time, None)
            .text(Key::Log, &self.log.0)
            .number(Key::Segment, self.segment)
            .number(Key::FirstIndex, self.before.tree.size())
            .number(Key::RowsBefore, self.before.rows)
            .text(Key::PreviousChain, &format!("{:.64}", self.previous_chain.to_string()))
            .json(Key::PreviousPeriod, &json!(self.previous_period), false)
            .json(Key::EarlierPeriod, &json!(self.earlier_period), false)
            .json(Key::Edge, &json!(merkle::to_base64(self.before.tree.nodes())), false);
        if self.expired != Expiry::default() {
            row.json(Key::Expired, &json!(self.expired), false);
        }
    }
}

/// Which file of which log a file is, going by its first line.
#[derive(Clone, Debug)]
pub struct FirstLine {
    pub log: LogId,
    /// `None` in a log's first file.
    pub opening: Option<Opening>,
}

impl FirstLine {
    /// Takes the start of a file, up to the end of a line or past [`FIRST_LINE_LIMIT`]. `None` if it is blank.
    pub fn of(start: &[u8]) -> Option<Self> {
        let line = strip_bom(start).split(|&byte| byte == b'\n').find_map(content)?;
        let line = &line[..line.len().min(FIRST_LINE_LIMIT)];
        let opening = Opening::parse(line);
        let own_id = || LogId(Digest::short_hex(line, 32));
        Some(Self { log: opening.as_ref().map_or_else(own_id, |opening| opening.log.clone()), opening })
    }

    pub fn segment(&self) -> u64 {
        self.opening.as_ref().map_or(1, |opening| opening.segment)
    }
}
