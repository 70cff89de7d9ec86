//! A cursor that is polled again and again. It goes on with the new file when the log is rotated or replaced.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::cursor::Cursor;
use super::reading::{Extent, Reading};
use super::report::{Numbers, SegmentFault};
use crate::format::ChainValue;
use crate::ledger::read::parallel::walk_while;
use crate::ledger::read::{Break, ChainVerdict, ChainWalk, Line, Opener, ReadError};
use crate::ledger::tail::line_at;
use crate::ledger::{Location, names, pack, segments};
use crate::os::files;

/// What a poll has found, apart from lines.
pub enum Change {
    /// The file that was being followed is now the closed segment with this number. The next poll reads on after it.
    Rotated(u64),
    /// Another program renamed or emptied the file. The next poll reads the new one from its start.
    Replaced,
    /// The new lines hold a break. This is the log's first, which may be an earlier one.
    Break(Break),
    Fault(SegmentFault),
    /// These segments were pruned before they had been read.
    Pruned(Numbers),
}

pub struct GrowingCursor {
    path: PathBuf,
    /// What to read of the closed segments, when the active file is next opened. `None` once a pack has been read.
    reading: Option<Reading>,
    tail: Option<Tail>,
    /// The number of the segment whose lines name none: the one that is followed, or was until it was rotated.
    pub active_segment: u64,
    /// The verdict on the files that have been read to their end.
    finished: ChainVerdict,
}

/// The file that is followed.
struct Tail {
    file: File,
    segment: u64,
    walk: ChainWalk,
    /// The end of the last whole line that was read.
    offset: u64,
    /// The bytes before `offset`. If they are no longer in their place, the file was emptied.
    last_bytes: Vec<u8>,
}

impl GrowingCursor {
    pub fn new(path: &Path, reading: Reading) -> Self {
        Self {
            path: path.into(),
            reading: Some(reading),
            tail: None,
            active_segment: 1,
            finished: ChainVerdict::default(),
        }
    }

    /// Has it begin about `bytes` before the end, taking the chain value there on trust. Returns whether that skips anything.
    pub fn skip_to_last(&mut self, mut bytes: u64) -> io::Result<bool> {
        let Some(mut tail) = Tail::open(&self.path)?.filter(|_| !pack::is_rows(&self.path)) else {
            return Ok(false);
        };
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
        let has_skipped = offset > 0 || tail.segment > 1;
        self.tail = Some(Tail { offset, ..tail });
        Ok(has_skipped)
    }

    /// What has been found in all the lines so far.
    pub fn verdict(&self) -> ChainVerdict {
        let mut verdict = self.finished.clone();
        self.tail.iter().for_each(|tail| verdict.append(tail.walk.verdict()));
        verdict
    }

    /// Shows `visit` each whole line that is new, other than the outer rows of a pack.
    pub fn poll(&mut self, mut visit: impl FnMut(Line) + Send) -> Result<Vec<Change>, ReadError> {
        let breaks_before = self.verdict().breaks;
        let mut changes = Vec::new();
        if let (None, Some(reading)) = (&self.tail, self.reading) {
            changes = self.open(reading, &mut visit)?;
        }
        if let Some(tail) = &mut self.tail {
            self.active_segment = tail.segment;
            // Asked before reading, so that a rotated file is read to its end before it is left.
            let is_current = files::still_named(&tail.file, &self.path);
            let was_emptied = tail.was_emptied();
            // A file that has lost its name may have been pruned or moved away, so nobody can count on reading a line from it again.
            let visit = |line: Line| visit(Line { offset: line.offset.filter(|_| is_current), ..line });
            let has_grown = !was_emptied && tail.read(visit)?;
            if was_emptied || !(has_grown || is_current) {
                let active = File::open(&self.path).map_or(0, |active| segments::number(&active));
                let (change, extent) = if active > tail.segment && !was_emptied {
                    (Change::Rotated(tail.segment), Extent::FromSegment(tail.segment + 1))
                } else {
                    (Change::Replaced, Extent::OneFile)
                };
                changes.push(change);
                self.finished.append(tail.walk.verdict());
                (self.tail, self.reading) = (None, Some(extent.into()));
            }
        }
        let verdict = self.verdict();
        let first_break = verdict.first_breaks.into_iter().next().filter(|_| verdict.breaks > breaks_before);
        changes.extend(first_break.map(Change::Break));
        Ok(changes)
    }

    /// Opens the active file, if there is one, and reads what comes before it. A pack does not grow, and is read whole.
    fn open(
        &mut self,
        reading: Reading,
        mut visit: impl FnMut(Line) + Send,
    ) -> Result<Vec<Change>, ReadError> {
        let Some(tail) = Tail::open(&self.path)? else { return Ok(Vec::new()) };
        let opener = Opener::default();
        let mut cursor = Cursor::open(&self.path, &opener, reading)?;
        if pack::is_rows(&self.path) {
            self.reading = None;
        } else {
            cursor.stop_before(tail.segment);
            self.tail = Some(tail);
        }
        let manifest = cursor.report.pack.clone();
        cursor.visit(&opener, |line| {
            if !manifest.as_ref().is_some_and(|pack| pack.is_guard(line.id.number, line.row)) {
                visit(line);
            }
        })?;
        self.finished.append(cursor.chain);
        let pruned = match (reading.extent, cursor.report.expired) {
            (Extent::FromSegment(first), Some(expired)) => Some(first..=*expired.numbers.0.end()),
            _ => None,
        };
        let pruned = pruned.filter(|numbers| !numbers.is_empty()).map(Numbers).map(Change::Pruned);
        Ok(pruned.into_iter().chain(cursor.report.faults.into_iter().map(Change::Fault)).collect())
    }
}

impl Tail {
    /// `None` if there is no such file.
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let segment = segments::number(&file);
        Ok(Some(Self { file, segment, walk: ChainWalk::new(false), offset: 0, last_bytes: Vec::new() }))
    }

    fn was_emptied(&self) -> bool {
        let mut found = vec![0; self.last_bytes.len()];
        files::read_at(&self.file, self.offset - found.len() as u64, &mut found).is_err()
            || found != self.last_bytes
    }

    /// Returns whether there was a new line. One whose end has not been written yet is left for later.
    fn read(&mut self, mut visit: impl FnMut(Line) + Send) -> Result<bool, ReadError> {
        let len = self.file.metadata()?.len();
        let end = if len > self.offset { line_at(&self.file, len)?.0 } else { 0 };
        if end <= self.offset {
            return Ok(false);
        }
        self.last_bytes = vec![0; end.min(64) as usize];
        files::read_at(&self.file, end - self.last_bytes.len() as u64, &mut self.last_bytes)?;
        let mut source = Opener::default().part_of(self.file.try_clone()?, self.offset..end, None)?;
        self.offset = end;
        walk_while(&mut source, &mut self.walk, &mut |line| {
            visit(line);
            true
        })
    }
}
