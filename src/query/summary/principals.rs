//! Counts calls for `report` by the principal that `--authority` stamped on them.

use std::collections::{BTreeSet, HashMap};

use crate::format::{Key, Row};
use crate::query::who;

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
    all: Vec<Principal>,
    /// By the text of `authority`, which need then be parsed only once.
    index: HashMap<Vec<u8>, Option<u32>>,
    by_name: HashMap<String, u32>,
}

impl Principals {
    #[inline]
    pub fn index_of(&mut self, row: Row) -> Option<u32> {
        let authority = row.raw(Key::Authority)?;
        if let Some(&index) = self.index.get(authority) {
            return index;
        }
        if self.index.len() >= MOST_PRINCIPALS {
            return None;
        }
        let index = who::principal(row).map(|name| {
            *self.by_name.entry(name.clone()).or_insert_with(|| {
                self.all.push(Principal { name, calls: 0, files: BTreeSet::new() });
                self.all.len() as u32 - 1
            })
        });
        self.index.insert(authority.into(), index);
        index
    }

    #[inline]
    pub fn count(&mut self, index: Option<u32>, file: usize) {
        if let Some(index) = index {
            let principal = &mut self.all[index as usize];
            principal.calls += 1;
            principal.files.insert(file);
        }
    }

    /// In the order of their indexes.
    pub fn finish(self) -> Vec<Principal> {
        self.all
    }
}
