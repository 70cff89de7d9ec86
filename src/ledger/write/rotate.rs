//! Closes a ledger's active file as a numbered segment, and begins the next.
//!
//! The file is read without its lock, so writers wait only while its last rows are read and the names change:
//!
//! 1. The next file is written under a temporary name.
//! 2. The active file, and its checkpoint, get a second name: the segment's.
//! 3. The next file is renamed over the active one's first name.
//!
//! So there is an active file at every moment. The rename is the rotation; after a kill before it, the next writer
//! takes the first two steps back.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::locked::{Blocked, LockedLedger};
use super::writer::LedgerWriter;
use crate::diagnostics::{CommandError, ErrorKind};
use crate::format::segment::Opening;
use crate::format::{ChainValue, Counts, Renderer, Rows};
use crate::json::strip_bom;
use crate::ledger::fleet::FleetFolder;
use crate::ledger::read::{Break, ChainWalk, Contents};
use crate::ledger::{Location, names, segments};
use crate::os::{clock, files};

const BLOCK_SIZE: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum RotateError {
    #[error("another process is rotating or pruning it; try again")]
    Busy,
    #[error("it is a collector's roster, which stays one file")]
    Roster,
    #[error("another program replaced it meanwhile; try again")]
    Replaced,
    #[error("it does not follow {}, which stands beside it; run verify for details", .0.display())]
    DoesNotFollow(PathBuf),
    #[error(
        "it cannot get a second name ({0}); keep it on a file system with hard links, in a folder that you may write"
    )]
    NoLink(io::Error),
    #[error(transparent)]
    Blocked(#[from] Blocked),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl CommandError for RotateError {
    fn kind(&self) -> ErrorKind {
        if matches!(self, Self::DoesNotFollow(_)) { ErrorKind::Finding } else { ErrorKind::CouldNotLook }
    }
}

/// The right to rotate or prune a ledger.
pub struct RotationLock(File);

impl RotationLock {
    pub fn take(location: &Location, timeout: Duration) -> Result<Self, RotateError> {
        files::take_lock(&names::rotation_lock(&location.path), timeout)?.map(Self).ok_or(RotateError::Busy)
    }
}

impl Drop for RotationLock {
    fn drop(&mut self) {
        files::unlock(&self.0);
    }
}

pub struct Rotated {
    pub path: PathBuf,
    pub contents: Contents,
    /// The first break in the segment's chain. A broken file is closed like any other, and stays as broken.
    pub first_break: Option<Break>,
}

/// How far a rotation had read when it ran out of time.
#[derive(Serialize, Deserialize)]
struct Bookmark {
    offset: u64,
    /// The bytes just before that, in hex. They hold a chain value, and so tell this file from any other.
    last_bytes: String,
    contents: Contents,
}

/// A rotation that is under way.
pub struct Rotation {
    location: Location,
    file: File,
    /// The end of the last whole line that has been read.
    offset: u64,
    contents: Contents,
    walk: ChainWalk,
    /// Close even a file that has only its opening row, if that is of an earlier second. The next opening row then shows
    /// that the log was idle until now.
    pub closes_idle_file: bool,
    _lock: RotationLock,
}

impl Rotation {
    /// `timeout` is how long to wait for another rotation.
    pub fn begin(location: &Location, timeout: Duration) -> Result<Self, RotateError> {
        // Probing a ledger makes it.
        location.path.metadata()?;
        location.probe()?;
        if FleetFolder::is_roster(&location.path) {
            return Err(RotateError::Roster);
        }
        let lock = RotationLock::take(location, timeout)?;
        Ok(Self {
            location: location.clone(),
            file: files::open_to_sync(&location.path)?,
            offset: 0,
            contents: Contents::default(),
            walk: ChainWalk::new(false),
            closes_idle_file: false,
            _lock: lock,
        })
    }

    /// Goes on from where an earlier rotation of the same file left off, if one did. Breaks before that go unnoticed.
    pub fn resume(&mut self) {
        let text = std::fs::read(names::rotation_bookmark(&self.location.path)).unwrap_or_default();
        if let Ok(Bookmark { offset, last_bytes, contents }) = serde_json::from_slice(&text)
            && files::bytes_before(&self.file, offset).is_ok_and(|found| found == last_bytes)
        {
            self.offset = offset;
            self.contents = contents;
        }
    }

