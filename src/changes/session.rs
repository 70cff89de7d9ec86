//! Which work trees a hook session's calls and turn are watched in, and what one event has to do in each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::event::{NewCall, SessionEvent, TurnEdge};
use super::listing::{self, path_from};
use super::snapshot::TreePath;
use super::visit::Visit;
use super::watchers::{Ending, Watcher};
use crate::format::changes::Comparison;
use crate::format::time::UnixMs;
use crate::format::{Compared, LONGEST_PATH};
use crate::os::files;
use crate::os::git::WorkTree;

/// An edit that names more files than this, or a longer path than any system allows, is watched as a command is.
const MOST_NAMED_FILES: usize = 100;

/// By the root of each work tree in which a call is watched: the files to look at, or `None` for all.
type CallTrees = BTreeMap<String, Option<Vec<TreePath>>>;

/// By the number of a call, or `None` for the turn: its watchers, each with the root of its work tree.
type Ended = BTreeMap<Option<u64>, Vec<(String, Watcher)>>;

/// What the calls and the turn that an event ends have found.
#[derive(Default)]
pub struct Found {
    pub calls: BTreeMap<u64, Comparison>,
    /// The time for the turn's row, and what the turn found. `None` if the turn needs no row.
    pub turn: Option<(UnixMs, Comparison)>,
}

/// What a session keeps in its in-flight file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WatchedTrees {
    /// By their roots.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    work_trees: BTreeMap<String, OpenInTree>,
    /// The open calls that are watched nowhere, each with the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unwatched_calls: BTreeMap<u64, Compared>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct OpenInTree {
    turn: bool,
    calls: BTreeSet<u64>,
}

impl WatchedTrees {
    pub fn is_empty(&self) -> bool {
        self.work_trees.is_empty() && self.unwatched_calls.is_empty()
    }

    pub fn handle(&mut self, event: &SessionEvent) -> Found {
        let (call_trees, turn_root) = self.choose_trees(event);
        for root in call_trees.keys().chain(&turn_root) {
            self.work_trees.entry(root.clone()).or_default();
        }
        let mut ended = Ended::new();
        for (root, open) in &mut self.work_trees {
            let ends = open.take_ended(event);
            let begins = open.begin(event, turn_root.as_ref() == Some(root), call_trees.get(root));
            let has_unwatched_call = event.lacks_start() && call_trees.contains_key(root);
            if !ends.is_empty() || !begins.is_empty() || has_unwatched_call || event.is_sessions_last {
                let visit = Visit { event, root, ends, begins, has_unwatched_call, still_open: &open.calls };
                for watcher in visit.run() {
                    ended.entry(watcher.who.call).or_default().push((root.clone(), watcher));
                }
            }
        }
        for &(call, _) in &event.ended_calls {
            if let Some(gap) = self.unwatched_calls.remove(&call) {
                ended.insert(Some(call), vec![(String::new(), event.stand_in(Some(call), gap))]);
            }
        }
        sum_up(event, ended)
    }

    /// Where to watch the event's new call, and the root of the work tree in which the turn is to be watched from now on.
    fn choose_trees(&mut self, event: &SessionEvent) -> (CallTrees, Option<String>) {
        let own_root = || event.directory.and_then(root_around);
        let Some(call) = &event.new_call else {
            return (CallTrees::new(), (event.turn == Some(TurnEdge::Begins)).then(own_root).flatten());
        };
        let names_files = (1..=MOST_NAMED_FILES).contains(&call.files.len())
            && call.files.iter().all(|file| file.len() <= LONGEST_PATH);
        let root = (!names_files).then(own_root).flatten();
        let trees = match &root {
            Some(root) => self.with_nested(root).into_iter().map(|root| (root, None)).collect(),
            None if names_files => self.trees_of_edit(call, event.directory),
            None => CallTrees::new(),
        };
        if trees.is_empty() {
            let gap = if event.directory.is_some() { Compared::NoWorkTree } else { Compared::NoDirectory };
            self.unwatched_calls.insert(call.number, gap);
        } else if event.lacks_start() {
            self.unwatched_calls.insert(call.number, Compared::NoStart);
        }
        // A harness may report no prompts, and a call may be the turn's first in another work tree. A subagent may outlast the turn.
        let is_in_turn = !event.is_subagents || self.work_trees.values().any(|open| open.turn);
        (trees, root.filter(|_| is_in_turn))
    }

