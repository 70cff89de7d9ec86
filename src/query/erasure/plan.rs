//! Lists the payloads of the actions that `erase` has chosen.
//!
//! A side file can hold payloads that no row names, such as a result that was sealed just before a kill took its row.
//! No filter on rows could choose those, so they are swept up as well, where they can be no other call's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::choice::Choice;
use crate::format::sealed::{SealedDigest, Tag};
use crate::format::{Event, Key, Status};
use crate::ledger::erase::{EraseError, erase};
use crate::ledger::sealed::{self, Identities, Unopened};
use crate::query::action::Action;
use crate::query::payloads::{Content, Needle, PayloadReader};

/// The sealed payloads that each session's rows name.
#[derive(Default)]
pub struct NamedPayloads(HashMap<String, SessionPayloads>);

struct SessionPayloads {
    ledger: Arc<Path>,
    tags: Vec<Tag>,
    rows: u64,
    /// All its rows have been read, up to its end.
    is_whole: bool,
}

impl SessionPayloads {
    fn new(ledger: Arc<Path>) -> Self {
        Self { ledger, tags: Vec::new(), rows: 0, is_whole: false }
    }
}

impl NamedPayloads {
    /// Adds the sessions that have a side file and no row, as after a rotation, and returns their number.
    pub fn add_rowless(&mut self, ledgers: &[PathBuf]) -> u64 {
        let known = self.0.len();
        for ledger in ledgers {
            for id in sealed::sessions_of(ledger) {
                self.0.entry(id).or_insert_with(|| SessionPayloads::new(ledger.as_path().into()));
            }
        }
        (self.0.len() - known) as u64
    }

    /// Takes each action, in order.
    pub fn add(&mut self, action: &Action) {
        for row in &action.rows {
            let session = self
                .0
                .entry(row.session_id().into())
                .or_insert_with(|| SessionPayloads::new(row.ledger.clone()));
            session.tags.extend(row.payloads().filter_map(|named| Some(named.sealed()?.tag())));
            session.rows += 1;
            session.is_whole =
                action.evt == Some(Event::SessionEnd) && row.fields().number(Key::Seq) == Some(session.rows);
        }
    }
}

#[derive(Default)]
pub struct ErasurePlan {
    /// By side file.
    pub digests: BTreeMap<PathBuf, BTreeSet<SealedDigest>>,
    /// The side files with the payloads of a [`Choice::Chosen`] action.
    deciding: HashSet<PathBuf>,
    /// How many of the payloads no row names.
    pub unnamed: u64,
    /// The payloads that no row names and that stay, although one may be the lost result of a chosen call.
    pub unnamed_undecided: u64,
    /// The chosen actions that hold payloads in their rows, those with plain digests, and the calls that are open.
    pub raw: u64,
    pub unsealed: u64,
    pub open: u64,
    /// The actions that may be the chosen ones, and whose payloads stay.
    pub undecided: Vec<Action>,
    /// The side files that the filters could not be applied to, since their rows are in no ledger that was given.
    pub unexamined: u64,
    sessions: HashMap<String, SessionChoice>,
}

/// What has been decided about the calls and prompts of one session.
#[derive(Clone, Copy, Default)]
struct SessionChoice {
    has_chosen: bool,
    has_unanswered_chosen: bool,
    has_others: bool,
}

/// The payloads of an action that are still in a side file, each with that file.
fn erasable(action: &Action, reader: &mut PayloadReader) -> Vec<(PathBuf, SealedDigest)> {
    let mut payloads = reader.all(action);
    payloads.retain(|payload| {
        matches!(payload.content, Content::Opened(_) | Content::Unopened(Unopened::Altered(_)))
    });
    let located = payloads.iter().filter_map(|payload| {
        let path = reader.side_files.path(&payload.row.ledger, &payload.row.session_id()).ok()?;
        Some((path, payload.named.sealed()?))
    });
    located.collect()
}