    /// Leaves a bookmark for [`Rotation::resume`]. It only saves time, so it is not synced.
    pub fn save_progress(&self) -> io::Result<()> {
        let last_bytes = files::bytes_before(&self.file, self.offset)?;
        let bookmark = Bookmark { offset: self.offset, last_bytes, contents: self.contents.clone() };
        let path = names::rotation_bookmark(&self.location.path);
        let file = files::open_or_create(files::private().write(true).truncate(true), &path)?;
        files::write_counted(&file, &serde_json::to_vec(&bookmark)?, &mut 0)
    }

    /// Reads about one block of whole lines. Returns their size, or `None` if they reach the end of the file.
    pub fn read_block(&mut self) -> io::Result<Option<u64>> {
        self.file.seek(SeekFrom::Start(self.offset))?;
        let block = files::whole_lines(&mut BufReader::with_capacity(64 << 10, &self.file), BLOCK_SIZE)?;
        let has_more = block.len() >= BLOCK_SIZE;
        let lines = if self.offset == 0 { strip_bom(&block) } else { &block };
        self.walk.feed(lines, &mut |line| self.contents.visit(line));
        self.offset += block.len() as u64;
        Ok(has_more.then_some(block.len() as u64))
    }

    /// Reads the rest, and rotates. `None` if there is nothing to close. All is on disk on return.
    pub fn finish(mut self, timeout: Duration) -> Result<Option<Rotated>, RotateError> {
        // Synced now, there is little left to sync while writers wait.
        files::sync(&self.file)?;
        while self.read_block()?.is_some() {}
        let mut ledger = LockedLedger::lock_within(&self.location, timeout)?;
        let closed = self.close(&mut ledger);
        ledger.unlock();
        if closed.is_ok() {
            let _ = std::fs::remove_file(names::rotation_bookmark(&self.location.path));
        }
        let first_break = self.walk.verdict().first_breaks.into_iter().next();
        Ok(closed?.map(|path| Rotated { path, contents: self.contents, first_break }))
    }

    fn close(&mut self, ledger: &mut LockedLedger) -> Result<Option<PathBuf>, RotateError> {
        let path = self.location.path.clone();
        if !files::still_named(&self.file, &path) || ledger.len < self.offset {
            return Err(RotateError::Replaced);
        }
        // No writer comes after us to declare a torn line, or to end the last one.
        LedgerWriter::without_session(self.location.clone()).append_locked(ledger, &Rows::default()).1?;
        if ledger.tail.lacks_newline {
            ledger.write(b"\n")?;
        }
        while self.read_block()?.is_some() {}
        let now = clock::now();
        let has_been_idle = self.contents.period.is_some_and(|period| period.last < now);
        let is_due = self.contents.own_rows > 0 || (self.closes_idle_file && has_been_idle);
        let Some(opening) = self.contents.next_opening(ledger.tail.chain.clone(), now).filter(|_| is_due)
        else {
            return Ok(None);
        };
        if let Some(&later) = segments::list(&path).last().filter(|&&last| last >= self.contents.segment) {
            return Err(RotateError::DoesNotFollow(names::segment(&path, later)));
        }
        files::sync(&self.file)?;
        let segment = names::segment(&path, self.contents.segment);
        let switched = switch_files(&path, &segment, &line_of(&opening));
        if switched.is_err() {
            let _ = segments::undo_unfinished_rotation(&path, &self.file);
        }
        switched.map(|()| Some(segment))
    }
}

/// Closes the active file as `segment`, and begins the next with `first_lines`. The caller holds the ledger's lock.
pub fn switch_files(ledger: &Path, segment: &Path, first_lines: &[u8]) -> Result<(), RotateError> {
    let next = names::next_segment(ledger);
    let file = files::private().write(true).create_new(true).open(&next)?;
    files::copy_access(&file, &ledger.metadata()?)?;
    files::write_counted(&file, first_lines, &mut 0)?;
    files::sync_all(&file)?;
    drop(file);
    // A pin replaces the checkpoint by a rename, so the second name keeps this one.
    match files::link(&names::checkpoint(ledger), &names::checkpoint(segment)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists) => {}
        linked => linked.map_err(RotateError::NoLink)?,
    }
    files::link(ledger, segment).map_err(RotateError::NoLink)?;
    // A power cut must not keep the rename and lose the link.
    files::sync_name(segment);
    files::rename(&next, ledger)?;
    files::sync_name(ledger);
    Ok(())
}

fn line_of(opening: &Opening) -> Vec<u8> {
    let mut rows = Rows::default();
    opening.add_row(&mut rows);
    let mut line = Vec::new();
    let mut renderer = Renderer::without_session(rand::random);
    renderer.render(rows.get(0), &mut ChainValue::genesis(), &mut Counts::default(), &mut line);
    line
}
