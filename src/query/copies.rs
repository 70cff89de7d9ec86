//! Finds the ledgers that only repeat what another holds, so that their rows count once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::format::chain::content;
use crate::format::segment::LogId;
use crate::ledger::read::{Listing, ReadError, Source};
use crate::ledger::{Location, names, segments};

/// Ledgers that begin alike and then differ are compared with no more than this many of each other.
const MOST_COMPARED: usize = 8;

/// The files of one ledger, by their numbers in its log.
struct Files<'a> {
    path: &'a PathBuf,
    by_number: BTreeMap<u64, PathBuf>,
}

/// For each copy among `ledgers`, the ledger that holds all its lines.
pub fn find(ledgers: &[PathBuf]) -> HashMap<PathBuf, PathBuf> {
    let mut copies = HashMap::new();
    if ledgers.len() < 2 {
        return copies;
    }
    let listing = Listing::of(ledgers);
    let mut by_log = HashMap::<LogId, Vec<Files>>::new();
    // A pipe cannot be read twice.
    for path in ledgers.iter().filter(|path| path.is_file()) {
        let Ok(Some(first)) = Source::open_closed(path).and_then(|mut source| source.first_line()) else {
            continue;
        };
        let real = Location::real_path(path);
        let closed = listing
            .segments(path)
            .into_iter()
            .filter_map(|number| Some((number, segments::find(&real, number)?)));
        let by_number = closed.chain([(first.segment(), path.clone())]).collect();
        by_log.entry(first.log).or_default().push(Files { path, by_number });
    }
    for mut alike in by_log.into_values().filter(|alike| alike.len() > 1) {
        // Of two that are equal, the one that was signed or written to is the ledger.
        alike.sort_by_cached_key(|files| {
            [names::checkpoint, names::lock].map(|name| !name(files.path).exists())
        });
        let mut originals: Vec<Files> = Vec::new();
        for files in alike {
            if let Some(original) =
                originals.iter().take(MOST_COMPARED).find(|original| files.is_within(original))
            {
                copies.insert(files.path.clone(), original.path.clone());
                continue;
            }
            let compared = ..originals.len().min(MOST_COMPARED);
            for shorter in originals.extract_if(compared, |original| original.is_within(&files)) {
                copies.insert(shorter.path.clone(), files.path.clone());
            }
            originals.push(files);
        }
    }
    copies
}

impl Files<'_> {
    fn is_within(&self, other: &Self) -> bool {
        let is_start_of_other = |(number, path): (&u64, &PathBuf)| {
            other.by_number.get(number).is_some_and(|whole| is_start_of(path, whole).unwrap_or(false))
        };
        self.by_number.iter().rev().all(is_start_of_other)
    }
}

/// Whether `whole` begins with all the lines of `part`, however each of the two is saved.
fn is_start_of(part: &Path, whole: &Path) -> Result<bool, ReadError> {
    let mut part = Lines::open(part)?;
    let mut whole = Lines::open(whole)?;
    while let Some(line) = part.next()? {
        if whole.next()? != Some(line) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The lines of a file that are not blank.
struct Lines {
    source: Source,
    buffer: Vec<u8>,
    /// The rest of the latest block, last line first.
    waiting: Vec<Vec<u8>>,
}

impl Lines {
    fn open(path: &Path) -> Result<Self, ReadError> {
        Ok(Self { source: Source::open_closed(path)?, buffer: Vec::new(), waiting: Vec::new() })
    }

    fn next(&mut self) -> Result<Option<Vec<u8>>, ReadError> {
        while self.waiting.is_empty() {
            let block = self.source.next_block(&mut self.buffer, 32 << 10)?;
            if block.is_empty() {
                break;
            }
            self.waiting.extend(block.rsplit(|&byte| byte == b'\n').filter_map(content).map(Vec::from));
        }
        Ok(self.waiting.pop())
    }
}
