//! An in-flight file whose lock this process holds.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::lines::{Header, LineWriter};
use crate::ledger::names;
use crate::os::files;

/// A file is compacted once it is this much longer than twice the lines that still matter.
const SLACK: u64 = 64 << 10;

pub struct InflightFile {
    pub file: File,
    pub path: PathBuf,
    /// The length of the whole lines in the file.
    len: u64,
    /// Part of a failed or interrupted write, may follow `len`. It must be cut off before the next write.
    may_have_junk: bool,
    /// The length at which the file is worth compacting.
    compact_at: u64,
}

impl InflightFile {
    /// Locks the file at `path`, making it if `create`. `None` if it is absent, or stays locked.
    pub fn take(path: &Path, create: bool, timeout: Duration) -> io::Result<Option<Self>> {
        loop {
            let opened = match create {
                true => Some(files::open_lock(path)?),
                false => files::if_found(files::private().read(true).write(true).open(path))?,
            };
            let Some(file) = opened else { return Ok(None) };
            if !files::lock_within(timeout, || file.try_lock())? {
                return Ok(None);
            }
            // The last holder may have removed or compacted the file between our open and our lock.
            if files::still_named(&file, path) {
                let path = path.into();
                return Ok(Some(Self { file, path, len: 0, may_have_junk: false, compact_at: SLACK }));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn is_deleted(&self) -> bool {
        !self.path.exists()
    }

    /// Goes on after the first `len` bytes, of which about `live` still matter.
    pub fn continue_at(&mut self, len: u64, live: u64) {
        self.len = len;
        self.may_have_junk = true;
        self.compact_at = 2 * live + SLACK;
    }

    /// Appends lines, after the header if they are the first. After an error, none of them count.
    pub fn append(&mut self, header: &Header, write: impl FnOnce(&mut LineWriter)) -> io::Result<()> {
        self.cut_back()?;
        self.may_have_junk = true;
        let mut lines = LineWriter::new(&self.file);
        if self.len == 0 {
            lines.header(header);
        }
        write(&mut lines);
        // On a full disk, the space of half a batch is better given back at once.
        self.len += lines.finish().inspect_err(|_| drop(self.file.set_len(self.len)))?;
        self.may_have_junk = false;
        Ok(())
    }

    /// Cuts off whatever follows the lines that count.
    fn cut_back(&mut self) -> io::Result<()> {
        if self.may_have_junk {
            self.file.set_len(self.len)?;
            self.file.seek(SeekFrom::Start(self.len))?;
            self.may_have_junk = false;
        }
        Ok(())
    }

    pub fn is_bloated(&self) -> bool {
        self.len >= self.compact_at
    }

    /// Replaces the file atomically by one that holds only the given lines. After an error the old one stands.
    pub fn compact(&mut self, header: &Header, write: impl FnOnce(&mut LineWriter)) -> io::Result<()> {
        self.cut_back()?;
        // If this fails, it is not tried again before the file has doubled.
        self.compact_at = 2 * self.len;
        let temporary = names::temporary(&self.path);
        let replace = || {
            let file =
                files::open_or_create(files::private().read(true).write(true).truncate(true), &temporary)?;
            file.try_lock()?;
            let mut lines = LineWriter::new(&file);
            lines.header(header);
            write(&mut lines);
            let len = lines.finish()?;
            if header.fail_closed {
                files::sync(&file)?;
            }
            fs::rename(&temporary, &self.path)?;
            io::Result::Ok((file, len))
        };
        (self.file, self.len) = replace().inspect_err(|_| drop(fs::remove_file(&temporary)))?;
        self.compact_at = 2 * self.len + SLACK;
        if header.fail_closed {
            files::sync_name(&self.path);
        }
        Ok(())
    }

    /// Deletes the file. If that fails, the next recovery finds the session ended and tries again.
    pub fn remove(self) {
        let _ = fs::remove_file(names::temporary(&self.path));
        let _ = fs::remove_file(&self.path);
    }
}
