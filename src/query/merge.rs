//! The entries of many ledgers as one timeline. Each ledger keeps its own order, and is open only while the
//! timeline is within its time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::entry::Entry;
use crate::format::time::UnixMs;
use crate::ledger::read::{ChainVerdict, ChainWalk, Opener, ReadError, Source};
use crate::ledger::write::preview;

/// Each ledger is read in blocks of an equal share of this many bytes, within these bounds.
const ALL_BLOCKS: usize = 8 << 20;
const SMALLEST_BLOCK: usize = 1 << 10;
const LARGEST_BLOCK: usize = 32 << 10;
/// With more ledgers than this, none is kept open. A process may have as few as 256 descriptors.
const MOST_KEPT_OPEN: usize = 32;

pub struct Merged {
    ledgers: Vec<Ledger>,
    /// The time of each ledger's next entry, and its index.
    next: BinaryHeap<Reverse<(UnixMs, usize)>>,
    reader: BlockReader,
}

/// What all the ledgers are read with.
struct BlockReader {
    opener: Opener,
    buffer: Vec<u8>,
    block_size: usize,
}

struct Ledger {
    path: Arc<Path>,
    /// `None` before the file is opened, and again after its end.
    reading: Option<Box<(Source, ChainWalk)>>,
    entries: VecDeque<Entry>,
    /// `None` until the file has been read to its end, or has failed.
    outcome: Option<Result<ChainVerdict, ReadError>>,
}

impl Ledger {
    fn new(path: &Path) -> Self {
        Self { path: path.into(), reading: None, entries: VecDeque::new(), outcome: None }
    }

    /// Reads on until there is an entry or the end, and returns that entry's time.
    fn peek(&mut self, reader: &mut BlockReader) -> Option<UnixMs> {
        while self.entries.is_empty() && self.outcome.is_none() {
            self.outcome = self.read_block(reader).transpose();
        }
        if self.outcome.is_some() {
            self.reading = None;
        }
        self.entries.front().map(|entry| entry.written)
    }

    /// Adds one block's rows to `entries`. At the end of the file it adds instead what is only in
    /// in-flight files, and returns the verdict.
    fn read_block(&mut self, reader: &mut BlockReader) -> Result<Option<ChainVerdict>, ReadError> {
        let (source, walk) = match &mut self.reading {
            Some(reading) => &mut **reading,
            closed => {
                &mut **closed.insert(Box::new((reader.opener.open(&self.path, None)?, ChainWalk::new(false))))
            }
        };
        let block = source.next_block(&mut reader.buffer, reader.block_size)?;
        if !block.is_empty() {
            walk.feed(block, &mut |line| self.entries.extend(Entry::of(line, &self.path)));
            return Ok(None);
        }
        for session in &source.open_sessions {
            let rows = preview(&self.path, session);
            ChainWalk::new(false)
                .feed(&rows, &mut |line| self.entries.extend(Entry::pending(line, &self.path)));
        }
        Ok(Some(walk.verdict()))
    }
}

impl Merged {
    pub fn new(paths: &[PathBuf], read: Arc<AtomicU64>) -> Self {
        let mut reader = BlockReader {
            opener: Opener {
                closes_between_reads: paths.len() > MOST_KEPT_OPEN,
                ..Opener::of(paths, Arc::default())
            },
            buffer: Vec::new(),
            block_size: (ALL_BLOCKS / paths.len().max(1)).clamp(SMALLEST_BLOCK, LARGEST_BLOCK),
        };
        // Each file is opened briefly to learn when it begins, and stays closed until then. A pipe can be read only
        // once, so it is opened for good at the start.
        let mut first_time = |path: &PathBuf| {
            let can_read_twice = paths.len() > 1 && path.is_file();
            can_read_twice.then(|| Ledger::new(path).peek(&mut reader)).flatten().unwrap_or(UnixMs::MIN)
        };
        let next = paths.iter().enumerate().map(|(index, path)| Reverse((first_time(path), index))).collect();
        reader.opener.bytes_read = read;
        Self { ledgers: paths.iter().map(|path| Ledger::new(path)).collect(), next, reader }
    }

    /// The verdict of each ledger that was read to its end. One that was read in part is included if it is broken.
    pub fn verdicts(self) -> Vec<(PathBuf, Result<ChainVerdict, ReadError>)> {
        let found = |ledger: Ledger| {
            let so_far =
                ledger.reading.map(|reading| reading.1.verdict()).filter(|verdict| verdict.breaks > 0);
            Some((ledger.path.to_path_buf(), ledger.outcome.or(so_far.map(Ok))?))
        };
        self.ledgers.into_iter().filter_map(found).collect()
    }
}

impl Iterator for Merged {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let Reverse((_, index)) = self.next.pop()?;
            let ledger = &mut self.ledgers[index];
            let entry = ledger.entries.pop_front();
            self.next.extend(ledger.peek(&mut self.reader).map(|time| Reverse((time, index))));
            if entry.is_some() {
                return entry;
            }
        }
    }
}
