//! Runs entries through the join and puts them back in order, for `log` and `export`.
//!
//! An action belongs where its call stands, but is known only once its last row has been read. So the entries
//! after it are held back, up to [`WINDOW`] of them. A task whose end is further away than that leaves the order,
//! and comes out when its end does.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Entry;
use super::join::{Join, Joined};
use super::note::Note;
use super::reconcile::{Reconciler, Release};
use super::rounds::Rounds;
use super::sieve::PassedOver;
use super::waiting::Place;
use crate::format::{Event, Seam};
use crate::protocol::Recent;

/// The most entries that are held back, and the most sessions that are remembered.
const WINDOW: usize = 20_000;
/// A proxy's call is held back for this many entries, since a hook's row that follows may tell who made it.
const HOOK_WINDOW: u64 = 2000;
/// The join's limit. It is lower than `report`'s, because an entry takes about a kilobyte.
const MOST_WAITING: usize = 100_000;

/// How the rounds of one request come out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RoundsAs {
    OneEntry,
    SeparateCalls,
}

pub struct Timeline {
    join: Join<(Place, Box<Entry>)>,
    held: Held,
    reconciler: Reconciler,
    /// What to have the reconciler give up, once it has all that was pushed.
    release: Option<Release>,
    rounds_as: RoundsAs,
    next_place: Place,
    /// The entries before this place wait for nothing any more.
    flushed: Place,
    /// By session, for the rows that name no version: that of its handshakes, or `None` if they differ.
    protocol_versions: Recent<String, Option<String>>,
    ended_sessions: Recent<String, ()>,
    /// By hook session. Some of its rows do not name their conversation.
    conversations: Recent<String, String>,
}

#[derive(Default)]
struct Held {
    /// The entries that the join has finished with.
    ready: BTreeMap<Place, Box<Entry>>,
    /// The entries that are in the join, and hold up those after them.
    in_join: BTreeSet<Place>,
    rounds: Rounds,
    /// Hook rows whose proxy row is still in the join, by the place of that. True if they were paired by inference.
    hooks: BTreeMap<Place, (Box<Entry>, bool)>,
}

impl Held {
    fn take(&mut self, joined: Joined<(Place, Box<Entry>)>) {
        let (place, entry) = match joined {
            Joined::Action(action) => {
                let (place, mut entry) = action.call;
                if let Some((end_place, end)) = action.end {
                    self.leave_out(end_place);
                    entry.add_end(*end);
                }
                for (outcome_place, outcome) in action.after_cancel {
                    self.leave_out(outcome_place);
                    entry.add_outcome_after_cancel(*outcome);
                }
                if let Some((hook, is_inferred)) = self.hooks.remove(&place) {
                    entry.add_hook(*hook, is_inferred);
                }
                (place, entry)
            }
            Joined::LoneOutcome(outcome) => outcome,
            Joined::SeenByProxy { hook: (place, mut hook), proxy, is_inferred, .. } => {
                if let Some(entry) = self.ready.get_mut(&proxy) {
                    entry.add_hook(*hook, is_inferred);
                    return self.leave_out(place);
                }
                if self.in_join.contains(&proxy) {
                    self.hooks.insert(proxy, (hook, is_inferred));
                    return self.leave_out(place);
                }
                hook.is_repeat = true;
                (place, hook)
            }
        };
        self.in_join.remove(&place);
        self.ready.insert(place, entry);
    }

    fn leave_out(&mut self, place: Place) {
        self.in_join.remove(&place);
        self.rounds.forget(place);
    }
}

impl Timeline {
    pub fn new(rounds_as: RoundsAs) -> Self {
        Self {
            join: Join::new(MOST_WAITING),
            held: Held::default(),
            reconciler: Reconciler::new(),
            release: None,
            rounds_as,
            next_place: 0,
            flushed: 0,
            protocol_versions: Recent::new(WINDOW),
            ended_sessions: Recent::new(WINDOW),
            conversations: Recent::new(WINDOW),
        }
    }

    /// Runs all of `entries` through.
    pub fn over(mut self, entries: impl Iterator<Item = Entry>) -> impl Iterator<Item = Entry> {
        let mut entries = entries.fuse();
        let mut has_ended = false;
        std::iter::from_fn(move || {
            loop {
                if let Some(entry) = self.pop() {
                    return Some(entry);
                }
                let Some(entry) = entries.next() else {
                    if !std::mem::replace(&mut has_ended, true) {
                        self.flush(Release::All);
                    }
                    return self.pop();
                };
                self.push(entry);
            }
        })
    }

