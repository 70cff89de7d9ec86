//! What one hook event does in one work tree: it ends some watchers, scans within the budget, and begins others.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::event::SessionEvent;
use super::scan::Scan;
use super::snapshot::TreePath;
use super::store::{ABANDONED_MS, Store, TreeState};
use super::watchers::{Ending, Watcher, Watchers};
use crate::format::Compared;
use crate::format::changes::Activity;
use crate::os::clock;

/// A scan must be over this long after the hook's start, and may meet this many files and folders.
#[derive(Clone, Copy)]
struct Budget {
    time: Duration,
    entries: usize,
}

impl Budget {
    const CALL: Self = Self { time: Duration::from_secs(1), entries: 200_000 };
    const TURN: Self = Self { time: Duration::from_secs(4), entries: 1_000_000 };
}

/// After this many scans in a row that were over a turn's budget, the tree is left alone until its last session has ended.
const MOST_CUT_SHORT: u8 = 2;

pub struct Visit<'a> {
    pub event: &'a SessionEvent<'a>,
    pub root: &'a str,
    /// The numbers of calls, and `None` for the session's turn.
    pub ends: Vec<(Option<u64>, Ending)>,
    pub begins: Vec<Watcher>,
    /// The event ends a call here whose beginning no hook saw.
    pub has_unwatched_call: bool,
    /// The calls of the session that stay open here.
    pub still_open: &'a BTreeSet<u64>,
}

