//! The payloads of the calls that the page lists, for `--payloads`.

use std::collections::HashMap;

use crate::correlate::FactId;
use crate::output::detail;
use crate::output::gist::Gist;
use crate::output::payload::Secrets;
use crate::query::RecordError;
use crate::query::payloads::PayloadReader;
use crate::query::source_row::Role;
use crate::query::summary::Summary;

/// About how many bytes of each payload the page has.
const ROOM: usize = 2000;

pub struct CallPayloads {
    pub gist: String,
    pub text: String,
}

/// By the lead of each call, and of each conversation's first prompt.
pub struct ListedPayloads(HashMap<FactId, CallPayloads>);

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
        Ok(Self(found))
    }

    pub fn of(&self, lead: &FactId) -> Option<&CallPayloads> {
        self.0.get(lead)
    }
}
