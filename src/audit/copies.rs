//! Finds the ledgers that only repeat what another holds, so that their rows count once.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::ledger::read::log::{Cursor, Extent, LogReport};
use crate::ledger::read::{Opener, ReadError};
use crate::ledger::{names, pack};

/// Ledgers that begin alike and then differ are compared with no more than this many of each other.
const MOST_COMPARED: usize = 8;

/// For each copy among `ledgers`, the ledger that holds all its lines.
pub fn find(ledgers: &[PathBuf]) -> HashMap<PathBuf, PathBuf> {
    let mut copies = HashMap::new();
    if ledgers.len() < 2 {
        return copies;
    }
    let opener = Opener::of(ledgers, Default::default());
    let is_within = |part: &Path, whole: &Path| is_within(part, whole, &opener).unwrap_or(false);
    let mut by_log = HashMap::<_, Vec<_>>::new();
    // A pipe cannot be read twice.
    for path in ledgers.iter().filter(|path| path.is_file()) {
        if let Some(id) =
            Cursor::open(path, &opener, Extent::OneFile.into()).ok().and_then(|log| log.report.id)
        {
            by_log.entry(id).or_default().push(path);
        }
    }
    for mut alike in by_log.into_values().filter(|alike| alike.len() > 1) {
        // Of two that are equal, the one that was signed or written to is the ledger.
        alike.sort_by_cached_key(|path| {
            [pack::is_rows(path), !names::checkpoint(path).exists(), !names::lock(path).exists()]
        });
        let mut originals: Vec<&PathBuf> = Vec::new();
        for path in alike {
            // The latest are tried, since the packs of one log are given in order of time.
            let compared = originals.len().saturating_sub(MOST_COMPARED)..;
            if let Some(original) =
                originals[compared.clone()].iter().find(|original| is_within(path, original))
            {
                copies.insert(path.clone(), original.to_path_buf());
                continue;
            }
            for shorter in originals.extract_if(compared, |original| is_within(original, path)) {
                copies.insert(shorter.clone(), path.clone());
            }
            originals.push(path);
        }
    }
    copies
}

/// The index of each of `logs` that has some of the same lines of a log as another, with the index of that other.
pub fn overlapping<'a>(logs: impl Iterator<Item = Option<&'a LogReport>>) -> Vec<(usize, usize)> {
    let mut by_log = HashMap::<_, Vec<_>>::new();
    for (index, log) in logs.enumerate() {
        if let Some((log, id)) =
            log.filter(|log| !log.counted.is_empty()).and_then(|log| Some((log, log.id.as_ref()?)))
        {
            by_log.entry(id).or_default().push((log.counted.start, index, log.counted.end));
        }
    }
    let mut found = Vec::new();
    for mut parts in by_log.into_values() {
        parts.sort_unstable();
        // The end and the index of the part that reaches furthest so far.
        let mut furthest = (0, 0);
        for (start, index, end) in parts {
            if start < furthest.0 {
                found.push((index, furthest.1));
            }
            furthest = furthest.max((end, index));
        }
    }
    found.sort_unstable();
    found
}

/// Whether each line of `part` stands at the same place of the log in `whole`, however the two are saved.
fn is_within(part: &Path, whole: &Path, opener: &Opener) -> Result<bool, ReadError> {
    let part = Cursor::open(part, opener, Extent::default().into())?;
    let first = part.start.tree.size();
    let whole = Cursor::open(whole, opener, Extent::FromLeaf(first).into())?;
    if whole.start.tree.size() > first {
        return Ok(false);
    }
    let (end, hash) = hash_lines(part, first..u64::MAX, opener)?;
    Ok(hash_lines(whole, first..end, opener)? == (end, hash))
}

/// A hash of a log's lines with these indexes, and the index after the last of them that it has.
fn hash_lines(log: Cursor, indexes: Range<u64>, opener: &Opener) -> Result<(u64, Vec<u8>), ReadError> {
    let (mut next, mut hash) = (log.start.tree.size(), Sha256::new());
    log.search(opener, |line| {
        if indexes.contains(&next) {
            [line.text, b"\n"].into_iter().for_each(|bytes| hash.update(bytes));
        }
        next += 1;
        next >= indexes.end
    })?;
    Ok((next.min(indexes.end), hash.finalize().to_vec()))
}
