//! Finds the commits that were made in a work tree, in the reflog of its `HEAD`.

use serde::{Deserialize, Serialize};

use crate::format::changes::Commit;
use crate::format::time::UnixMs;
use crate::json::string;
use crate::os::git::{self, WorkTree};

/// How much of a reflog's end is kept to find the place again, which is about two entries.
const BOOKMARK_BYTES: usize = 400;
const LONGEST_SUBJECT: usize = 200;

/// How far a repository's history had come.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Head {
    bookmark: Vec<u8>,
    tip: Vec<u8>,
}

impl Head {
    /// Moves on to where `tree` is now, and returns the new commits that are not dated before `since`. `None` if the reflog does not tell those,
    /// because it is switched off, has been rewritten, or is kept in a reftable.
    pub fn advance(&mut self, tree: &WorkTree, repository: &[u8], since: UnixMs) -> Option<Vec<Commit>> {
        let (reflog, is_whole) = tree.end_of_reflog();
        // Git may be writing an entry.
        let reflog = &reflog[..memchr::memrchr(b'\n', &reflog).map_or(0, |at| at + 1)];
        let now =
            Self { bookmark: reflog[reflog.len().saturating_sub(BOOKMARK_BYTES)..].into(), tip: tree.tip() };
        let before = std::mem::replace(self, now);
        let start = match before.bookmark.len() {
            0 => is_whole.then_some(0)?,
            len => memchr::memmem::rfind(reflog, &before.bookmark)? + len,
        };
        let has_moved_unlogged = start == reflog.len() && !self.tip.is_empty() && self.tip != before.tip;
        let entries = string::visible(&reflog[start..]);
        // Plumbing such as `git update-ref` gives no reason for its entry.
        let is_told = !has_moved_unlogged && entries.lines().all(|entry| entry.contains('\t'));
        is_told.then(|| entries.lines().filter_map(|entry| made_by(entry, repository, since)).collect())
    }
}

/// The commit that a reflog's entry made. `None` if the entry only moved `HEAD` to one that was there.
///
/// An entry is `OLD NEW NAME <EMAIL> TIME ZONE`, a tab, and a message such as `commit (amend): SUBJECT`.
fn made_by(entry: &str, repository: &[u8], since: UnixMs) -> Option<Commit> {
    let (header, message) = entry.split_once('\t')?;
    let is_recent = header.rsplit(' ').nth(1)?.parse::<i64>().ok()? >= since / 1000;
    let id = header.split(' ').nth(1).filter(|id| is_recent && git::is_commit_id(id))?;
    let (action, subject) = message.split_once(':').map(|(action, subject)| (action, subject.trim()))?;
    let steps = ["(pick)", "(reword)", "(edit)", "(squash)", "(fixup)", "(continue)", "(merge)"];
    let is_new = match action.split(' ').next()? {
        "commit" | "revert" | "am" => true,
        "cherry-pick" => subject != "fast-forward",
        "merge" | "pull" | "rebase" => {
            subject.starts_with("Merge made by") || steps.iter().any(|step| action.ends_with(step))
        }
        _ => false,
    };
    is_new.then(|| Commit {
        id: id.into(),
        subject: subject.chars().take(LONGEST_SUBJECT).collect(),
        repository: string::visible(repository).into(),
        shared: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entries_that_make_a_commit_count() {
        let makes = |message: &str| {
            let entry = format!("{} {} A <a@example.com> 1 +0000\t{message}", "0".repeat(40), "a".repeat(40));
            made_by(&entry, b"", 0).is_some()
        };
        let making = [
            "commit: Fix: the total",
            "commit (initial): First",
            "commit (amend): Again",
            "commit (merge): Merge branch 'side'",
            "merge side: Merge made by the 'ort' strategy.",
            "pull --no-rebase: Merge made by the 'ort' strategy.",
            "pull --rebase (pick): Mine",
            "rebase (fixup): Mine",
            "cherry-pick: Theirs",
            "revert: Revert \"Mine\"",
            "am: Mailed",
        ];
        let moving = [
            "checkout: moving from main to commit",
            "reset: moving to HEAD~",
            "merge side: Fast-forward",
            "pull: Fast-forward",
            "cherry-pick: fast-forward",
            "rebase (start): checkout main",
            "rebase (finish): returning to refs/heads/side",
            "rebase: fast-forward",
            "clone: from https://example.com/shop",
        ];
        assert_eq!((making.map(makes), moving.map(makes)), ([true; 11], [false; 9]));
    }
}
