//! Counts calls for `report` by the principal that `--authority` stamped on them.

use std::collections::{BTreeSet, HashMap};

/// Calls of principals past this many count for none.
const MOST_PRINCIPALS: usize = 20_000;

pub struct Principal {
    pub name: String,
    pub calls: u64,
    /// The indexes of the ledgers that have those calls.
    pub files: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Principals {
    pub all: Vec<Principal>,
    indexes: HashMap<String, u32>,
}

impl Principals {
    /// Counts a call that the ledger with this index has. Returns the index of its principal.
    pub fn count(&mut self, name: &str, file: usize) -> Option<u32> {
        if !self.indexes.contains_key(name) && self.all.len() < MOST_PRINCIPALS {
            self.indexes.insert(name.into(), self.all.len() as u32);
            self.all.push(Principal { name: name.into(), calls: 0, files: BTreeSet::new() });
        }
        let index = *self.indexes.get(name)?;
        self.all[index as usize].calls += 1;
        self.all[index as usize].files.insert(file);
        Some(index)
    }
}
