//! What changed on disk during a call or a turn: the counts that its row has, and the list that is its payload.

use serde::{Deserialize, Serialize};

use super::gaps::is_zero;
use super::words::{Change, Compared};
use super::{Fields, Key, Row};

/// What one call or turn found.
#[derive(Debug)]
pub struct Comparison {
    pub compared: Compared,
    pub counts: ChangeCounts,
    pub list: ChangeList,
}

/// These count all that changed, also where the list leaves some out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChangeCounts {
    pub created: u64,
    pub modified: u64,
    pub deleted: u64,
    pub commits: u64,
    pub unread: u64,
}

impl ChangeCounts {
    pub fn of(row: Row) -> Self {
        let count = |key| row.number(key).unwrap_or(0);
        Self {
            created: count(Key::FilesCreated),
            modified: count(Key::FilesModified),
            deleted: count(Key::FilesDeleted),
            commits: count(Key::CommitsMade),
            unread: count(Key::FoldersUnread),
        }
    }

    pub fn add_to(self, fields: &mut Fields) {
        fields.count(Key::FilesCreated, self.created).count(Key::FilesModified, self.modified);
        fields.count(Key::FilesDeleted, self.deleted).count(Key::CommitsMade, self.commits);
        fields.count(Key::FoldersUnread, self.unread);
    }

    pub fn files(self) -> u64 {
        self.created.saturating_add(self.modified).saturating_add(self.deleted)
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// Whether the counts tell anything. Zeros from a comparison that has a gap do not show that nothing changed.
    pub fn are_known(self, compared: Compared) -> bool {
        !(compared.is_gap() && self.is_empty())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeList {
    /// The root of the work tree. Each path starts there, unless it lies in another work tree and is absolute.
    pub root: String,
    pub changes: Vec<FileChange>,
    /// How many more files changed than are listed.
    #[serde(skip_serializing_if = "is_zero")]
    pub unlisted: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<Commit>,
    /// The folders in which a change would not have been seen. For a `.git/`, that means its repository's commits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    /// What else was running when the `shared` changes were made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Activity>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileChange {
    /// The path ends with a slash if it stands for a whole folder, which is ignored by git or could not be read.
    pub path: String,
    /// The bytes of a path that is not UTF-8, which `path` then spells out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_hex: Option<String>,
    pub change: Change,
    /// The size and the hash are those after the change, or before a deletion. Of a link they are those of its target's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub link: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
    /// The folder of its submodule or nested repository, with a slash at the end. It is empty for the work tree's own.
    pub repository: String,
    pub shared: bool,
}

/// A call, or a turn, of some conversation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Activity {
    /// The `harness_session_digest` of its rows, and the id of their session.
    pub conversation: String,
    pub session: String,
    /// The call's number in that session, and its tool. A turn has neither.
    pub call: Option<u64>,
    pub tool: Option<String>,
}
