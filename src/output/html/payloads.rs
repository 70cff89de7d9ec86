//! The payloads of the calls that the page lists, for `--payloads`.

use std::collections::HashMap;

use crate::correlate::FactId;
use crate::output::gist::Gist;
use crate::output::line::shorten;
use crate::output::payload::Secrets;
use crate::output::terminal::safe;
use crate::output::{changes, detail};
use crate::query::RecordError;
use crate::query::changes::ConversationChanges;
use crate::query::payloads::PayloadReader;
use crate::query::source_row::Role;
use crate::query::summary::Summary;
use crate::query::summary::conversations::ConversationSummary;

/// About how many bytes of each payload the page has.
const ROOM: usize = 2000;
/// How many of a conversation's files the page lists.
const FILES: usize = 100;

pub struct CallPayloads {
    pub gist: String,
    pub text: String,
}

pub struct ListedPayloads {
    /// By the lead of each call, and of each conversation's first prompt.
    actions: HashMap<FactId, CallPayloads>,
    /// By conversation: the files and the commits.
    changes: HashMap<String, CallPayloads>,
}

impl ListedPayloads {
    pub fn read(
        summary: &Summary,
        reader: &mut PayloadReader,
        secrets: Secrets,
    ) -> Result<Self, RecordError> {
        let mut found = HashMap::new();
        let calls =
            summary.calls.latest.iter().rev().filter(|call| call.line.is_some()).map(|call| call.lead);
        for lead in
            calls.chain(summary.conversations.iter().filter_map(|conversation| conversation.first_prompt))
        {
            let action = summary.timeline.load(&[lead])?.remove(0);
            let gist = Gist::of(&action, reader, secrets).map(|gist| gist.quoted());
            let mut sections = detail::sections(&action, &[], reader);
            sections.retain(|section| section.payload.named.role != Role::ResumeId);
            let lines = sections.iter().flat_map(|section| section.lines(secrets, ROOM)).skip(1);
            let text =
                lines.map(|line| line.into_iter().map(|(_, text)| text).collect::<String>() + "\n").collect();
            found.insert(lead, CallPayloads { gist: gist.unwrap_or_else(|| "details".into()), text });
        }
        let mut changes = HashMap::new();
        for ConversationSummary { id, rows_with_changes, place, .. } in &summary.conversations {
            let mut all =
                ConversationChanges::read(&summary.timeline, rows_with_changes, place.as_ref(), reader)?;
            all.list = changes::with_secrets(all.list, secrets);
            let shared = all.list.changes.iter().any(|file| file.shared)
                || all.list.commits.iter().any(|commit| commit.shared);
            let lines = changes::lines(&all.list, FILES).into_iter().map(|(_, line)| line + "\n");
            let text =
                lines.chain(shared.then(|| "* another conversation was at work too\n".into())).collect();
            let gist = changes::of_conversation(&all).map(|words| shorten(&safe(&words), 200));
            changes.extend(gist.map(|gist| (id.clone(), CallPayloads { gist, text })));
        }
        Ok(Self { actions: found, changes })
    }

    pub fn changes_of(&self, conversation: &str) -> Option<&CallPayloads> {
        self.changes.get(conversation)
    }

    pub fn of(&self, lead: &FactId) -> Option<&CallPayloads> {
        self.actions.get(lead)
    }
}