impl ErasurePlan {
    pub fn count(&self) -> u64 {
        self.digests.values().map(|digests| digests.len() as u64).sum()
    }

    /// Returns how many payloads each ledger now declares erased, and the side files that failed. One that fails does not keep
    /// the others from being done.
    pub fn carry_out(
        &self,
        identities: &Identities,
    ) -> (BTreeMap<PathBuf, u64>, Vec<(&PathBuf, EraseError)>) {
        let (mut erased, mut failures) = (BTreeMap::new(), Vec::new());
        // After a kill, the next run must still find what chose a partner.
        let (last, first): (Vec<_>, Vec<_>) =
            self.digests.iter().partition(|(path, _)| self.deciding.contains(*path));
        for (side_file, digests) in first.into_iter().chain(last) {
            match erase(side_file, digests, identities) {
                Ok(ledger) => *erased.entry(ledger).or_default() += digests.len() as u64,
                Err(error) => failures.push((side_file, error)),
            }
        }
        (erased, failures)
    }

    /// Takes each action, and adds its payloads if it is chosen. Returns whether it is not spared, and has any that are still there.
    pub fn add(&mut self, action: &Action, choice: Choice, reader: &mut PayloadReader) -> bool {
        let is_chosen = choice.is_chosen();
        if action.has_sealed_payloads() {
            let session = self.sessions.entry(action.lead().session_id().into()).or_default();
            let is_call_or_prompt = action.is_tool()
                || action.is_message()
                || matches!(action.evt, Some(Event::ModelCall | Event::TurnChanges));
            session.has_chosen |= is_chosen;
            session.has_unanswered_chosen |= is_chosen && action.status == Some(Status::Unanswered);
            session.has_others |= !is_chosen && is_call_or_prompt;
        }
        if !is_chosen {
            return choice == Choice::Undecided && !erasable(action, reader).is_empty();
        }
        self.raw += u64::from(action.has_inline_payloads());
        let has_plain_digest = action.payloads().any(|(_, named)| !named.is_sealed());
        self.unsealed += u64::from(has_plain_digest && !action.has_inline_payloads());
        self.open += u64::from(action.is_open() && action.has_sealed_payloads());
        let payloads = erasable(action, reader);
        for (path, digest) in &payloads {
            self.deciding.extend((choice == Choice::Chosen).then(|| path.clone()));
            self.digests.entry(path.clone()).or_default().insert(*digest);
        }
        !payloads.is_empty()
    }

    /// Adds the unnamed payloads of each whole session whose calls and prompts are all chosen, and any that hold `everywhere`.
    pub fn add_unnamed(
        &mut self,
        named_payloads: NamedPayloads,
        everywhere: Option<&Needle>,
        reader: &mut PayloadReader,
    ) {
        for (id, session) in named_payloads.0 {
            let choice = self.sessions.get(&id).copied().filter(|_| session.is_whole).unwrap_or_default();
            let takes_all = choice.has_chosen && !choice.has_others;
            if !takes_all && everywhere.is_none() && !choice.has_unanswered_chosen {
                continue;
            }
            let files = &mut reader.side_files;
            let (Ok(path), Ok(tags)) = (files.path(&session.ledger, &id), files.tags(&session.ledger, &id))
            else {
                continue;
            };
            let named: HashSet<_> = session.tags.into_iter().collect();
            for tag in tags.into_iter().filter(|tag| !named.contains(tag)) {
                let opened = reader.side_files.open_by_tag(&session.ledger, &id, tag);
                let Ok(opened) = opened.inspect_err(|why| reader.note_trouble(why)) else { continue };
                if takes_all || everywhere.is_some_and(|needle| needle.is_in_json(&opened.payload)) {
                    self.digests.entry(path.clone()).or_default().insert(opened.digest);
                    self.unnamed += 1;
                } else if everywhere.is_none() {
                    self.unnamed_undecided += 1;
                }
            }
        }
    }
}
