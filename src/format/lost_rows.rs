//! Rows that a log once had, and has no more.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::time::{Period, UnixMs};
use super::{Key, Notice, Row, Rows};
use crate::english::counted;

/// What a `log_lost` notice declares: all that was lost since the last `loss_acknowledged`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostRows {
    /// At least this many.
    pub count: u64,
    /// When they were written.
    pub period: Period,
}

impl LostRows {
    pub fn plus(self, other: Option<Self>) -> Self {
        let count = self.count.saturating_add(other.map_or(0, |other| other.count));
        Self { count, period: self.period.join(other.map(|other| other.period)) }
    }

    pub fn add_notice(self, time: UnixMs, rows: &mut Rows) {
        rows.push_notice(Notice::LogLost, time).number(Key::Count, self.count).json(
            Key::Period,
            &json!(self.period),
            false,
        );
    }

    pub fn of_notice(row: Row) -> Self {
        Self {
            count: row.number(Key::Count).unwrap_or(1),
            period: row.parse(Key::Period).unwrap_or_default(),
        }
    }
}

impl fmt::Display for LostRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at least {}, written from {}", counted(self.count, "row"), self.period)
    }
}
