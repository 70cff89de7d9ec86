//! Reads a ledger as it grows, and goes on with the new file when it is rotated or replaced.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use super::entry::Entry;
use crate::format::ChainValue;
use crate::json::strip_bom;
use crate::ledger::read::log::{Cursor, Extent, Numbers, OpenFile, SegmentFault};
use crate::ledger::read::{Break, ChainVerdict, ChainWalk, Opener, ReadError};
use crate::ledger::write::line_at;
use crate::ledger::{Location, names, segments};
use crate::os::files;

const BLOCK_SIZE: u64 = 256 << 10;

/// What one look at the file found.
pub enum Polled {
    NothingNew,
    /// Another program renamed or emptied the file. The next look reads the new one from its start.
    Replaced,
    NewLines,
    /// The new lines hold a break. This is the log's first, which may be an earlier one.
    NewBreak(Break),
    NewFault(SegmentFault),
    /// These segments were pruned before they had been read.
    Pruned(Numbers),
}

impl Polled {
    /// Whether it found lines, so that another look may find more at once.
    pub fn has_lines(&self) -> bool {
        !matches!(self, Self::NothingNew | Self::Replaced)
    }
}

pub struct Follower {
    path: Arc<Path>,
    /// What to read of the closed segments, when the active file is next opened.
    extent: Extent,
    backlog: Option<Backlog>,
    tail: Option<Tail>,
    /// Of the files that have been read to their end.
    finished: ChainVerdict,
    breaks_told: u64,
}

/// The closed segments that come before the file that is followed.
struct Backlog {
    log: Cursor,
    file: Option<OpenFile>,
}

/// The file that is followed.
struct Tail {
    file: File,
    walk: ChainWalk,
    /// The start of a line whose end has not been written yet.
    carry: Vec<u8>,
    /// The last bytes that were read. If they are no longer in their place, the file was emptied.
    recent: Vec<u8>,
    segment: u64,
}

/// What a read of the followed file gave.
enum Growth {
    Some,
    None,
    Emptied,
}

impl Follower {
    pub fn new(path: Arc<Path>, extent: Extent) -> Self {
        Self { path, extent, backlog: None, tail: None, finished: ChainVerdict::default(), breaks_told: 0 }
    }

    /// Has it begin about `bytes` before the end, taking the chain value there on trust. Returns whether that skips anything.
    pub fn skip_to_last(&mut self, mut bytes: u64) -> io::Result<bool> {
        let Some(mut tail) = Tail::open(&self.path)? else { return Ok(false) };
        // Just after a rotation, the latest rows are in the segment before.
        let active_len = tail.file.metadata()?.len();
        if active_len < bytes
            && tail.segment > 1
            && let Some(previous) =
                Tail::open(&names::segment(&Location::real_path(&self.path), tail.segment - 1))?
        {
            bytes -= active_len;
            tail = previous;
        }
        let (offset, chain) = line_at(&tail.file, tail.file.metadata()?.len().saturating_sub(bytes))?;
        if chain != ChainValue::genesis() {
            tail.walk = ChainWalk::after(&chain);
        }
        tail.file.seek(SeekFrom::Start(offset))?;
        let has_skipped = offset > 0 || tail.segment > 1;
        self.tail = Some(tail);
        Ok(has_skipped)
    }

    /// What has been found since it began, or since the file was last replaced.
    pub fn verdict(&self) -> ChainVerdict {
        let mut verdict = self.finished.clone();
        let closed = self.backlog.iter().flat_map(|backlog| &backlog.file).map(|file| &file.walk);
        for walk in closed.chain(self.tail.iter().map(|tail| &tail.walk)) {
            verdict.append(walk.verdict());
        }
        verdict
    }

