//! Counts calls for `report` by the principal that `--authority` stamped on them.

use std::collections::{BTreeSet, HashMap};

pub struct Principal {
    pub name: String,
    pub calls: u64,
    /// The indexes of the ledgers that have those calls.
    pub files: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Principals {
    pub all: Vec<Principal>,
    indexes: HashMap<String, usize>,
}

impl Principals {
    /// Counts a call that the ledger with this index has. Returns the index of its principal.
    pub fn count(&mut self, name: &str, file: usize) -> usize {
        let index = *self.indexes.entry(name.into()).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(Principal { name: name.into(), calls: 0, files: BTreeSet::new() });
        }
        self.all[index].calls += 1;
        self.all[index].files.insert(file);
        index
    }
}
