//! Reads the payloads of actions: from their rows if `--raw` kept them, or from a side file if they are sealed.

use std::collections::HashMap;
use std::mem::discriminant;
use std::path::PathBuf;

use super::action::Action;
use super::note::Note;
use super::source_row::{NamedPayload, Role, SourceRow, View};
use crate::format::sealed::SealedDigest;
use crate::json::{Digest, string};
use crate::ledger::read::declared_expiry;
use crate::ledger::sealed::{Identities, Opened, SideFiles, Unopened};
use crate::ledger::shipped::Shipped;
use crate::ledger::{Location, names, pack, segments};

const ESCAPE_LEVELS: usize = 4;

pub enum Content<'a> {
    /// The row holds only a plain digest.
    NotKept,
    Inline(&'a [u8]),
    Opened(Opened),
    Unopened(Unopened),
}

impl Content<'_> {
    /// The payload's JSON text, if it can be read.
    pub fn json(&self) -> Option<&[u8]> {
        match self {
            Self::Inline(json) => Some(json),
            Self::Opened(opened) => Some(&opened.payload),
            Self::NotKept | Self::Unopened(_) => None,
        }
    }
}

pub struct Payload<'a> {
    pub row: &'a SourceRow,
    pub named: NamedPayload<'a>,
    pub content: Content<'a>,
}

/// Text to look for in payloads, whatever its case and however JSON spells it.
#[derive(Clone, Debug, PartialEq)]
pub struct Needle(String);

impl Needle {
    pub fn new(text: &str) -> Self {
        Self(text.to_lowercase())
    }

    pub fn is_in_text(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.0)
    }

    /// Where a text first holds the needle. The range is empty if lower case changes the text's length.
    pub fn find_in(&self, text: &str) -> Option<std::ops::Range<usize>> {
        let lower = text.to_lowercase();
        let found = lower.find(&self.0).map(|at| at..at + self.0.len())?;
        Some(if lower.len() == text.len() && text.get(found.clone()).is_some() { found } else { 0..0 })
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// A tool's result is often JSON inside a JSON string, so escapes are undone level by level.
    pub fn is_in_json(&self, json: &[u8]) -> bool {
        let has_more = |text: &&Vec<u8>| text.contains(&b'\\');
        let levels = std::iter::successors(Some(string::decode(json)), |text| {
            Some(text).filter(has_more).map(|text| string::decode(text))
        });
        levels.take(ESCAPE_LEVELS).any(|text| self.is_in_text(&string::visible(&text)))
    }
}

#[derive(Default)]
pub struct PayloadReader {
    pub side_files: SideFiles,
    /// The first of each kind of reason for which a payload could not be opened.
    pub troubles: Vec<Unopened>,
    /// The user has named no key, so a payload that is sealed to another is no mistake of theirs.
    pub expects_other_keys: bool,
    /// By ledger, once it has been asked.
    removals: HashMap<PathBuf, Removals>,
}

/// Why a ledger's side files may lack a payload.
#[derive(Clone, Copy)]
struct Removals {
    /// The last segment whose payloads have expired. At a collector that can be the active one.
    expired_through: u64,
    active_segment: u64,
    has_dropped_shipped: bool,
}

impl PayloadReader {
    pub fn new(identities: Identities) -> Self {
        Self { side_files: SideFiles::new(identities), ..Self::default() }
    }

    /// A reader for another thread.
    pub fn with_same_keys(&self) -> Self {
        Self { expects_other_keys: self.expects_other_keys, ..Self::new(self.side_files.identities.clone()) }
    }

    pub fn has_key(&self) -> bool {
        !self.side_files.identities.is_empty()
    }

