//! The payloads of the calls that the page lists, for `--payloads`.

use std::collections::HashMap;

use crate::correlate::FactId;
use crate::output::detail;
use crate::output::payload::{self, Secrets};
use crate::query::RecordError;
use crate::query::payloads::PayloadReader;
use crate::query::summary::Summary;
use crate::query::summary::calls::CountedCall;

/// About how many bytes of each payload the page has.
const ROOM: usize = 2000;

pub struct CallPayloads {
    pub gist: String,
    pub text: String,
}

/// By the lead of each call.
pub struct ListedPayloads(HashMap<FactId, CallPayloads>);

impl ListedPayloads {
    pub fn read(
        summary: &Summary,
        reader: &mut PayloadReader,
        secrets: Secrets,
    ) -> Result<Self, RecordError> {
        let mut found = HashMap::new();
        for call in summary.calls.latest.iter().rev().filter(|call| call.line.is_some()) {
            let action = summary.timeline.load(&[call.lead])?.remove(0);
            let gist = payload::gist(&action, reader, secrets);
            let sections = detail::sections(&action, &[], reader);
            let lines = sections.iter().flat_map(|section| section.lines(secrets, ROOM)).skip(1);
            let text =
                lines.map(|line| line.into_iter().map(|(_, text)| text).collect::<String>() + "\n").collect();
            found.insert(call.lead, CallPayloads { gist: gist.unwrap_or_else(|| "details".into()), text });
        }
        Ok(Self(found))
    }

    pub fn of(&self, call: &CountedCall) -> Option<&CallPayloads> {
        self.0.get(&call.lead)
    }
}
