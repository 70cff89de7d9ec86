//! An action as a line of a list shows it.

use super::gist::Gist;
use super::payload::Secrets;
use super::{changes, wording};
use crate::english::counted;
use crate::query::payloads::PayloadReader;
use crate::query::{Action, Note};

pub struct Listed {
    pub action: Action,
    pub gist: Option<Gist>,
    /// A few words on what changed on disk meanwhile.
    pub changes: Option<String>,
    /// How many routine rows of its session's start share the line, and how many tools the last of them listed.
    pub(super) startup_rows: u64,
    pub(super) tool_count: Option<Note>,
}

impl Listed {
    pub fn new(action: Action, reader: &mut PayloadReader, secrets: Secrets) -> Self {
        let action = reader.with_join_checked(action);
        let (gist, changes) =
            (Gist::of(&action, reader, secrets), changes::summary(&action, reader, secrets));
        Self { gist, changes, ..Self::without_gist(action) }
    }

    pub fn without_gist(action: Action) -> Self {
        Self { action, gist: None, changes: None, startup_rows: 0, tool_count: None }
    }

    pub fn notes(&self, separator: &str) -> String {
        let startup =
            (self.startup_rows > 0).then(|| format!("+{}", counted(self.startup_rows, "start-up row")));
        let own = self
            .action
            .notes
            .iter()
            .filter(|note| self.tool_count.is_none() || !matches!(note, Note::ToolCount(_)));
        Vec::from_iter(startup.into_iter().chain(self.tool_count.iter().chain(own).map(wording::note)))
            .join(separator)
    }
}
