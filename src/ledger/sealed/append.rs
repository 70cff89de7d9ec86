//! Appends a session's payloads to its side file.
//!
//! The file is opened again each time, under the folder's append lock, because `erase` may have replaced it.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::end_of_frames;
use super::frame::{self, Listed, MOST_PAYLOADS};
use super::keys::Recipients;
use crate::format::sealed::{Records, Tag};
use crate::ledger::names;
use crate::os::files;

/// Records share a frame up to this many bytes, so that reading a small one never means decrypting a large one.
const SHARED_BYTES: usize = 256 << 10;
/// `erase` holds the lock only while it copies the latest frames and renames a file.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

pub struct SideFileWriter {
    pub path: PathBuf,
    /// The frames of the next `write`.
    frames: Vec<u8>,
    /// The lock stayed taken the last time. Waiting for it at each commit would stall the traffic.
    was_locked_out: bool,
    has_written: bool,
}

impl SideFileWriter {
    pub fn new(ledger: &Path, session_id: &str) -> Self {
        let path = names::side_file(&names::sealed_folder(ledger), session_id);
        Self { path, frames: Vec::new(), was_locked_out: false, has_written: false }
    }

    /// Appends all of `records` or none, and returns the file's new length. `last_len` is what the session's last
    /// append returned.
    pub fn append(&mut self, records: &Records, recipients: &Recipients, last_len: u64) -> io::Result<u64> {
        self.encrypt(records, recipients)?;
        self.write_frames(last_len)
    }

    /// As [`SideFileWriter::append`], for whole frames that were sealed elsewhere.
    pub fn append_frames(&mut self, frames: Vec<u8>, last_len: u64) -> io::Result<u64> {
        self.frames = frames;
        self.write_frames(last_len)
    }

    fn write_frames(&mut self, last_len: u64) -> io::Result<u64> {
        let _lock = self.lock()?;
        let mut file = files::open_or_create(files::private().read(true).write(true), &self.path)?;
        let mut len = file.metadata()?.len();
        if len != last_len {
            // `erase` has rewritten the file, or a hook was killed and may have left half a frame.
            len = end_of_frames(&file, 0, len)?;
            file.set_len(len)?;
        }
        let start = file.seek(SeekFrom::Start(len))?;
        // On a full disk, the space of half a frame is better left to the rows.
        files::write_counted(&file, &self.frames, &mut len).inspect_err(|_| drop(file.set_len(start)))?;
        self.has_written = true;
        Ok(len)
    }

    /// Fsyncs what this process has appended.
    pub fn sync(&self) -> io::Result<()> {
        if !self.has_written {
            return Ok(());
        }
        // Deleting a side file is a way to be rid of its payloads.
        files::if_found(files::sync_file(&self.path)).map(drop)
    }

    fn encrypt(&mut self, records: &Records, recipients: &Recipients) -> io::Result<()> {
        self.frames.clear();
        self.frames.shrink_to(8 << 20);
        let mut text = records.text();
        let mut rest = records.lengths();
        while !rest.is_empty() {
            let (shared, later) = rest.split_at(count_for_one_frame(rest));
            let index: Vec<_> = shared.iter().map(|&(tag, _)| Listed { tag, is_erased: false }).collect();
            let (shared_text, later_text) = text.split_at(shared.iter().map(|(_, len)| len).sum());
            frame::write(&index, shared_text, recipients, &mut self.frames)?;
            text = later_text;
            rest = later;
        }
        Ok(())
    }

    fn lock(&mut self) -> io::Result<File> {
        let lock = files::open_lock(&names::append_lock(files::folder(&self.path)))?;
        let timeout = if self.was_locked_out { Duration::ZERO } else { LOCK_TIMEOUT };
        self.was_locked_out = !files::lock_within(timeout, || lock.try_lock_shared())?;
        if self.was_locked_out {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "another process holds its lock"));
        }
        Ok(lock)
    }
}

/// How many of the first records go into one frame. That is at least one.
fn count_for_one_frame(lengths: &[(Tag, usize)]) -> usize {
    let mut bytes = 0;
    let fits = |(_, len): &&(Tag, usize)| {
        bytes += len;
        bytes <= SHARED_BYTES
    };
    lengths.iter().take(MOST_PAYLOADS).take_while(fits).count().max(1)
}