impl Visit<'_> {
    /// Returns a watcher for each of `ends`, and one with any changes of a turn that goes on.
    pub fn run(mut self) -> Vec<Watcher> {
        let time =
            if self.is_turn_edge() && !self.event.is_brief { Budget::TURN.time } else { Budget::CALL.time };
        let (deadline, mut ended) = (self.event.began + time, Vec::new());
        if let Ok(mut store) = Store::open(self.root, deadline) {
            let (own_paths, last_scan) = ((self.event.own_paths)(), store.state.scanned_at);
            let scan = Scan { root: self.root.into(), own_paths, deadline, last_scan };
            self.tidy(&mut store.state);
            ended = self.end_unscanned(&mut store.state.watchers);
            let is_scanned = self.scan(&mut store, &scan);
            ended.extend(self.end_and_begin(&mut store.state.watchers, is_scanned));
            if self.event.is_sessions_last {
                store.state.sessions.remove(self.event.session);
            }
            // What has been found holds even if it cannot be saved. The next event then finds no watcher, and its row says so.
            let _ = store.close();
        }
        for &(call, _) in &self.ends {
            if ended.iter().all(|watcher| watcher.who.call != call) {
                ended.push(self.event.stand_in(call, Compared::NoSnapshot));
            }
        }
        ended
    }

    fn is_turn_edge(&self) -> bool {
        self.begins.iter().any(Watcher::is_turn) || self.ends.contains(&(None, Ending::Seen))
    }

    /// What the event at hand ends, and so needs a last scan for.
    fn seen_ends(&self) -> impl Iterator<Item = Option<u64>> {
        self.ends.iter().filter(|(_, ending)| *ending == Ending::Seen).map(|&(call, _)| call)
    }

    /// Drops the watchers whose ends were missed, in this session and in those that are abandoned.
    fn tidy(&self, state: &mut TreeState) {
        let event @ &SessionEvent { session, time, .. } = self.event;
        state.sessions.insert(session.into(), time);
        state.sessions.retain(|_, last_event| time - *last_event < ABANDONED_MS);
        let is_kept = |who: &Activity| match who.call {
            _ if who.session != session => state.sessions.contains_key(&who.session),
            call if self.ends.iter().any(|&(ending, _)| ending == call) => true,
            Some(call) => self.still_open.contains(&call),
            None => !event.is_sessions_last && !self.begins.iter().any(Watcher::is_turn),
        };
        state.watchers.open.retain(|open| is_kept(&open.who));
        state.watchers.give_up_on_old_calls(time);
        // A call whose first hook could not get the lock has no watcher either.
        let unwatched = event.new_call.iter().map(|call| call.number).filter(|_| self.has_unwatched_call);
        for call in unwatched.chain(self.seen_ends().flatten()) {
            if state.watchers.find(session, Some(call)).is_none() {
                state.watchers.note_departed(event.activity(Some(call)));
            }
        }
    }

    /// Ends what never ran, and what ended at some earlier time. The coming scan is not theirs.
    fn end_unscanned(&self, watchers: &mut Watchers) -> Vec<Watcher> {
        let unscanned = self.ends.iter().filter(|(_, ending)| *ending != Ending::Seen);
        unscanned.filter_map(|&(call, ending)| watchers.end(self.event.session, call, ending)).collect()
    }

    /// Scans all that an ending or a beginning watcher needs. Returns false if that is the whole tree, and the budget did not allow it.
    fn scan(&self, store: &mut Store, scan: &Scan) -> bool {
        let mut scopes = Vec::new();
        for call in self.seen_ends() {
            let ending = store.state.watchers.find(self.event.session, call).filter(|open| open.gathers());
            scopes.extend(ending.map(|open| open.files.clone()));
        }
        let needs_whole_tree = scopes.contains(&None) || self.begins.iter().any(|new| new.files.is_none());
        let is_scanned = !needs_whole_tree || self.scan_whole_tree(store, scan);
        let edited = Vec::from_iter(scopes.into_iter().flatten().flatten());
        self.scan_files(store, scan, &edited, true);
        let to_be_edited =
            Vec::from_iter(self.begins.iter().flat_map(|new| new.files.iter().flatten().cloned()));
        self.scan_files(store, scan, &to_be_edited, false);
        is_scanned
    }

    fn end_and_begin(&mut self, watchers: &mut Watchers, is_scanned: bool) -> Vec<Watcher> {
        let (session, mut ended) = (self.event.session, Vec::new());
        let was_missed = |watcher: &Watcher| !is_scanned && watcher.files.is_none();
        watchers.confirm(session);
        for call in self.seen_ends() {
            if let Some(open) = watchers.find(session, call).filter(|open| was_missed(open)) {
                open.gap.get_or_insert(Compared::OverBudget);
            }
            ended.extend(watchers.end(session, call, Ending::Seen));
        }
        ended.extend(watchers.find(session, None).and_then(Watcher::split_off_changes));
        let begun =
            |new: Watcher| if was_missed(&new) { new.without_baseline(Compared::OverBudget) } else { new };
        watchers.open.extend(self.begins.drain(..).map(begun));
        ended
    }

    /// Returns whether the snapshot is now at least as new as this event.
    fn scan_whole_tree(&self, store: &mut Store, scan: &Scan) -> bool {
        let (started, now, is_turn_edge) = (Instant::now(), clock::now(), self.is_turn_edge());
        // The hooks of parallel calls queue for the lock, and a scan that began after this hook did serves it too.
        if (self.event.time + 1..=now).contains(&store.state.scanned_at) {
            return true;
        }
        if store.state.cut_short >= MOST_CUT_SHORT || (store.state.is_over_budget && !is_turn_edge) {
            return false;
        }
        let budget = if is_turn_edge { Budget::TURN } else { Budget::CALL };
        let Ok((delta, snapshot)) = scan.whole_tree(store.snapshot().unwrap_or_default(), budget.entries)
        else {
            // A scan that had little time left, after a wait for other hooks, says nothing about the tree.
            if scan.deadline.saturating_duration_since(started) > budget.time / 2 {
                store.state.is_over_budget = true;
                store.state.cut_short += u8::from(is_turn_edge);
            }
            return false;
        };
        let was_slow = store.state.is_over_budget && started.elapsed() > Budget::CALL.time;
        store.state.is_over_budget = was_slow || snapshot.entries() > Budget::CALL.entries;
        (store.state.scanned_at, store.state.cut_short) = (now, 0);
        store.save_snapshot(&snapshot);
        store.state.watchers.share_out(delta, true, self.event.time);
        true
    }

    fn scan_files(&self, store: &mut Store, scan: &Scan, files: &[TreePath], is_after: bool) {
        if !files.is_empty() {
            // Without the first look at an edit's files, each would seem to have been created.
            let stored = store.snapshot();
            let has_lost_first_look = is_after && stored.is_none();
            let mut snapshot = stored.unwrap_or_default();
            let mut delta = scan.named_files(&mut snapshot, files, is_after && !has_lost_first_look);
            delta.unread.extend(has_lost_first_look.then(TreePath::new));
            store.save_snapshot(&snapshot);
            store.state.watchers.share_out(delta, false, self.event.time);
        }
    }
}
