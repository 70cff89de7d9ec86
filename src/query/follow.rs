//! Reads a ledger as it grows, and goes on with the new file when it is rotated.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;

use super::Entry;
use crate::json::strip_bom;
use crate::ledger::read::ChainWalk;
use crate::os::files;
use crate::terminal::warn;

const BLOCK_SIZE: u64 = 256 << 10;

pub struct Follower {
    path: PathBuf,
    file: Option<File>,
    walk: ChainWalk,
    /// The start of a line whose end has not been written yet.
    carry: Vec<u8>,
    /// The last bytes read, which are still in their place unless the file was emptied.
    recent: Vec<u8>,
    breaks: u64,
}

impl Follower {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            walk: ChainWalk::new(false),
            carry: Vec::new(),
            recent: Vec::new(),
            breaks: 0,
        }
    }

    /// Reads some of what is new. False if there was nothing.
    pub fn poll(&mut self, entries: &mut Vec<Entry>) -> io::Result<bool> {
        let mut file = match (&self.file, File::open(&self.path)) {
            (Some(file), _) => file,
            (None, Err(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            (None, opened) => self.file.insert(opened?),
        };
        let is_current = files::still_named(file, &self.path);
        let (offset, mut found) = (file.stream_position()?, vec![0; self.recent.len()]);
        let is_whole =
            files::read_at(file, offset - found.len() as u64, &mut found).is_ok() && found == self.recent;
        let read = if is_whole { file.take(BLOCK_SIZE).read_to_end(&mut self.carry)? } else { 0 };
        if read == 0 {
            if !(is_current && is_whole) {
                warn(format_args!("{} was replaced; following the new file", self.path.display()));
                *self = Self::new(std::mem::take(&mut self.path));
            }
            return Ok(false);
        }
        self.recent = self.carry[self.carry.len() - read.min(64)..].into();
        let whole = memchr::memrchr(b'\n', &self.carry).map_or(0, |at| at + 1);
        let is_start = offset + read as u64 == self.carry.len() as u64;
        let lines = if is_start { strip_bom(&self.carry[..whole]) } else { &self.carry[..whole] };
        self.walk.feed(lines, &mut |line| entries.extend(Entry::of(line)));
        self.carry.drain(..whole);
        let verdict = self.walk.verdict();
        if verdict.breaks > std::mem::replace(&mut self.breaks, verdict.breaks) {
            warn(format_args!("{} is BROKEN ({})", self.path.display(), verdict.first_breaks[0]));
        }
        Ok(true)
    }
}
