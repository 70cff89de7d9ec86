//! Finds the rows that a collector holds twice, so that they count once.
//!
//! A log that was rolled back or cloned is shipped again from its start. The rows that it shares with the earlier copy have the same
//! chain values, and no other rows do.

use std::collections::{HashMap, HashSet};

use crate::format::Key;
use crate::format::segment::LogId;
use crate::ledger::read::Line;

/// By the id of each log that has several copies: the chain values that have been seen.
#[derive(Default)]
pub struct Repeats(HashMap<LogId, HashSet<u128>>);

impl Repeats {
    /// `ids` has the id of each log that will be read.
    pub fn among<'a>(ids: impl Iterator<Item = &'a LogId>) -> Self {
        let mut seen = HashSet::new();
        Self(ids.filter(|id| !seen.insert(*id)).map(|id| (id.clone(), HashSet::new())).collect())
    }

    /// Whether an earlier copy of the log with this id has had the line.
    pub fn has_seen(&mut self, id: &LogId, line: Line) -> bool {
        let chain = || u128::from_str_radix(std::str::from_utf8(line.row?.word(Key::Chain)?).ok()?, 16).ok();
        line.sound && self.0.get_mut(id).is_some_and(|seen| chain().is_some_and(|chain| !seen.insert(chain)))
    }
}
