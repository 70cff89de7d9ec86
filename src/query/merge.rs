//! The entries of many ledgers as one timeline. Each ledger keeps its own order, and is open only while the
//! timeline is within its time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::entry::Entry;
use crate::format::time::{Period, UnixMs};
use crate::ledger::Location;
use crate::ledger::read::log::{Cursor, Extent, LogReport, OpenFile, Reading};
use crate::ledger::read::{ChainVerdict, ChainWalk, Line, Opener, ReadError};
use crate::recorder::preview;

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
    reading: Reading,
    buffer: Vec<u8>,
    block_size: usize,
}

/// What reading one ledger has shown of it.
pub struct Checked {
    pub path: PathBuf,
    pub read: Result<ChainVerdict, ReadError>,
    pub log: LogReport,
}

struct Ledger {
    path: Arc<Path>,
    /// `None` before the log is opened, and again after its end.
    reading: Option<Box<(Cursor, Option<OpenFile>)>>,
    entries: VecDeque<Entry>,
    /// `None` until the log has been read to its end, or has failed.
    outcome: Option<Checked>,
}

impl Ledger {
    fn new(path: &Path) -> Self {
        Self { path: path.into(), reading: None, entries: VecDeque::new(), outcome: None }
    }

    /// Reads on until there is an entry or the end, and returns that entry's time.
    fn peek(&mut self, reader: &mut BlockReader) -> Option<UnixMs> {
        while self.entries.is_empty() && self.outcome.is_none() {
            if let Some(read) = self.read_block(reader).transpose() {
                let log = self.reading.take().map(|reading| reading.0.report).unwrap_or_default();
                self.outcome = Some(Checked { path: self.path.to_path_buf(), read, log });
            }
        }
        self.entries.front().map(|entry| entry.written)
    }

    /// Adds one block's rows to `entries`. At the end of the log it adds instead what is only in
    /// in-flight files, and returns the verdict.
    fn read_block(&mut self, reader: &mut BlockReader) -> Result<Option<ChainVerdict>, ReadError> {
        let (log, current) = match &mut self.reading {
            Some(reading) => &mut **reading,
            closed => {
                let log = Cursor::open(&self.path, &reader.opener, reader.reading)?;
                &mut **closed.insert(Box::new((log, None)))
            }
        };
        let Some(mut file) =
            current.take().map_or_else(|| log.next_file(&reader.opener), |file| Ok(Some(file)))?
        else {
            self.entries.extend(pending_entries(log, &self.path));
            return Ok(Some(log.chain.clone()));
        };
        let add = |line: Line| {
            if !log.report.pack.as_ref().is_some_and(|pack| pack.is_guard(line.id.number, line.row)) {
                self.entries.extend(Entry::of(line, &self.path));
            }
        };
        if file.feed_block(&mut reader.buffer, reader.block_size, add)? {
            *current = Some(file);
        } else {
            log.end_file(file);
        }
        Ok(None)
    }

    /// What was found of a log that was left before its end, if that is anything bad.
    fn into_damage(self) -> Option<Checked> {
        let (log, current) = *self.reading?;
        let in_current = current.map(|file| file.walk.verdict()).filter(|_| log.chain.breaks == 0);
        let chain = in_current.unwrap_or(log.chain);
        let is_damaged = chain.breaks > 0 || !log.report.faults.is_empty();
        is_damaged.then(|| Checked { path: self.path.to_path_buf(), read: Ok(chain), log: log.report })
    }
}

/// What is only in the in-flight files of a log.
pub(super) fn pending_entries(log: &Cursor, path: &Arc<Path>) -> Vec<Entry> {
    let mut entries = Vec::new();
    for session in &log.open_sessions {
        let rows = preview(&Location::real_path(path), session);
        ChainWalk::new(false).feed(&rows, &mut |line| entries.extend(Entry::pending(line, path)));
    }
    entries
}

impl Merged {
    pub fn new(paths: &[PathBuf], period: Period, read: Arc<AtomicU64>) -> Self {
        let mut reader = BlockReader {
            opener: Opener {
                closes_between_reads: paths.len() > MOST_KEPT_OPEN,
                ..Opener::of(paths, Arc::default())
            },
            reading: Extent::Period(period).into(),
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
    pub fn verdicts(self) -> Vec<Checked> {
        self.ledgers
            .into_iter()
            .filter_map(|mut ledger| ledger.outcome.take().or_else(|| ledger.into_damage()))
            .collect()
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
