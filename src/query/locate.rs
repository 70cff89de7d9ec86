//! Finds out by a search of bytes which part of some rotated logs is worth reading.
//!
//! The answer is a period, which may be wider than needed. It is all time where the search would save nothing, or has failed.

use super::who::ConversationName;
use crate::audit::inputs::Inputs;
use crate::format::time::Period;
use crate::format::{Key, Row};
use crate::ledger::read::search::{files_newest_first, search};

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    EveryFile,
    /// Newest first, as far as the first file of each log that has a hit.
    NewestHit,
}

/// The period of the rows that hold one of `texts`, and that `is_wanted`. It is [`Period::NONE`] if there is none.
///
/// `may_hold` is asked about each file, with the index of its ledger and the number that it has if it is a closed segment.
pub fn rows(
    inputs: &Inputs,
    texts: &[String],
    reach: Reach,
    may_hold: impl Fn(usize, Option<u64>) -> bool,
    is_wanted: impl Fn(Row) -> bool + Sync,
) -> Period {
    if inputs.has_pipe() || !inputs.has_segments() {
        return Period::ALL;
    }
    let add = |found: &mut Option<Period>, row: Row| {
        if is_wanted(row) {
            let own = row
                .time(Key::Ts)
                .map(|ts| Period::whole_seconds(row.began().map_or(ts, |began| began.min(ts)), ts));
            *found = Some(own.unwrap_or(Period::ALL).join(*found));
        }
    };
    let mut period = Period::NONE;
    for (index, ledger) in inputs.ledgers.iter().enumerate() {
        let files = files_newest_first(ledger).into_iter().filter(|&(segment, _)| may_hold(index, segment));
        let goes_on = |found: Option<Period>| {
            period = period.join(found);
            reach == Reach::EveryFile || found.is_none()
        };
        if search(&Vec::from_iter(files.map(|(_, path)| path)), texts, add, goes_on).is_err() {
            return Period::ALL;
        }
    }
    period
}

/// The period in which these conversations went on. Without any, it is all time.
pub fn conversations(inputs: &Inputs, names: &[ConversationName]) -> Period {
    if names.is_empty() {
        return Period::ALL;
    }
    let texts = Vec::from_iter(names.iter().flat_map(ConversationName::texts));
    let is_of_one = |row: Row| {
        row.text(Key::HarnessSessionDigest).is_some_and(|own| names.iter().any(|name| name.names(&own)))
    };
    rows(inputs, &texts, Reach::EveryFile, |_, _| true, is_of_one)
}
