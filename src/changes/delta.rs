//! What changed in a work tree over some time.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::snapshot::{FileState, TreePath};
use crate::format::Change;
use crate::format::changes::{Activity, Commit};
use crate::format::time::UnixMs;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// Each is `None` where the file did not exist.
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    /// Something else was running at that time too.
    pub is_shared: bool,
}

impl Difference {
    pub fn new(before: Option<FileState>, after: Option<FileState>) -> Self {
        Self { before, after, is_shared: false }
    }

    /// `None` if the file is as it was.
    pub fn change(&self) -> Option<Change> {
        match (&self.before, &self.after) {
            (None, None) => None,
            (None, Some(_)) => Some(Change::Created),
            (Some(_), None) => Some(Change::Deleted),
            (Some(before), Some(after)) => (!before.is_like(after)).then_some(Change::Modified),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Delta {
    pub files: BTreeMap<TreePath, Difference>,
    pub commits: Vec<Commit>,
    /// The folders in which a change would not have been seen.
    pub unread: BTreeSet<TreePath>,
    pub overlaps: BTreeSet<Activity>,
    /// When the latest of the changes was found.
    pub found_at: Option<UnixMs>,
}

impl Delta {
    /// Adds a later change of a file. Only the net change is kept, so a file that came and went is left out.
    pub fn add_file(&mut self, path: TreePath, mut later: Difference) {
        if let Some(earlier) = self.files.remove(&path) {
            (later.before, later.is_shared) = (earlier.before, earlier.is_shared || later.is_shared);
        }
        if later.change().is_some() {
            self.files.insert(path, later);
        }
    }

    pub fn add_later(&mut self, later: Self) {
        later.files.into_iter().for_each(|(path, difference)| self.add_file(path, difference));
        self.commits.extend(later.commits);
        self.unread.extend(later.unread);
        self.overlaps.extend(later.overlaps);
        self.found_at = self.found_at.max(later.found_at);
    }

    /// Stops sharing changes with a call that has turned out never to have run.
    pub fn rule_out(&mut self, call: &Activity) {
        if self.overlaps.remove(call) && self.overlaps.is_empty() {
            self.files.values_mut().for_each(|difference| difference.is_shared = false);
            self.commits.iter_mut().for_each(|commit| commit.shared = false);
        }
    }

    pub fn has_changes(&self) -> bool {
        !(self.files.is_empty() && self.commits.is_empty())
    }
}