    /// Takes the next entry in order of time.
    pub fn push(&mut self, entry: Entry) {
        let mut entry = Box::new(entry);
        let place = self.next_place;
        self.next_place += 1;
        self.track_session(&mut entry);
        if self.rounds_as == RoundsAs::OneEntry {
            self.held.rounds.add(place, &entry);
        }
        if let Some(links) = entry.links.take() {
            self.held.in_join.insert(place);
            self.join.add(place, links, (place, entry), &mut |joined| self.held.take(joined));
        } else {
            self.held.ready.insert(place, entry);
        }
    }

    /// Takes a call that is not to come out. A hook's row of the same call then comes out as a repeat.
    #[inline]
    pub fn pass_over(&mut self, PassedOver(proxied): PassedOver) {
        if let Some(proxied) = proxied {
            self.join.add_proxied(self.next_place, proxied, &mut |joined| self.held.take(joined));
        }
        self.next_place += 1;
    }

    fn track_session(&mut self, entry: &mut Entry) {
        let known = self.protocol_versions.get(&entry.session_key);
        if entry.ids.protocol_version.is_none() {
            entry.ids.protocol_version = known.cloned().flatten();
        } else if entry.evt == Some(Event::McpInitialize) {
            let is_same = known.is_none_or(|known| *known == entry.ids.protocol_version);
            let version = entry.ids.protocol_version.clone().filter(|_| is_same);
            self.protocol_versions.insert(entry.session_key.clone(), version);
        }
        match &entry.who.conversation {
            // One gateway may see many conversations.
            _ if entry.seam == Some(Seam::Gateway) => {}
            Some(conversation) => {
                _ = self.conversations.insert(entry.session_key.clone(), conversation.clone())
            }
            None => entry.who.conversation = self.conversations.get(&entry.session_key).cloned(),
        }
        if entry.evt == Some(Event::SessionEnd) {
            self.ended_sessions.insert(entry.session_key.clone(), ());
        }
    }

    /// Stops waiting, so that [`Timeline::pop`] gives what was pushed so far.
    pub fn flush(&mut self, release: Release) {
        self.release = Some(release);
        self.join.flush(&mut |joined| self.held.take(joined));
        self.flushed = self.next_place;
    }

    /// How many entries it has taken.
    pub fn pushed(&self) -> Place {
        self.next_place
    }

    /// Lets the first `count` entries come out, except a task that has not ended.
    pub fn stop_waiting_before(&mut self, count: Place) {
        self.release = self.release.or(Some(Release::Settled));
        self.flushed = self.flushed.max(count);
    }

    /// The next entry, unless it must wait for rows that have not been pushed yet.
    pub fn pop(&mut self) -> Option<Entry> {
        loop {
            if let Some(entry) = self.reconciler.pop() {
                return Some(entry);
            }
            let Some(entry) = self.pop_joined() else {
                self.reconciler.release(self.release.take()?);
                continue;
            };
            if let Some(entry) = self.reconciler.push(entry) {
                return Some(entry);
            }
        }
    }

    fn pop_joined(&mut self) -> Option<Entry> {
        while let Some(&place) = self.held.in_join.first()
            && self.is_overdue(place)
        {
            self.held.in_join.remove(&place);
            self.join.hurry(place, &mut |joined| self.held.take(joined));
        }
        let (&place, first) = self.held.ready.first_key_value()?;
        let proxied = first.proxied.filter(|_| place >= self.flushed);
        let awaits_hook = proxied.is_some() && self.next_place - place <= HOOK_WINDOW;
        let is_round = self.held.rounds.contains(place);
        let is_held_up = self.held.in_join.first().is_some_and(|&waiting| waiting < place);
        if is_held_up || awaits_hook || (is_round && !self.is_overdue(place)) {
            return None;
        }
        let session_has_ended = self.ended_sessions.get(&first.session_key).is_some();
        if let Some(proxied) = proxied {
            self.join.hurry_hook_of(proxied, place, &mut |joined| self.held.take(joined));
        }
        let mut entry = if is_round {
            self.held.rounds.fold(place, &mut self.held.ready, session_has_ended)?
        } else {
            self.held.ready.remove(&place)?
        };
        // Another session may have seen the end of a sealed task, under a digest that cannot be matched.
        if session_has_ended && entry.is_open_task() && !entry.has_sealed_payloads() {
            entry.notes.push(Note::TaskEndNeverSeen);
        }
        Some(*entry)
    }

    fn is_overdue(&self, place: Place) -> bool {
        place < self.flushed || self.next_place - place > WINDOW as u64
    }
}
