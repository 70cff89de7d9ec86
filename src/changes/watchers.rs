//! The calls and turns that are open in one work tree, and which of them a change goes to. This does no I/O.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::delta::{Delta, Difference};
use super::snapshot::TreePath;
use crate::format::Compared;
use crate::format::changes::{Activity, Commit};
use crate::format::time::UnixMs;

/// A call that is open for longer has most likely lost its harness, or waits for a user who is at work on the files.
const LONGEST_CALL_MS: i64 = 3_600_000;
const MOST_DEPARTED: usize = 100;

/// How a call or a turn came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The event at hand ends it.
    Seen,
    /// The call or the turn ended at some earlier time, and the user may have been at work since.
    Unseen,
    /// The call was refused or rejected.
    NeverRan,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Watcher {
    pub who: Activity,
    /// The files that an edit names. `None` for all others, which watch the whole tree.
    pub files: Option<Vec<TreePath>>,
    pub began: UnixMs,
    /// Why it does not know all that changed.
    pub gap: Option<Compared>,
    /// The tree has been scanned since it began, so what the next scan finds has changed during it.
    pub has_baseline: bool,
    /// A call of this turn was over the budget, and only the turn has its changes.
    pub stands_in_for_calls: bool,
    pub gathered: Delta,
    /// What other sessions' scans have found since its own session's last event. It may have been over by then.
    unconfirmed: Delta,
}

impl Watcher {
    pub fn new(who: Activity, files: Option<Vec<TreePath>>, began: UnixMs) -> Self {
        let (gathered, unconfirmed) = Default::default();
        Self {
            who,
            files,
            began,
            gap: None,
            has_baseline: true,
            stands_in_for_calls: false,
            gathered,
            unconfirmed,
        }
    }

    /// The watcher of something that began with no scan.
    pub fn without_baseline(self, gap: Compared) -> Self {
        Self { gap: Some(gap), has_baseline: false, ..self }
    }

    pub fn is_turn(&self) -> bool {
        self.who.call.is_none()
    }

    /// Whether this watcher gathers what scans find. A call that has a gap leaves all to its turn.
    pub fn gathers(&self) -> bool {
        if self.is_turn() { self.has_baseline } else { self.gap.is_none() }
    }

    /// Takes out what a turn has gathered so far. It gets a row at once, which keeps it in order with the calls' changes.
    pub fn split_off_changes(&mut self) -> Option<Self> {
        // Only the files that edits name are looked at while the tree is over its budget.
        let files = self.stands_in_for_calls.then(Vec::new);
        let part = Self { gap: self.gap, ..Self::new(self.who.clone(), files, self.began) };
        self.gathered.has_changes().then(|| Self { gathered: std::mem::take(&mut self.gathered), ..part })
    }