    pub fn all<'a>(&mut self, action: &'a Action) -> Vec<Payload<'a>> {
        action.payloads().map(|(row, named)| self.read(row, named)).collect()
    }

    /// What was asked for: the prompt, or the arguments that a call ran with.
    pub fn input<'a>(&mut self, action: &'a Action) -> Option<Payload<'a>> {
        let of_row = |row: &'a SourceRow| {
            let roles = [Role::Prompt, Role::Params, Role::RanArguments, Role::Arguments];
            roles
                .into_iter()
                .filter_map(move |role| Some((row, row.payloads().find(|named| named.role == role)?)))
        };
        self.first_kept(action.rows.iter().flat_map(of_row))
    }

    /// The agent's reply, or the last result that came. Another seam's view of it counts only if the action's own was not kept.
    pub fn result<'a>(&mut self, action: &'a Action) -> Option<Payload<'a>> {
        let last_of = |view| {
            let is_result = |role| matches!(role, Role::Result | Role::Reply);
            action.payloads().filter(|(row, named)| row.view == view && is_result(named.role)).last()
        };
        self.first_kept([View::Own, View::Hook, View::Model].into_iter().filter_map(last_of))
    }

    pub fn has_text(&mut self, action: &Action, needle: &Needle) -> bool {
        // A text that a random id happens to hold must not choose that id's prompt, least of all for `erase`.
        action.payloads().filter(|(_, named)| named.role != Role::ResumeId).any(|(row, named)| {
            self.read(row, named).content.json().is_some_and(|json| needle.is_in_json(json))
        })
    }

    /// Whether one of the action's payloads has this plain digest.
    pub fn has_digest(&mut self, action: &Action, wanted: Digest) -> bool {
        action.payloads().any(|(row, named)| match self.read(row, named) {
            Payload { content: Content::Opened(opened), .. } => opened.plain_digest == wanted,
            Payload { named, .. } => Digest::parse(named.digest.as_bytes()) == Some(wanted),
        })
    }

    /// The plain digest of the sealed arguments that a row's call ran with, if they can be opened.
    pub fn ran_with(&mut self, row: &SourceRow) -> Option<Digest> {
        let arguments =
            row.payloads().filter(|named| matches!(named.role, Role::Arguments | Role::RanArguments));
        Some(self.open(row, arguments.last()?.sealed()?).ok()?.plain_digest)
    }

    /// The action, with a note if the key shows that the hook's row which an inference gave it is another call's.
    pub fn with_join_checked(&mut self, mut action: Action) -> Action {
        let hook = action.rows.iter().find(|row| row.view == View::Hook && row.is_guess);
        let arguments = hook.and_then(|hook| self.ran_with(hook).zip(self.ran_with(action.lead())));
        if arguments.is_some_and(|(one, other)| one != other) {
            action.notes.retain(|note| !matches!(note, Note::JoinInferred | Note::JoinAmbiguous));
            action.notes.push(Note::Misjoined);
        }
        action
    }

    pub fn note_trouble(&mut self, unopened: &Unopened) {
        if !self.troubles.iter().any(|known| discriminant(known) == discriminant(unopened)) {
            self.troubles.push(unopened.clone());
        }
    }

    pub fn open(&mut self, row: &SourceRow, digest: SealedDigest) -> Result<Opened, Unopened> {
        self.side_files.open(&row.ledger, &row.session_id(), digest).map_err(|unopened| match unopened {
            Unopened::NoIdentity | Unopened::NoSideFile(_) | Unopened::NotInSideFile(_)
                if self.has_expired(row) =>
            {
                Unopened::Expired
            }
            Unopened::NoSideFile(_) | Unopened::NotInSideFile(_)
                if self.removals(row).has_dropped_shipped =>
            {
                Unopened::Shipped
            }
            Unopened::NoSideFile(_) | Unopened::NotInSideFile(_) if pack::is_rows(&row.ledger) => {
                Unopened::NotInPack
            }
            Unopened::WrongKey if self.expects_other_keys => Unopened::NoIdentity,
            other => other,
        })
    }

    fn removals(&mut self, row: &SourceRow) -> Removals {
        *self.removals.entry(names::ledger_of(&row.ledger)).or_insert_with_key(|ledger| Removals {
            expired_through: declared_expiry(ledger).payloads,
            active_segment: std::fs::File::open(ledger).map_or(u64::MAX, |file| segments::number(&file)),
            has_dropped_shipped: Shipped::read(&Location::real_path(ledger))
                .is_some_and(|shipped| shipped.has_dropped_payloads),
        })
    }

    fn has_expired(&mut self, row: &SourceRow) -> bool {
        let alone = || names::split_segment(&row.ledger).map(|(_, number)| number);
        let removals = self.removals(row);
        row.line.segment.or_else(alone).unwrap_or(removals.active_segment) <= removals.expired_through
    }

    /// The first of `candidates` that can be read, and is surely the action's own. Failing that, the first that was kept at all.
    fn first_kept<'a>(
        &mut self,
        candidates: impl Iterator<Item = (&'a SourceRow, NamedPayload<'a>)>,
    ) -> Option<Payload<'a>> {
        let mut unopened = None;
        for (row, named) in candidates.filter(|(row, _)| !row.is_guess) {
            let payload = self.read(row, named);
            match payload.content {
                Content::NotKept => {}
                Content::Unopened(_) => unopened = unopened.or(Some(payload)),
                Content::Inline(_) | Content::Opened(_) => return Some(payload),
            }
        }
        unopened
    }

    pub fn read<'a>(&mut self, row: &'a SourceRow, named: NamedPayload<'a>) -> Payload<'a> {
        let content = match (named.inline, named.sealed()) {
            (Some(json), _) => Content::Inline(json),
            (None, None) => Content::NotKept,
            (None, Some(digest)) => match self.open(row, digest) {
                Ok(opened) => Content::Opened(opened),
                Err(unopened) => {
                    self.note_trouble(&unopened);
                    Content::Unopened(unopened)
                }
            },
        };
        Payload { row, named, content }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_under_any_escapes_and_stray_backslashes_do_no_harm() {
        let json =
            br#"{"text": "{\"name\": \"Jos\\u00e9 \\ud83d\\udd12\"}", "path": "C:\\new\\x \\u12 \\ud83d\\"}"#;
        for text in ["josé 🔒", r"C:\new\x", "\"name\""] {
            assert!(Needle::new(text).is_in_json(json), "{text}");
        }
        assert!(!Needle::new("jose").is_in_json(json));
    }
}