    fn trees_of_edit(&self, call: &NewCall, directory: Option<&Path>) -> CallTrees {
        let mut trees = BTreeMap::<_, BTreeSet<_>>::new();
        let spelled = call.files.iter().map(|file| directory.unwrap_or(Path::new("")).join(file));
        for file in spelled.filter(|file| file.is_absolute()).map(|file| files::resolve(&file)) {
            for root in file.parent().and_then(root_around).iter().flat_map(|root| self.with_nested(root)) {
                if let Some(path) = path_from(Path::new(&root), &file) {
                    trees.entry(root).or_default().insert(path);
                }
            }
        }
        trees.into_iter().map(|(root, paths)| (root, Some(Vec::from_iter(paths)))).collect()
    }

    /// A root, and those of the turn's other work trees whose scans see some of the same files, as a submodule's does.
    fn with_nested(&self, root: &str) -> Vec<String> {
        let holds = |outer: &str, inner: &str| {
            WorkTree::nest_around(Path::new(inner)).skip(1).any(|tree| tree.root == Path::new(outer))
        };
        let others = self.work_trees.iter().filter(|(other, open)| open.turn && *other != root);
        let nested =
            others.map(|(other, _)| other.as_str()).filter(|other| holds(other, root) || holds(root, other));
        nested.chain([root]).map(String::from).collect()
    }
}

impl OpenInTree {
    /// The calls that the event ends here, and then the turn if it ends that.
    fn take_ended(&mut self, event: &SessionEvent) -> Vec<(Option<u64>, Ending)> {
        let calls = event.ended_calls.iter().filter(|(call, _)| self.calls.remove(call));
        let mut ends = Vec::from_iter(calls.map(|&(call, ending)| (Some(call), ending)));
        if let Some(edge) = event.turn.filter(|_| self.turn) {
            self.turn = false;
            ends.push((None, if let TurnEdge::Ends(ending) = edge { ending } else { Ending::Unseen }));
        }
        ends
    }

    /// The watchers that the event begins here. `files` is `None` unless its new call is watched here.
    fn begin(
        &mut self,
        event: &SessionEvent,
        has_turn: bool,
        files: Option<&Option<Vec<TreePath>>>,
    ) -> Vec<Watcher> {
        let mut begins = Vec::new();
        if has_turn && !std::mem::replace(&mut self.turn, true) {
            begins.push(Watcher::new(event.activity(None), None, event.time));
        }
        if let Some((call, files)) = event.new_call.as_ref().zip(files).filter(|_| !event.lacks_start()) {
            self.calls.insert(call.number);
            begins.push(Watcher::new(event.activity(Some(call.number)), files.clone(), event.time));
        }
        begins
    }
}

fn sum_up(event: &SessionEvent, ended: Ended) -> Found {
    let (mut found, directory) = (Found::default(), event.directory.unwrap_or(Path::new("")));
    for (call, watchers) in ended {
        let all = || watchers.iter().map(|(_, watcher)| watcher);
        match call {
            Some(call) if event.ending_of(call) == Some(Ending::NeverRan) => {}
            Some(call) => _ = found.calls.insert(call, listing::comparison(watchers, directory)),
            None if all().any(turn_needs_row) => {
                let time = all().map(time_within).max().unwrap_or(event.time);
                found.turn = Some((time, listing::comparison(watchers, directory)));
            }
            None => {}
        }
    }
    found
}

/// Many harnesses leave the end of an interrupted turn unseen, and that alone is worth no row.
fn turn_needs_row(turn: &Watcher) -> bool {
    turn.gathered.has_changes()
        || turn.stands_in_for_calls
        || turn.gap.is_some_and(|gap| gap != Compared::NoEnd)
}

/// A turn's row is dated just before the event that found its last change, since that event may be the next call's beginning.
fn time_within(turn: &Watcher) -> UnixMs {
    turn.gathered.found_at.map_or(turn.began, |found_at| turn.began.max(found_at - 1))
}

/// The root of the innermost work tree that holds `folder`.
fn root_around(folder: &Path) -> Option<String> {
    WorkTree::around(folder)?.root.into_os_string().into_string().ok()
}
