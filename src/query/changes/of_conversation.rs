//! The net changes of a whole conversation.

use std::collections::BTreeMap;
use std::path::Path;

use super::of_action::Changes;
use crate::correlate::FactId;
use crate::format::changes::{ChangeCounts, ChangeList, Commit, FileChange};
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
    /// `rows` are the conversation's that name a list. Paths are given from the root of `place`, where they lie in it.
    pub fn read(
        timeline: &Timeline,
        rows: &[FactId],
        place: Option<&Place>,
        reader: &mut PayloadReader,
    ) -> Result<Self, RecordError> {
        let root = place.map_or("", Place::root);
        let (mut all, mut files) = (Self::default(), BTreeMap::new());
        // A turn's row is written at the turn's end, and dated by its last change.
        let mut rows = rows.to_vec();
        rows.sort_by_key(|&row| {
            timeline.facts[row].began.saturating_add_unsigned(timeline.facts[row].ms().unwrap_or(0))
        });
        for batch in timeline.batches(&rows) {
            for action in timeline.load(batch)? {
                let Some(Changes { counts, list, .. }) = Changes::of(&action, reader) else { continue };
                let list = list.unwrap_or_default();
                all.count_unlisted(counts, &list);
                let own = action.field(Key::HarnessSessionDigest).unwrap_or_default();
                let has_other = list.overlaps.iter().any(|other| other.conversation != own);
                for change in list.changes {
                    let path = from_root(root, &list.root, &change.path);
                    let path_hex = change.path_hex.filter(|_| path == change.path);
                    add(
                        &mut files,
                        FileChange { path, path_hex, shared: change.shared && has_other, ..change },
                    );
                }
                for commit in list.commits {
                    if all.list.commits.iter().all(|known| known.id != commit.id) {
                        all.list.commits.push(Commit { shared: commit.shared && has_other, ..commit });
                    }
                }
            }
        }
        (all.list.root, all.list.changes) = (root.into(), files.into_values().collect());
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

/// A file that the conversation has made and removed again is left out.
fn add(files: &mut BTreeMap<(String, Option<String>), FileChange>, mut later: FileChange) {
    let key = (later.path.clone(), later.path_hex.clone());
    if let Some(earlier) = files.remove(&key) {
        later.shared |= earlier.shared;
        later.change = match (earlier.change, later.change) {
            (Change::Created, Change::Deleted) => return,
            (Change::Created, _) => Change::Created,
            (_, Change::Deleted) => Change::Deleted,
            // Calls that overlap each list the same change, so an earlier deletion shows that the file was there before.
            (Change::Deleted | Change::Modified, _) => Change::Modified,
        };
    }
    files.insert(key, later);
}