    /// The number of the segment that is being followed.
    pub fn segment(&self) -> u64 {
        self.tail.as_ref().map_or(1, |tail| tail.segment)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads up to one block of what is new, and adds its rows to `entries`.
    pub fn poll(&mut self, entries: &mut Vec<Entry>) -> Result<Polled, ReadError> {
        if self.tail.is_none() {
            self.tail = Tail::open(&self.path)?;
            if self.tail.is_some() && self.extent != Extent::OneFile {
                let log = Cursor::open(&self.path, &Opener::default(), self.extent.into())?;
                let expired = log.report.expired.as_ref().map(|expired| *expired.numbers.0.end());
                self.backlog = Some(Backlog { log, file: None });
                if let (Extent::FromSegment(first), Some(last)) = (self.extent, expired)
                    && first <= last
                {
                    return Ok(Polled::Pruned(Numbers(first..=last)));
                }
            }
        }
        let Some(tail) = &mut self.tail else { return Ok(Polled::NothingNew) };
        if let Some(Backlog { log, file }) = &mut self.backlog {
            if !log.report.faults.is_empty() {
                return Ok(Polled::NewFault(log.report.faults.remove(0)));
            }
            if let Some(mut open) = file.take() {
                if open.feed_block(&mut Vec::new(), BLOCK_SIZE as usize, |line| {
                    entries.extend(Entry::of(line, &self.path))
                })? {
                    *file = Some(open);
                } else {
                    self.finished.append(open.walk.verdict());
                    log.end_file(open);
                }
            } else if let Some(next) = log.next_file_before(tail.segment, &Opener::default())? {
                *file = Some(next);
            } else {
                self.backlog = None;
            }
            return Ok(self.news());
        }
        // Asked before reading, so that a rotated file is read to its end before it is left.
        let is_current = files::still_named(&tail.file, &self.path);
        match tail.read(&self.path, entries)? {
            Growth::Some => Ok(self.news()),
            Growth::None if is_current => Ok(Polled::NothingNew),
            Growth::None if tail.was_rotated(&self.path) => {
                self.extent = Extent::FromSegment(tail.segment + 1);
                self.finished.append(tail.walk.verdict());
                self.tail = None;
                Ok(Polled::NewLines)
            }
            Growth::None | Growth::Emptied => {
                *self = Self::new(self.path.clone(), Extent::OneFile);
                Ok(Polled::Replaced)
            }
        }
    }

    fn news(&mut self) -> Polled {
        let verdict = self.verdict();
        let has_new_break = verdict.breaks > self.breaks_told;
        self.breaks_told = verdict.breaks;
        match verdict.first_breaks.into_iter().next() {
            Some(first) if has_new_break => Polled::NewBreak(first),
            _ => Polled::NewLines,
        }
    }
}

impl Tail {
    /// `None` if there is no such file.
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let segment = segments::number(&file);
        file.rewind()?;
        Ok(Some(Self { file, walk: ChainWalk::new(false), carry: Vec::new(), recent: Vec::new(), segment }))
    }

    fn read(&mut self, ledger: &Arc<Path>, entries: &mut Vec<Entry>) -> io::Result<Growth> {
        let offset = self.file.stream_position()?;
        let mut found = vec![0; self.recent.len()];
        if files::read_at(&self.file, offset - found.len() as u64, &mut found).is_err()
            || found != self.recent
        {
            return Ok(Growth::Emptied);
        }
        let read = (&self.file).take(BLOCK_SIZE).read_to_end(&mut self.carry)?;
        if read == 0 {
            return Ok(Growth::None);
        }
        self.recent = self.carry[self.carry.len() - read.min(64)..].into();
        let whole = memchr::memrchr(b'\n', &self.carry).map_or(0, |at| at + 1);
        let is_start = offset + read as u64 == self.carry.len() as u64;
        let lines = if is_start { strip_bom(&self.carry[..whole]) } else { &self.carry[..whole] };
        self.walk.feed(lines, &mut |line| entries.extend(Entry::of(line, ledger)));
        self.carry.drain(..whole);
        Ok(Growth::Some)
    }

    /// Whether the file that now has the active path is a later segment.
    fn was_rotated(&self, active: &Path) -> bool {
        File::open(active).is_ok_and(|active| segments::number(&active) > self.segment)
    }
}
