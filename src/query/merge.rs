//! The entries of many ledgers as one timeline. Each ledger keeps its own order, and is open only while the
//! timeline is within its time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::entry::Entry;
use crate::format::time::UnixMs;
use crate::ledger::read::{ChainVerdict, ChainWalk, ReadError, Source};
use crate::ledger::write::preview;

const BLOCK_SIZE: usize = 32 << 10;

pub struct Merged {
    ledgers: Vec<Ledger>,
    /// The time of each ledger's next entry, and its index.
    next: BinaryHeap<Reverse<(UnixMs, usize)>>,
    /// Counts the bytes read, for a progress bar.
    read: Arc<AtomicU64>,
    buffer: Vec<u8>,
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
    fn peek(&mut self, read: &Arc<AtomicU64>, buffer: &mut Vec<u8>) -> Option<UnixMs> {
        while self.entries.is_empty() && self.outcome.is_none() {
            self.outcome = self.read_block(read, buffer).transpose();
        }
        if self.outcome.is_some() {
            self.reading = None;
        }
        self.entries.front().map(|entry| entry.written)
    }

    /// Adds one block's rows to `entries`. At the end of the file it adds instead what is only in
    /// in-flight files, and returns the verdict.
    fn read_block(
        &mut self,
        read: &Arc<AtomicU64>,
        buffer: &mut Vec<u8>,
    ) -> Result<Option<ChainVerdict>, ReadError> {
        let (source, walk) = match &mut self.reading {
            Some(reading) => &mut **reading,
            closed => &mut **closed
                .insert(Box::new((Source::counting(&self.path, read.clone())?, ChainWalk::new(false)))),
        };
        let block = source.next_block(buffer, BLOCK_SIZE)?;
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
        let mut buffer = Vec::new();
        // Each file is opened briefly to learn when it begins, and stays closed until then. A pipe can be read only
        // once, so it is opened for good at the start.
        let mut first_time = |path: &PathBuf| {
            let can_read_twice = paths.len() > 1 && path.is_file();
            can_read_twice
                .then(|| Ledger::new(path).peek(&Arc::default(), &mut buffer))
                .flatten()
                .unwrap_or(UnixMs::MIN)
        };
        let next = paths.iter().enumerate().map(|(index, path)| Reverse((first_time(path), index))).collect();
        Self { ledgers: paths.iter().map(|path| Ledger::new(path)).collect(), next, read, buffer }
    }

    /// The verdict of each ledger that was read to its end. One that was read in part is included if it is broken.
    pub fn verdicts(self) -> impl Iterator<Item = (PathBuf, Result<ChainVerdict, ReadError>)> {
        let found = |ledger: Ledger| {
            let so_far =
                ledger.reading.map(|reading| reading.1.verdict()).filter(|verdict| verdict.breaks > 0);
            Some((ledger.path.to_path_buf(), ledger.outcome.or(so_far.map(Ok))?))
        };
        self.ledgers.into_iter().filter_map(found)
    }
}

impl Iterator for Merged {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let Reverse((_, index)) = self.next.pop()?;
            let ledger = &mut self.ledgers[index];
            let entry = ledger.entries.pop_front();
            self.next.extend(ledger.peek(&self.read, &mut self.buffer).map(|time| Reverse((time, index))));
            if entry.is_some() {
                return entry;
            }
        }
    }
}
