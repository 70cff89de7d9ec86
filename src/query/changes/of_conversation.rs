//! The net changes of a whole conversation.

use std::collections::BTreeMap;
use std::path::Path;

use super::of_action::Changes;
use crate::correlate::FactId;
use crate::format::changes::{ChangeCounts, ChangeList, Commit, FileChange};
use crate::format::time::UnixMs;
use crate::format::{Change, Key, Place};
use crate::query::error::RecordError;
use crate::query::payloads::PayloadReader;
use crate::query::timeline::Timeline;

#[derive(Default)]
pub struct ConversationChanges {
    /// Each file once, as it was last left. It is `shared` if another conversation was at work at the time of any of its changes.
    pub list: ChangeList,
    /// The commits that are only counted, as `list.unlisted` has the changes to files. One that two rows count, counts twice.
    pub unlisted_commits: u64,
}

impl ConversationChanges {
    /// `rows` are the conversation's that name a list, in the order of their ledger. Paths are given from the root of `place`, where they lie in it.
    pub fn read(
        timeline: &Timeline,
        rows: &[FactId],
        place: Option<&Place>,
        reader: &mut PayloadReader,
    ) -> Result<Self, RecordError> {
        let root = place.map_or("", Place::root);
        let (mut all, mut files) = (Self::default(), BTreeMap::new());
        for batch in timeline.batches(rows) {
            for action in timeline.load(batch)? {
                let Some(Changes { counts, list, .. }) = Changes::of(&action, reader) else { continue };
                let list = list.unwrap_or_default();
                all.count_unlisted(counts, &list);
                let own = action.field(Key::HarnessSessionDigest).unwrap_or_default();
                let has_other = list.overlaps.iter().any(|other| other.conversation != own);
                for change in list.changes {
                    let path = from_root(root, &list.root, &change.path);
                    let path_hex = change.path_hex.filter(|_| path == change.path);
                    let latest = FileChange { path, path_hex, shared: change.shared && has_other, ..change };
                    add(&mut files, action.began, latest);
                }
                for commit in list.commits {
                    if all.list.commits.iter().all(|known| known.id != commit.id) {
                        all.list.commits.push(Commit { shared: commit.shared && has_other, ..commit });
                    }
                }
            }
        }
        (all.list.root, all.list.changes) =
            (root.into(), files.into_values().filter_map(History::net).collect());
        Ok(all)
    }

    fn count_unlisted(&mut self, counts: ChangeCounts, list: &ChangeList) {
        let files = counts.files().saturating_sub(list.changes.len() as u64);
        self.list.unlisted = self.list.unlisted.saturating_add(files);
        let commits = counts.commits.saturating_sub(list.commits.len() as u64);
        self.unlisted_commits = self.unlisted_commits.saturating_add(commits);
    }
}

/// A path of the work tree at `own_root`, as it is spelled from `root`.
fn from_root(root: &str, own_root: &str, path: &str) -> String {
    if Path::new(path).is_absolute() || root == own_root {
        return path.into();
    }
    let whole = format!("{own_root}/{path}");
    whole.strip_prefix(&format!("{root}/")).filter(|_| !root.is_empty()).unwrap_or(&whole).into()
}

/// Calls that overlap list the same changes. So the call that began first tells whether a file was there before, and the one that
/// ended last how it was left.
struct History {
    first: (UnixMs, Change),
    last: FileChange,
}

impl History {
    /// `None` for a file that the conversation has made and removed again.
    fn net(self) -> Option<FileChange> {
        let change = match (self.first.1, self.last.change) {
            (Change::Created, Change::Deleted) => return None,
            (Change::Created, _) => Change::Created,
            (_, Change::Deleted) => Change::Deleted,
            _ => Change::Modified,
        };
        Some(FileChange { change, ..self.last })
    }
}

fn add(files: &mut BTreeMap<(String, Option<String>), History>, began: UnixMs, mut last: FileChange) {
    let (key, mut first) = ((last.path.clone(), last.path_hex.clone()), (began, last.change));
    if let Some(earlier) = files.get(&key) {
        last.shared |= earlier.last.shared;
        first = if earlier.first.0 <= began { earlier.first } else { first };
    }
    files.insert(key, History { first, last });
}
