//! Finds out by a search of bytes which part of some rotated logs is worth reading.
//!
//! The answer is a period, which may be wider than needed. It is all time where the search would save nothing, or has failed.

use std::ops::ControlFlow;

use super::who::ConversationName;
use crate::audit::inputs::Inputs;
use crate::format::time::Period;
use crate::format::{Event, Key, Place, Row};
use crate::ledger::read::search::{files_newest_first, search};

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    EveryFile,
    /// Each file as far as its first hit. The period then reaches into every file that has one.
    FirstHitOfEachFile,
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
        if reach == Reach::FirstHitOfEachFile && found.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let mut period = Period::NONE;
    for (index, ledger) in inputs.ledgers.iter().enumerate() {
        let files = files_newest_first(ledger).into_iter().filter(|&(segment, _)| may_hold(index, segment));
        let goes_on = |found: Option<Period>| {
            period = period.join(found);
            reach != Reach::NewestHit || found.is_none()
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
    rows(inputs, &texts, Reach::EveryFile, |_, _| true, |row| is_of_any(row, names))
}

/// When the hook sessions of these conversations began. It searches for one text, however many conversations there are.
pub fn starts(inputs: &Inputs, names: &[ConversationName]) -> Period {
    rows(
        inputs,
        &[Event::SessionBegin.word().into()],
        Reach::EveryFile,
        |_, _| true,
        |row| is_of_any(row, names),
    )
}

fn is_of_any(row: Row, names: &[ConversationName]) -> bool {
    row.text(Key::HarnessSessionDigest).is_some_and(|own| names.iter().any(|name| name.names(&own)))
}

/// A period that reaches into each file with rows that were made within `here`. If there is none, it is all time.
pub fn place(inputs: &Inputs, here: &Place) -> Period {
    // A row may spell the characters that are not plain in more than one way.
    let plain_part = |folder: &str| {
        let parts = folder.split(|char: char| !char.is_ascii_alphanumeric() && !"/-_. ".contains(char));
        parts.max_by_key(|part| part.len()).unwrap_or_default().to_owned()
    };
    let mut texts = Vec::from([here.project(), here.root()].map(plain_part));
    texts.dedup();
    let is_there = |row: Row| Place::of(row).is_some_and(|place| place.is_within(here));
    let found = rows(inputs, &texts, Reach::FirstHitOfEachFile, |_, _| true, is_there);
    if found == Period::NONE { Period::ALL } else { found }
}
