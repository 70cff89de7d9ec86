//! Finds the ledgers that only repeat what another holds, so that their rows count once.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use crate::ledger::read::log::{Cursor, Extent, LogReport, OpenFile};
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
    let mut part = Lines::open(part, Extent::default(), opener)?;
    let first_index = part.log.start.tree.size();
    let mut whole = Lines::open(whole, Extent::FromLeaf(first_index), opener)?;
    let Some(earlier) = first_index.checked_sub(whole.log.start.tree.size()) else { return Ok(false) };
    for _ in 0..earlier {
        if whole.next()?.is_none() {
            return Ok(false);
        }
    }
    while let Some(line) = part.next()? {
        if whole.next()? != Some(line) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The lines of a log that are not blank, one at a time.
struct Lines<'a> {
    log: Cursor,
    opener: &'a Opener,
    file: Option<OpenFile>,
    buffer: Vec<u8>,
    waiting: VecDeque<Vec<u8>>,
}

impl<'a> Lines<'a> {
    fn open(path: &Path, extent: Extent, opener: &'a Opener) -> Result<Self, ReadError> {
        let mut log = Cursor::open(path, opener, extent.into())?;
        Ok(Self { file: log.next_file(opener)?, log, opener, buffer: Vec::new(), waiting: VecDeque::new() })
    }

    fn next(&mut self) -> Result<Option<Vec<u8>>, ReadError> {
        while self.waiting.is_empty()
            && let Some(file) = &mut self.file
        {
            if !file
                .feed_block(&mut self.buffer, 32 << 10, |line| self.waiting.push_back(line.text.into()))?
            {
                self.file = self.log.next_file(self.opener)?;
            }
        }
        Ok(self.waiting.pop_front())
    }
}
