//! Works out which payloads `erase` is to remove.
//!
//! A side file can hold payloads that no row names, such as a result that was sealed just before a kill took its row.
//! No filter on rows could choose those, so they are swept up as well.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::Entry;
use super::payloads::{Content, Needle, PayloadReader};
use crate::format::Event;
use crate::format::sealed::{SealedDigest, Tag};
use crate::ledger::sealed::{self, Unopened};

/// The sealed payloads that each session's rows name.
#[derive(Default)]
pub struct Census(HashMap<String, SessionCensus>);

struct SessionCensus {
    ledger: Arc<Path>,
    tags: Vec<Tag>,
    rows: u64,
    /// All its rows have been read, up to its end.
    is_whole: bool,
}

impl SessionCensus {
    fn new(ledger: Arc<Path>) -> Self {
        Self { ledger, tags: Vec::new(), rows: 0, is_whole: false }
    }
}

impl Census {
    /// Adds the sessions that have a side file and no row, as after a rotation, and returns their number.
    pub fn add_rowless(&mut self, ledgers: &[PathBuf]) -> u64 {
        let known = self.0.len();
        for ledger in ledgers {
            for id in sealed::sessions_of(ledger) {
                self.0.entry(id).or_insert_with(|| SessionCensus::new(ledger.as_path().into()));
            }
        }
        (self.0.len() - known) as u64
    }

    /// Takes each row before the join.
    pub fn add(&mut self, entry: &Entry) {
        let session = self
            .0
            .entry(entry.session_key.clone())
            .or_insert_with(|| SessionCensus::new(entry.ledger.clone()));
        session.tags.extend(entry.payloads().filter_map(|(_, named)| Some(named.sealed()?.tag())));
        session.rows += 1;
        // A killed session's end has no `seq` until it is recovered, so the number is taken from the row's text.
        let seq = || serde_json::from_str::<serde_json::Value>(&entry.rows[0].text).ok()?["seq"].as_u64();
        session.is_whole = entry.evt == Some(Event::SessionEnd) && seq() == Some(session.rows);
    }
}

#[derive(Default)]
pub struct Plan {
    /// By side file.
    pub digests: BTreeMap<PathBuf, BTreeSet<SealedDigest>>,
    /// How many of those no row names.
    pub unnamed: u64,
    /// The chosen entries that hold payloads in their rows, those with plain digests, and the calls that are open.
    pub raw: u64,
    pub unsealed: u64,
    pub open: u64,
    /// The side files that the filters could not be applied to, since their rows are in no ledger that was given.
    pub unexamined: u64,
    sessions: HashSet<String>,
}

impl Plan {
    pub fn count(&self) -> u64 {
        self.digests.values().map(|digests| digests.len() as u64).sum()
    }

    /// Adds all the payloads of a chosen entry. Returns whether it has any that are still there.
    pub fn add(&mut self, entry: &Entry, reader: &mut PayloadReader) -> bool {
        self.raw += u64::from(entry.has_inline_payloads());
        let has_plain_digest = entry.payloads().any(|(_, named)| named.sealed().is_none());
        self.unsealed += u64::from(has_plain_digest && !entry.has_inline_payloads());
        self.open += u64::from(entry.is_open() && entry.has_sealed_payloads());
        let mut has_any = false;
        for payload in reader.all(entry) {
            let Some(digest) = payload.named.sealed() else { continue };
            let session = payload.row.session_id();
            if matches!(payload.content, Content::Opened(_) | Content::Unopened(Unopened::Altered(_)))
                && let Ok(path) = reader.side_files.path(&payload.row.ledger, &session)
            {
                self.digests.entry(path).or_default().insert(digest);
                has_any = true;
            }
            self.sessions.insert(session);
        }
        has_any
    }

    /// Adds the unnamed payloads of each whole session that has a chosen entry, and any that hold `everywhere`.
    pub fn add_unnamed(&mut self, census: Census, everywhere: Option<&Needle>, reader: &mut PayloadReader) {
        for (id, session) in census.0 {
            let takes_all = session.is_whole && self.sessions.contains(&id);
            if !takes_all && everywhere.is_none() {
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
                if let Ok(opened) = opened.inspect_err(|why| reader.note_trouble(why))
                    && (takes_all || everywhere.is_some_and(|needle| needle.is_in_json(&opened.payload)))
                {
                    self.digests.entry(path.clone()).or_default().insert(opened.digest);
                    self.unnamed += 1;
                }
            }
        }
    }
}
