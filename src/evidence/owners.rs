//! Finds the ledger that each name in a pin file belongs to, where the files' names do not tell.
//!
//! Ledgers get rotated and gzipped, and those of several hosts often share a name. A pin holds a row's chain value, so
//! the ledger that has one of a name's pinned rows is that name's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::pinfile::{Pin, default_namespace};
use crate::format::Key;
use crate::ledger::read::log::{Cursor, Reading};
use crate::ledger::read::{Line, Opener};
use crate::ledger::{names, pack};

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
    let mut unclaimed: HashSet<_> = open.clone().map(|(name, _)| name).collect();
    let pinned: HashMap<_, _> =
        open.flat_map(|(name, pins)| pins.iter().map(move |pin| (pin.chain.as_bytes(), name))).collect();

    let opener = Opener::of(ledgers, Default::default());
    let mut owners = HashMap::new();
    // A pipe cannot be read twice.
    for path in others.into_iter().filter(|path| path.is_file()) {
        // Many packs may be of one log, so none takes a name for itself.
        let is_pack = pack::is_rows(path);
        if unclaimed.is_empty() && !is_pack {
            continue;
        }
        let mut found = None;
        let find = |line: Line| {
            let name = line.row.and_then(|row| pinned.get(row.word(Key::Chain)?));
            found = found.or_else(|| if is_pack { name.copied() } else { unclaimed.take(name?) });
            found.is_some()
        };
        // If it cannot be read, the check proper says so.
        let _ = Cursor::open(path, &opener, Reading::default()).and_then(|log| log.search(&opener, find));
        owners.extend(found.map(|namespace| (path.clone(), namespace.clone())));
    }
    owners
}