    /// `None` for the path stands for a commit, and for any file that no edit names.
    fn may_have_changed(&self, path: Option<&TreePath>) -> bool {
        self.files.as_ref().is_none_or(|files| path.is_some_and(|path| files.contains(path)))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Watchers {
    pub open: Vec<Watcher>,
    /// The calls that have ended since the last scan of the whole tree, without a scan of their own.
    departed: Vec<Activity>,
}

impl Watchers {
    pub fn find(&mut self, session: &str, call: Option<u64>) -> Option<&mut Watcher> {
        self.open.iter_mut().find(|open| open.who.session == session && open.who.call == call)
    }

    pub fn give_up_on_old_calls(&mut self, now: UnixMs) {
        for call in self.open.iter_mut().filter(|open| !open.is_turn() && now - open.began > LONGEST_CALL_MS)
        {
            call.gap.get_or_insert(Compared::OpenTooLong);
        }
    }

    /// Hands out what a scan has found at `now`.
    pub fn share_out(&mut self, delta: Delta, is_whole_tree: bool, now: UnixMs) {
        let edited =
            BTreeSet::from_iter(self.open.iter().flat_map(|open| open.files.iter().flatten().cloned()));
        let (named, others): (Vec<_>, Vec<_>) =
            delta.files.into_iter().partition(|(path, _)| edited.contains(path));
        for file in named {
            self.give(Some(&file.0), std::slice::from_ref(&file), &[], now);
        }
        if !others.is_empty() || !delta.commits.is_empty() {
            self.give(None, &others, &delta.commits, now);
        }
        for open in self.open.iter_mut().filter(|open| open.gathers()) {
            let matters = |folder: &&TreePath| {
                open.files.as_ref().is_none_or(|files| files.iter().any(|file| file.starts_with(folder)))
            };
            open.unconfirmed.unread.extend(delta.unread.iter().filter(matters).cloned());
        }
        if is_whole_tree {
            self.open.iter_mut().for_each(|open| open.has_baseline = true);
            self.departed.clear();
        }
    }

    /// Gives changes to the watchers that may have changed `path`, each of which notes what else was running.
    fn give(
        &mut self,
        path: Option<&TreePath>,
        files: &[(TreePath, Difference)],
        commits: &[Commit],
        now: UnixMs,
    ) {
        let those = |test: &dyn Fn(&Watcher) -> bool| {
            Vec::from_iter(
                self.open.iter().enumerate().filter(|(_, open)| test(open)).map(|(index, _)| index),
            )
        };
        let is_candidate = |open: &Watcher| !open.is_turn() && open.may_have_changed(path);
        let mut takers = those(&|open| is_candidate(open) && open.gathers());
        if takers.is_empty() {
            takers = those(&|open| open.is_turn() && open.gathers());
        }
        let uncompared = those(&|open| is_candidate(open) && open.gap == Some(Compared::OverBudget));
        // An edit's own first look at its file came after the departed calls had ended.
        let is_edited = takers.iter().any(|&index| self.open[index].files.is_some());
        let open = takers.iter().chain(&uncompared).map(|&index| &self.open[index].who);
        let running = BTreeSet::from_iter(open.chain(self.departed.iter().filter(|_| !is_edited)).cloned());
        let is_shared = running.len() > 1;
        for index in takers {
            let Watcher { who, unconfirmed, .. } = &mut self.open[index];
            unconfirmed.overlaps.extend(running.iter().filter(|other| *other != who).cloned());
            for (path, difference) in files {
                unconfirmed.add_file(path.clone(), Difference { is_shared, ..difference.clone() });
            }
            unconfirmed
                .commits
                .extend(commits.iter().map(|commit| Commit { shared: is_shared, ..commit.clone() }));
            unconfirmed.found_at = Some(now);
        }
    }

    /// An event of a session shows that what it has open was still going on.
    pub fn confirm(&mut self, session: &str) {
        for open in self.open.iter_mut().filter(|open| open.who.session == session) {
            open.gathered.add_later(std::mem::take(&mut open.unconfirmed));
        }
    }

    /// Takes out the watcher of what has ended. It has only what was confirmed.
    pub fn end(&mut self, session: &str, call: Option<u64>, ending: Ending) -> Option<Watcher> {
        if ending == Ending::NeverRan {
            self.confirm(session);
        }
        let index = self.open.iter().position(|open| open.who.session == session && open.who.call == call)?;
        let mut ended = self.open.remove(index);
        if ending == Ending::NeverRan {
            let deltas = self.open.iter_mut().flat_map(|open| [&mut open.gathered, &mut open.unconfirmed]);
            deltas.for_each(|delta| delta.rule_out(&ended.who));
        }
        match (ending, self.find(session, None)) {
            (Ending::Unseen, _) => ended.gap = Some(Compared::NoEnd),
            (Ending::NeverRan, Some(turn)) => {
                let Delta { mut files, mut commits, found_at, .. } = std::mem::take(&mut ended.gathered);
                files.retain(|_, difference| !difference.is_shared);
                commits.retain(|commit| !commit.shared);
                turn.gathered.add_later(Delta { files, commits, found_at, ..Delta::default() });
            }
            (Ending::Seen, Some(turn)) => turn.stands_in_for_calls |= ended.gap == Some(Compared::OverBudget),
            (_, None) => {}
        }
        if ended.gap.is_some() && !ended.is_turn() && ending != Ending::NeverRan {
            self.note_departed(ended.who.clone());
        }
        Some(ended)
    }

    pub fn note_departed(&mut self, call: Activity) {
        if self.departed.len() < MOST_DEPARTED {
            self.departed.push(call);
        }
    }
}
