//! What a log says has expired: its `prune` rows, and their sum, which each opening row carries on.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::time::{Period, UnixMs};
use super::{Event, Key, PruneScope, Row, Rows};

/// A `prune` row.
#[derive(Clone, Debug)]
pub struct Prune {
    pub scope: PruneScope,
    pub segments: RangeInclusive<u64>,
    /// From the log's first row to the last row of those segments.
    pub period: Period,
    /// The age, as the user gave it.
    pub older_than: String,
    /// What `--force` overrode.
    pub forced: Option<String>,
}

impl Prune {
    pub fn add_row(&self, now: UnixMs, rows: &mut Rows) {
        rows.push(Event::Prune, now, None)
            .text(Key::Scope, self.scope.word())
            .number(Key::FirstSegment, *self.segments.start())
            .number(Key::LastSegment, *self.segments.end())
            .json(Key::Period, &json!(self.period), false)
            .text(Key::OlderThan, &self.older_than)
            .optional_text(Key::Forced, &self.forced);
    }
}

/// All that has been declared so far. What expires is always the start of the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Expiry {
    /// The number of segments, and their period.
    pub segments: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<Period>,
    /// The number of segments whose sealed payloads have expired.
    pub payloads: u64,
}

impl Expiry {
    /// Takes a `prune` row that stands in segment `own`. It can speak only of earlier ones.
    pub fn add(&mut self, row: Row, own: u64) {
        let Some(last) = row.number(Key::LastSegment).filter(|&last| last < own) else { return };
        self.payloads = self.payloads.max(last);
        if row.word(Key::Scope).and_then(PruneScope::from_word) == Some(PruneScope::Segments)
            && last > self.segments
        {
            self.segments = last;
            self.period = row.parse(Key::Period);
        }
    }

    pub fn through(self, scope: PruneScope) -> u64 {
        match scope {
            PruneScope::Segments => self.segments,
            PruneScope::Payloads => self.payloads,
        }
    }
}
