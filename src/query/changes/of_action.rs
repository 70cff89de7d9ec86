//! What changed on disk during one call or turn.

use std::path::{Path, PathBuf};

use crate::format::changes::{ChangeCounts, ChangeList, FileChange};
use crate::format::{Compared, Key};
use crate::ledger::sealed::Unopened;
use crate::os::stamp;
use crate::query::action::Action;
use crate::query::payloads::{Content, PayloadReader};
use crate::query::source_row::{Role, SourceRow};

/// Why a row's list cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub enum Unlisted {
    NotKept,
    Unopened(Unopened),
    Malformed,
}

#[derive(Clone, Debug)]
pub struct Changes {
    pub compared: Compared,
    pub counts: ChangeCounts,
    pub list: Result<ChangeList, Unlisted>,
}

impl Changes {
    /// What was compared, and the counts, which need no key. `None` if the action was recorded without `--changes`, or cannot write.
    pub fn counts_of(action: &Action) -> Option<(Compared, ChangeCounts)> {
        let row = Self::row_of(action)?.fields();
        Some((row.parse(Key::Compared)?, ChangeCounts::of(row)))
    }

    pub fn of(action: &Action, reader: &mut PayloadReader) -> Option<Self> {
        let (row, (compared, counts)) = Self::row_of(action).zip(Self::counts_of(action))?;
        let list = match row.payloads().find(|named| named.role == Role::Changes) {
            None if counts.is_empty() => Ok(ChangeList::default()),
            None => Err(Unlisted::NotKept),
            Some(named) => match reader.read(row, named).content {
                Content::NotKept => Err(Unlisted::NotKept),
                Content::Unopened(why) => Err(Unlisted::Unopened(why)),
                content => {
                    serde_json::from_slice(content.json().unwrap_or_default()).or(Err(Unlisted::Malformed))
                }
            },
        };
        Some(Self { compared, counts, list })
    }

    /// Of a call that a proxy saw too, this is the hook's row.
    fn row_of(action: &Action) -> Option<&SourceRow> {
        action.rows.iter().find(|row| row.fields().raw(Key::Compared).is_some())
    }
}

impl ChangeList {
    pub fn absolute_path(&self, change: &FileChange) -> PathBuf {
        match change.path_hex.as_ref().and_then(|digits| hex::decode(digits).ok()) {
            Some(bytes) => Path::new(&self.root).join(stamp::path_of(&bytes)),
            None => Path::new(&self.root).join(&change.path),
        }
    }
}
