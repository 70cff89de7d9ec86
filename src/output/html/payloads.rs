//! The payloads of the calls that the page lists, for `--payloads`.

use std::collections::HashMap;
use std::path::Path;

use crate::ledger::read::LineId;
use crate::output::detail;
use crate::output::payload::{self, Secrets};
use crate::query::Entry;
use crate::query::payloads::PayloadReader;
use crate::query::summary::Summary;
use crate::query::summary::calls::CountedCall;

/// About how many bytes of each payload the page has.
const ROOM: usize = 2000;

pub struct CallPayloads {
    pub gist: String,
    pub text: String,
}

/// By the index of a call's ledger, and its line.
pub struct ListedPayloads(HashMap<(usize, LineId), CallPayloads>);

impl ListedPayloads {
    /// Picks the summary's latest calls out of `entries`, which are read from the same ledgers.
    pub fn read(
        summary: &Summary,
        entries: impl Iterator<Item = Entry>,
        reader: &mut PayloadReader,
        secrets: Secrets,
    ) -> Self {
        let place = |call: &CountedCall| {
            Some(((summary.audited.ledgers[call.file].path.as_path(), call.line?), call.file))
        };
        let listed: HashMap<(&Path, LineId), usize> = summary.calls.latest.iter().filter_map(place).collect();
        let mut found = HashMap::new();
        for entry in entries.filter(|entry| entry.ids.chain.is_some()) {
            let line = entry.rows[0].line;
            let Some(&file) = listed.get(&(&*entry.ledger, line)) else { continue };
            let gist = payload::gist(&entry, reader, secrets);
            let sections = detail::sections(&entry, &[], reader);
            let lines = sections.iter().flat_map(|section| section.lines(secrets, ROOM)).skip(1);
            let text =
                lines.map(|line| line.into_iter().map(|(_, text)| text).collect::<String>() + "\n").collect();
            found.insert((file, line), CallPayloads { gist: gist.unwrap_or_else(|| "details".into()), text });
        }
        Self(found)
    }

    pub fn of(&self, call: &CountedCall) -> Option<&CallPayloads> {
        self.0.get(&(call.file, call.line?))
    }
}
