//! Finds the ledger that each name in a pin file belongs to, where the files' names do not tell.
//!
//! Ledgers get rotated and gzipped, and those of several hosts often share a name. A pin holds a row's chain value, so
//! the ledger that has a name's first pinned row is that name's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::pinfile::{Pin, default_namespace};
use crate::format::Key;
use crate::ledger::names;
use crate::ledger::read::{self, ChainWalk, Line, Opener};

/// The namespace of each ledger that had to be read to learn it. `only` is the one namespace that is asked about, if any.
pub fn by_content(
    ledgers: &[PathBuf],
    pins: &BTreeMap<String, Vec<Pin>>,
    only: Option<&str>,
) -> HashMap<PathBuf, String> {
    let mut namesakes = HashMap::<String, usize>::new();
    for path in ledgers.iter().cloned().chain(ledgers.iter().filter_map(|path| names::rotated_from(path))) {
        *namesakes.entry(default_namespace(&path)).or_default() += 1;
    }
    let is_told_by_name = |path: &&PathBuf| {
        let name = default_namespace(path);
        only.is_none() && pins.contains_key(&name) && namesakes[&name] == 1
    };
    let (named, others): (Vec<_>, Vec<_>) = ledgers.iter().partition(is_told_by_name);
    let taken: HashSet<_> = named.into_iter().map(|path| default_namespace(path)).collect();
    let open =
        pins.iter().filter(|(name, _)| !taken.contains(*name) && only.is_none_or(|only| only == *name));
    let mut first_pins: HashMap<_, _> =
        open.filter_map(|(name, pins)| Some((pins.first()?.chain.as_bytes(), name))).collect();

    let opener = Opener::of(ledgers, Default::default());
    let mut owners = HashMap::new();
    // A pipe cannot be read twice.
    for path in others.into_iter().filter(|path| path.is_file()) {
        if first_pins.is_empty() {
            break;
        }
        let mut found = None;
        let find = |line: Line| {
            if found.is_none() {
                found = line.row.and_then(|row| first_pins.remove(row.word(Key::Chain)?));
            }
        };
        // If it cannot be read, the check proper says so.
        let _ = opener
            .open(path, None)
            .and_then(|mut source| read::walk(&mut source, ChainWalk::new(false), find));
        owners.extend(found.map(|namespace| (path.clone(), namespace.clone())));
    }
    owners
}
