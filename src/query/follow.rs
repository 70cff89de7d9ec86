//! Reads a ledger as it grows, and goes on with the new file when it is rotated.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use super::entry::Entry;
use crate::format::ChainValue;
use crate::json::strip_bom;
use crate::ledger::read::{Break, ChainVerdict, ChainWalk};
use crate::ledger::write::line_at;
use crate::os::files;

const BLOCK_SIZE: u64 = 256 << 10;

/// What one look at the file found.
pub enum Polled {
    NothingNew,
    /// The file was rotated or emptied. The next look reads the new one from its start.
    Replaced,
    NewLines,
    /// The new lines hold a break. This is the file's first, which may be an earlier one.
    NewBreak(Break),
}

pub struct Follower {
    path: Arc<Path>,
    file: Option<File>,
    walk: ChainWalk,
    /// The start of a line whose end has not been written yet.
    carry: Vec<u8>,
    /// The last bytes that were read. If they are no longer in their place, the file was emptied.
    recent: Vec<u8>,
    breaks: u64,
}

impl Follower {
    pub fn new(path: Arc<Path>) -> Self {
        Self {
            path,
            file: None,
            walk: ChainWalk::new(false),
            carry: Vec::new(),
            recent: Vec::new(),
            breaks: 0,
        }
    }

    /// Has it begin about `bytes` before the end, taking the chain value there on trust. Returns whether that skips anything.
    pub fn skip_to_last(&mut self, bytes: u64) -> io::Result<bool> {
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        let (offset, chain) = line_at(&file, file.metadata()?.len().saturating_sub(bytes))?;
        if chain != ChainValue::genesis() {
            self.walk = ChainWalk::after(&chain);
        }
        file.seek(SeekFrom::Start(offset))?;
        self.file = Some(file);
        Ok(offset > 0)
    }

    /// What has been found in the file that it is reading now.
    pub fn verdict(&self) -> ChainVerdict {
        self.walk.verdict()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads up to one block of what is new, and adds its rows to `entries`.
    pub fn poll(&mut self, entries: &mut Vec<Entry>) -> io::Result<Polled> {
        let mut file = match (&self.file, File::open(&self.path)) {
            (Some(file), _) => file,
            (None, Err(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(Polled::NothingNew),
            (None, opened) => self.file.insert(opened?),
        };
        // Asked before reading, so that a rotated file is read to its end before it is left.
        let is_current = files::still_named(file, &self.path);
        let offset = file.stream_position()?;
        let mut found = vec![0; self.recent.len()];
        let is_whole =
            files::read_at(file, offset - found.len() as u64, &mut found).is_ok() && found == self.recent;
        let read = if is_whole { file.take(BLOCK_SIZE).read_to_end(&mut self.carry)? } else { 0 };
        if read == 0 {
            if is_current && is_whole {
                return Ok(Polled::NothingNew);
            }
            *self = Self::new(self.path.clone());
            return Ok(Polled::Replaced);
        }
        self.recent = self.carry[self.carry.len() - read.min(64)..].into();
        let whole = memchr::memrchr(b'\n', &self.carry).map_or(0, |at| at + 1);
        let is_start = offset + read as u64 == self.carry.len() as u64;
        let lines = if is_start { strip_bom(&self.carry[..whole]) } else { &self.carry[..whole] };
        self.walk.feed(lines, &mut |line| entries.extend(Entry::of(line, &self.path)));
        self.carry.drain(..whole);
        let verdict = self.walk.verdict();
        let has_new_break = verdict.breaks > self.breaks;
        self.breaks = verdict.breaks;
        Ok(match verdict.first_breaks.into_iter().next() {
            Some(first) if has_new_break => Polled::NewBreak(first),
            _ => Polled::NewLines,
        })
    }
}
