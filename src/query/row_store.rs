//! Reads rows again after they have been scanned, so that no reader holds the text of them all.
//!
//! A row of a plain file is read from that file. Any other is copied, into memory at first and then into a temporary file. A
//! checksum with a random key shows that a row is still the one whose chain value was checked.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::quality::RandomState;
use tempfile::SpooledTempFile;

use super::error::RecordError;
use crate::correlate::FactId;
use crate::format::OwnedRow;
use crate::json::Scanner;
use crate::ledger::read::search::files_newest_first;
use crate::ledger::read::{Line, LineId};

/// Copies past this many bytes go to a temporary file.
const COPIES_IN_MEMORY: usize = 64 << 20;
/// Rows that are no further apart than this many bytes are fetched in one read.
const NEAR: u64 = 8 << 10;

#[derive(Clone, Copy)]
struct Position {
    offset: u64,
    line: u32,
    checksum: u32,
}

/// Rows that were scanned one after another, and stand one after another in one file.
struct Run {
    first: FactId,
    ledger: Arc<Path>,
    segment: Option<u64>,
    is_copied: bool,
    /// The offset after its last row.
    end: u64,
}

pub struct RowStore {
    positions: Vec<Position>,
    runs: Vec<Run>,
    copies: Mutex<BufWriter<SpooledTempFile>>,
    copied_bytes: u64,
    hasher: RandomState,
}

impl RowStore {
    pub fn new() -> Self {
        Self {
            positions: Vec::new(),
            runs: Vec::new(),
            copies: Mutex::new(BufWriter::new(SpooledTempFile::new(COPIES_IN_MEMORY))),
            copied_bytes: 0,
            hasher: RandomState::default(),
        }
    }

    /// Takes the row that gets the next [`FactId`].
    pub fn add(&mut self, ledger: &Arc<Path>, line: Line) -> Result<(), RecordError> {
        let first = self.positions.len();
        self.positions.try_reserve(1).map_err(|_| RecordError::TooManyRows(first))?;
        let (offset, is_copied) = (line.offset.unwrap_or(self.copied_bytes), line.offset.is_none());
        if is_copied {
            let copies = self.copies.get_mut().unwrap_or_else(PoisonError::into_inner);
            copies
                .write_all(line.text)
                .and_then(|()| copies.write_all(b"\n"))
                .map_err(RecordError::TemporaryFile)?;
            self.copied_bytes += line.text.len() as u64 + 1;
        }
        let (segment, end) = (line.id.segment, offset + line.text.len() as u64);
        match self.runs.last_mut() {
            Some(run)
                if Arc::ptr_eq(&run.ledger, ledger)
                    && (run.segment, run.is_copied) == (segment, is_copied) =>
            {
                run.end = end
            }
            _ => self.runs.push(Run {
                first: first as FactId,
                ledger: ledger.clone(),
                segment,
                is_copied,
                end,
            }),
        }
        let number = line.id.number.try_into().unwrap_or(u32::MAX);
        self.positions.push(Position { offset, line: number, checksum: self.checksum(line.text) });
        Ok(())
    }

    fn checksum(&self, text: &[u8]) -> u32 {
        self.hasher.hash_one(text.trim_ascii_end()) as u32
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.positions[..])
    }

    fn run_index(&self, row: FactId) -> usize {
        self.runs.partition_point(|run| run.first <= row) - 1
    }

    pub fn ledger(&self, row: FactId) -> &Arc<Path> {
        &self.runs[self.run_index(row)].ledger
    }

    pub fn line(&self, row: FactId) -> LineId {
        LineId {
            segment: self.runs[self.run_index(row)].segment,
            number: self.positions[row as usize].line.into(),
        }
    }

    fn start(&self, row: FactId) -> u64 {
        self.positions[row as usize].offset
    }

    /// Where the next row begins, or the run ends.
    fn end(&self, run: usize, row: FactId) -> u64 {
        let next_run = self.runs.get(run + 1).map_or(self.positions.len() as FactId, |next| next.first);
        if row + 1 == next_run { self.runs[run].end } else { self.start(row + 1) }
    }

    /// About how long a row is.
    pub fn len(&self, row: FactId) -> u64 {
        self.end(self.run_index(row), row) - self.start(row)
    }

    /// Reads rows, which must be given in order and each once.
    pub fn read(&self, mut rows: &[FactId]) -> Result<Vec<OwnedRow>, RecordError> {
        let mut found = Vec::with_capacity(rows.len());
        while let Some(&first) = rows.first() {
            let index = self.run_index(first);
            let next_run = self.runs.get(index + 1).map_or(FactId::MAX, |next| next.first);
            let (own, rest) = rows.split_at(rows.partition_point(|&row| row < next_run));
            found.append(&mut self.read_run(index, own)?);
            rows = rest;
        }
        Ok(found)
    }

    fn read_run(&self, index: usize, rows: &[FactId]) -> Result<Vec<OwnedRow>, RecordError> {
        let Run { ledger, segment, is_copied, .. } = &self.runs[index];
        if *is_copied {
            let mut copies = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
            return copies
                .flush()
                .and_then(|()| self.read_from(copies.get_mut(), index, rows))
                .map_err(RecordError::TemporaryFile);
        }
        let path = LineId { segment: *segment, number: 0 }.file(ledger);
        let read = |path: &Path| self.read_from(&mut File::open(path).ok()?, index, rows).ok();
        // The active file may have been rotated since the scan.
        let rotated = || {
            files_newest_first(ledger).iter().filter(|_| segment.is_none()).find_map(|(_, path)| read(path))
        };
        read(&path).or_else(rotated).ok_or(RecordError::Changed(path))
    }

    fn read_from(
        &self,
        file: &mut (impl Read + Seek),
        run: usize,
        rows: &[FactId],
    ) -> io::Result<Vec<OwnedRow>> {
        let (mut found, mut buffer, mut scanner) =
            (Vec::with_capacity(rows.len()), Vec::new(), Scanner::default());
        for near in rows.chunk_by(|&row, &next| self.start(next) - self.end(run, row) <= NEAR) {
            let start = self.start(near[0]);
            buffer.resize((self.end(run, near[near.len() - 1]) - start) as usize, 0);
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut buffer)?;
            for &row in near {
                let text = &buffer[(self.start(row) - start) as usize..(self.end(run, row) - start) as usize];
                let text = text[..memchr::memchr(b'\n', text).unwrap_or(text.len())].trim_ascii_end();
                let is_same = self.checksum(text) == self.positions[row as usize].checksum;
                let parsed = OwnedRow::parse(text, &mut scanner).filter(|_| is_same);
                found.push(parsed.ok_or(io::ErrorKind::InvalidData)?);
            }
        }
        Ok(found)
    }
}
