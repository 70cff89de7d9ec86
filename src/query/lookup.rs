//! Finds the entry that a `REF` names, with what else the ledgers say of it.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::rc::Rc;

use super::entry::Entry;
use super::prompts::{self, Relation};
use crate::format::sealed::SealedDigest;
use crate::format::time::UnixMs;
use crate::format::{Event, Key};

/// Candidates past this many are only counted.
const LISTED: usize = 20;
/// How many prompts back an action's own is looked for.
const PROMPTS: usize = 10_000;

pub struct Candidate {
    pub entry: Entry,
    pub prompts: Vec<(Relation, Entry)>,
}

/// An `erasure` row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Erasure {
    pub time: UnixMs,
    pub chain: String,
}

#[derive(Default)]
pub struct Lookup {
    pub candidates: Vec<Candidate>,
    pub count: u64,
    /// The last row that declares each payload erased. An open call's payloads can be erased before it has a row.
    pub erasures: HashMap<SealedDigest, Rc<Erasure>>,
}

impl Lookup {
    /// Looks for the entries with a row whose chain value starts with `prefix`.
    pub fn among(entries: impl Iterator<Item = Entry>, prefix: &str) -> Self {
        let mut lookup = Self::default();
        let mut prompts = VecDeque::new();
        for entry in entries {
            if is_named(&entry, prefix) && !lookup.has_copy_of(&entry) {
                lookup.count += 1;
                if lookup.candidates.len() < LISTED {
                    let behind = prompts::behind(&entry, prompts.iter());
                    let prompts =
                        behind.into_iter().map(|(relation, prompt)| (relation, prompt.clone())).collect();
                    lookup.candidates.push(Candidate { entry: entry.clone(), prompts });
                }
            }
            if entry.evt == Some(Event::Erasure) {
                lookup.add_erasure(&entry);
            } else if entry.evt == Some(Event::UserPrompt) {
                if prompts.len() == PROMPTS {
                    prompts.pop_front();
                }
                prompts.push_back(entry);
            }
        }
        lookup
    }

    fn add_erasure(&mut self, entry: &Entry) {
        let erasure =
            Rc::new(Erasure { time: entry.time, chain: entry.ids.chain.clone().unwrap_or_default() });
        let row: serde_json::Value = serde_json::from_str(&entry.rows[0].text).unwrap_or_default();
        let listed = row[Key::Digests.name()].as_array().into_iter().flatten();
        let digests = listed.filter_map(|text| SealedDigest::parse(text.as_str()?.as_bytes()));
        self.erasures.extend(digests.map(|digest| (digest, erasure.clone())));
    }

    /// The rows that declare any of an entry's payloads erased, oldest first.
    pub fn erasures_of(&self, entry: &Entry) -> BTreeSet<&Erasure> {
        entry.payloads().filter_map(|(_, named)| Some(&**self.erasures.get(&named.sealed()?)?)).collect()
    }

    /// A row and its copy in another file are one match: more digits of `REF` would not tell them apart.
    fn has_copy_of(&self, entry: &Entry) -> bool {
        self.candidates.iter().any(|found| found.entry.rows[0].text == entry.rows[0].text)
    }
}

fn is_named(entry: &Entry, prefix: &str) -> bool {
    let has_prefix = |chain: &String| chain.starts_with(prefix);
    entry.ids.chain.as_ref().is_some_and(has_prefix)
        || entry.rows[1..]
            .iter()
            .any(|row| row.text.contains(prefix) && row.chain().as_ref().is_some_and(has_prefix))
}
