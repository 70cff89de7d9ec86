//! Finds the entry that a `REF` names, with what else the ledgers say of it.

use std::collections::VecDeque;

use super::entry::Entry;
use super::prompts::{self, Relation};
use crate::format::Event;

/// Candidates past this many are only counted.
const LISTED: usize = 20;
/// How many prompts back an action's own is looked for.
const PROMPTS: usize = 10_000;

pub struct Candidate {
    pub entry: Entry,
    pub prompts: Vec<(Relation, Entry)>,
}

#[derive(Default)]
pub struct Lookup {
    pub candidates: Vec<Candidate>,
    pub count: u64,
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
            if entry.evt == Some(Event::UserPrompt) {
                if prompts.len() == PROMPTS {
                    prompts.pop_front();
                }
                prompts.push_back(entry);
            }
        }
        lookup
    }

    /// No longer `REF` could tell a row from its copy in another file.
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
