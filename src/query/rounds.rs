//! Puts the rounds of one request on one line of `log`.
//!
//! A server that answers `input_required` is called again, and the retry's row names the round before it in
//! `previous_call`. Each round is a call of its own to `report` and `export`, so this is no part of the join.

use std::collections::{BTreeMap, VecDeque};

use super::entry::Entry;
use super::note::Note;
use super::waiting::{Place, Waiting};
use crate::format::{Event, Status};

/// A session, and a call's number in it.
type CallKey = (String, u64);

#[derive(Default)]
pub struct Rounds {
    /// The rounds that asked for input, by their own number.
    interim: Waiting<CallKey, ()>,
    /// The retries, by the number of the round before them.
    retries: Waiting<CallKey, ()>,
}

fn interim_key(entry: &Entry) -> Option<CallKey> {
    let is_interim = entry.evt == Some(Event::ToolCall) && entry.status == Some(Status::InputRequired);
    entry.ids.call.filter(|_| is_interim).map(|call| (entry.session_key.clone(), call))
}

fn retry_key(entry: &Entry) -> Option<CallKey> {
    entry.ids.previous_call.map(|call| (entry.session_key.clone(), call))
}

impl Rounds {
    /// Remembers where an entry is, if it is one of several rounds.
    pub fn add(&mut self, place: Place, entry: &Entry) {
        if let Some(key) = interim_key(entry) {
            self.interim.insert(place, key, ());
        }
        if let Some(key) = retry_key(entry) {
            self.retries.insert(place, key, ());
        }
    }

    pub fn contains(&self, place: Place) -> bool {
        self.interim.get(place).is_some() || self.retries.get(place).is_some()
    }

    pub fn forget(&mut self, place: Place) {
        self.interim.remove(place);
        self.retries.remove(place);
    }

    /// Takes the round at `place` out of `entries`, with the rounds before and after it, and makes one entry of them.
    pub fn fold(
        &mut self,
        place: Place,
        entries: &mut BTreeMap<Place, Box<Entry>>,
        session_has_ended: bool,
    ) -> Option<Box<Entry>> {
        let mut rounds = VecDeque::from([self.take(place, entries)?]);
        // An earlier round is read after a later one if the ledger was rotated between them, within one second.
        while let Some(earlier) = self.before(rounds.front()?).and_then(|place| self.take(place, entries)) {
            rounds.push_front(earlier);
        }
        while let Some(later) = self.after(rounds.back()?).and_then(|place| self.take(place, entries)) {
            rounds.push_back(later);
        }
        let last = rounds.back()?;
        let was_never_resumed =
            session_has_ended && interim_key(last).is_some() && self.after(last).is_none();
        let count = rounds.len() as u64;
        let mut entry = rounds.pop_front()?;
        for later in rounds {
            entry.add_round(*later);
        }
        if count > 1 {
            entry.notes.insert(0, Note::Rounds(count));
        }
        if was_never_resumed {
            entry.notes.push(Note::NeverResumed);
        }
        Some(entry)
    }

    fn before(&self, round: &Entry) -> Option<Place> {
        self.interim.find(retry_key(round)?)
    }

    fn after(&self, round: &Entry) -> Option<Place> {
        self.retries.find(interim_key(round)?)
    }

    fn take(&mut self, place: Place, entries: &mut BTreeMap<Place, Box<Entry>>) -> Option<Box<Entry>> {
        let entry = entries.remove(&place)?;
        self.forget(place);
        Some(entry)
    }
}
