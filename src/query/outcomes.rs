//! Gives each call its final outcome, by holding the timeline back until the row that tells it has come.

use std::collections::{HashMap, VecDeque};

use super::entry::Entry;
use super::note::Note;
use crate::format::{Event, Seam, Status};
use crate::protocol::Recent;

/// An outcome more than this many entries after its call gets a line of its own.
const WINDOW: usize = 20_000;

/// What a held entry waits for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Awaited {
    /// A later row about this call of this session.
    Call(String, u64),
    /// A proxy's row for the call that a hook saw.
    Proxy(String),
}

pub struct Outcomes {
    /// The rounds of one action become one entry.
    joins_rounds: bool,
    held: VecDeque<Held>,
    /// The number of entries that have left `held`.
    released: u64,
    waiting: HashMap<Awaited, u64>,
    seen_by_proxy: Recent<String, ()>,
    protocols: Recent<String, String>,
}

struct Held {
    entry: Option<Entry>,
    awaits: Option<Awaited>,
    rounds: u64,
}

impl Outcomes {
    pub fn new(joins_rounds: bool) -> Self {
        let (seen_by_proxy, protocols) = (Recent::new(WINDOW), Recent::new(WINDOW));
        Self {
            joins_rounds,
            held: VecDeque::new(),
            released: 0,
            waiting: HashMap::new(),
            seen_by_proxy,
            protocols,
        }
    }

    pub fn push(&mut self, mut entry: Entry) {
        self.note_protocol(&mut entry);
        if let Some(id) = entry.ids.tool_use_id.clone().filter(|_| entry.evt == Some(Event::ToolCall)) {
            if entry.seam != Some(Seam::Hook) {
                self.take(&Awaited::Proxy(id.clone())).map(|hook| hook.entry.take());
                self.seen_by_proxy.insert(id, ());
            } else if self.seen_by_proxy.get(&id).is_some() {
                return;
            }
        }
        let earlier = match entry.evt {
            Some(Event::ToolOutcome) => entry.ids.call,
            Some(Event::ToolCall) if self.joins_rounds => entry.ids.previous_call,
            _ => None,
        };
        let awaits = self.awaited_by(&entry);
        let key = earlier.map(|call| Awaited::Call(entry.run.clone(), call));
        let place = key.as_ref().and_then(|key| self.waiting.get(key).copied());
        if let Some(held) = key.and_then(|key| self.take(&key)) {
            held.absorb(entry);
            held.awaits = awaits.clone();
            return self.waiting.extend(awaits.zip(place));
        }
        if entry.evt == Some(Event::SessionEnd) {
            let ended = |key: &&Awaited| matches!(key, Awaited::Call(run, _) if *run == entry.run);
            for key in self.waiting.keys().filter(ended).cloned().collect::<Vec<_>>() {
                self.take(&key).map(Held::conclude);
            }
        }
        self.waiting.extend(awaits.clone().map(|key| (key, self.released + self.held.len() as u64)));
        self.held.push_back(Held { entry: Some(entry), awaits, rounds: 1 });
    }

    fn note_protocol(&mut self, entry: &mut Entry) {
        match &entry.ids.protocol_version {
            Some(version) => drop(self.protocols.insert(entry.run.clone(), version.clone())),
            None => entry.ids.protocol_version = self.protocols.get(&entry.run).cloned(),
        }
    }

    fn awaited_by(&self, entry: &Entry) -> Option<Awaited> {
        if entry.seam == Some(Seam::Hook) {
            return entry
                .ids
                .tool_use_id
                .clone()
                .filter(|_| entry.name.as_deref().is_some_and(super::is_mcp_tool))
                .map(Awaited::Proxy);
        }
        let goes_on = match (entry.evt?, entry.status?) {
            (Event::ToolCall | Event::ToolOutcome, Status::Task) | (Event::ToolCall, Status::Cancelled) => {
                true
            }
            (Event::ToolCall, Status::InputRequired) => self.joins_rounds,
            _ => false,
        };
        goes_on.then(|| Some(Awaited::Call(entry.run.clone(), entry.ids.call?)))?
    }

    fn take(&mut self, key: &Awaited) -> Option<&mut Held> {
        let held = self.held.get_mut(self.waiting.remove(key)?.checked_sub(self.released)? as usize)?;
        held.awaits = None;
        Some(held)
    }

    /// The next entry that is final, or has waited too long. With `flush`, any entry.
    pub fn pop(&mut self, flush: bool) -> Option<Entry> {
        while self.held.front()?.awaits.is_none() || flush || self.held.len() > WINDOW {
            let mut held = self.held.pop_front()?;
            self.released += 1;
            held.awaits.take().map(|key| self.waiting.remove(&key));
            if let Some(mut entry) = held.entry {
                entry.notes.splice(..0, (held.rounds > 1).then_some(Note::Rounds(held.rounds)));
                return Some(entry);
            }
        }
        None
    }
}

impl Held {
    fn absorb(&mut self, mut later: Entry) {
        let Some(entry) = &mut self.entry else { return };
        entry.trust = entry.trust.max(later.trust);
        entry.digests.append(&mut later.digests);
        if later.evt == Some(Event::ToolCall) {
            self.rounds += 1;
            entry.ms = later.ms.map(|ms| ms.saturating_add(later.time.abs_diff(entry.time)));
            (entry.status, entry.notes) = (later.status, later.notes);
        } else if entry.status == Some(Status::Cancelled) {
            // The client had given up, so this is no success, but the tool did run.
            let note = if later.ids.is_late { Note::AnsweredAfterCancel } else { Note::TaskEndedAfterCancel };
            entry.notes.push(note(later.status));
        } else {
            (entry.status, entry.ms) = (
                later.status,
                if self.rounds == 1 { later.ms } else { Some(later.written.abs_diff(entry.time)) },
            );
            entry.notes.push(Note::RanAsTask);
        }
        entry.ids.result_digest = later.ids.result_digest;
    }

    /// Its session has ended without the row that it waited for.
    fn conclude(&mut self) {
        let Some(entry) = &mut self.entry else { return };
        entry.notes.extend(match entry.status {
            Some(Status::Task) => Some(Note::TaskEndNeverSeen),
            Some(Status::InputRequired) => Some(Note::NeverResumed),
            _ => None,
        });
    }
}
