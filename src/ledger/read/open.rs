//! Opens ledgers for reading. The cost of each does not grow with the number of the others.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::listing::Listing;
use super::source::{ReadError, Source};
use crate::ledger::{Anchor, Location};
use crate::os::files;

#[derive(Default)]
pub struct Opener {
    pub listing: Listing,
    /// Grows as the files are read, for showing progress.
    pub bytes_read: Arc<AtomicU64>,
}

/// The SHA-256 of the bytes that are read from a file, as `sha256sum` gives it, and their number.
#[derive(Clone, Default)]
pub struct FileHash(Arc<Mutex<(Sha256, u64)>>);

impl FileHash {
    fn update(&self, bytes: &[u8]) {
        let (hash, len) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        hash.update(bytes);
        *len += bytes.len() as u64;
    }

    pub fn finish(self) -> (String, u64) {
        let (hash, len) = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        (hex::encode(hash.finalize()), len)
    }
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        Opener::default().open(path, None)
    }

    /// Opens a file without regard to its writers.
    pub fn open_closed(path: &Path) -> Result<Self, ReadError> {
        Opener::default().open_closed(path, None)
    }

    /// Opens a file just after a row. `None` unless the row is in its place.
    pub fn after(path: &Path, anchor: &Anchor) -> Option<Self> {
        let lock = shared_lock(&Location::new(path));
        let file = File::open(path).ok()?;
        let metadata = file.metadata().ok()?;
        drop(lock);
        anchor
            .holds_in(&file)
            .then(|| Opener::default().part_of(file, anchor.offset..metadata.len(), None).ok())?
    }
}

/// Keeps writers and rotations off a ledger until the result is dropped.
fn shared_lock(location: &Location) -> Option<File> {
    let lock = files::private().read(true).open(location.locks.first()?).ok()?;
    // A process that holds the lock for this long is not in the middle of a write, so reading goes ahead.
    let _ = files::lock_within(Duration::from_millis(500), || lock.try_lock_shared());
    Some(lock)
}

impl Opener {
    pub fn of(paths: &[PathBuf], bytes_read: Arc<AtomicU64>) -> Self {
        Self { listing: Listing::of(paths), bytes_read }
    }

    /// Opens a file, or standard input for `-`. A live ledger is read only up to the length that it had at a
    /// moment when no writer held its lock, so a row that is being written is not taken for a torn one.
    pub fn open(&self, path: &Path, hash: Option<FileHash>) -> Result<Source, ReadError> {
        if path == Path::new("-") { self.source(None, io::stdin(), hash) } else { self.open_file(path, hash) }
    }

    fn open_file(&self, path: &Path, hash: Option<FileHash>) -> Result<Source, ReadError> {
        // The lock comes first, or a rotation could close the file between the two.
        let location = Location::new(path);
        let lock = shared_lock(&location);
        let file = File::open(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ReadError::Missing,
            _ => error.into(),
        })?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return self.source(None, file, hash);
        }
        let open_sessions = self.listing.open_sessions(&location.path, Some(metadata.len()));
        drop(lock);
        let mut source = self.part_of(file, 0..metadata.len(), hash)?;
        source.open_sessions = open_sessions;
        Ok(source)
    }

    /// Opens a closed segment, which has no lock and no sessions of its own.
    pub(super) fn open_closed(&self, path: &Path, hash: Option<FileHash>) -> Result<Source, ReadError> {
        let file = files::private().read(true).open(path)?;
        let metadata = file.metadata()?;
        self.part_of(file, 0..metadata.len(), hash)
    }

    pub(super) fn part_of(
        &self,
        mut file: File,
        part: Range<u64>,
        hash: Option<FileHash>,
    ) -> Result<Source, ReadError> {
        let len = part.end.saturating_sub(part.start);
        file.seek(SeekFrom::Start(part.start))?;
        let mut source = self.source(Some(part.start), file.take(len), hash)?;
        source.len = Some(len);
        Ok(source)
    }

    fn source(
        &self,
        offset: Option<u64>,
        reader: impl Read + Send + 'static,
        hash: Option<FileHash>,
    ) -> Result<Source, ReadError> {
        Source::starting_at(offset, Counted { reader, count: self.bytes_read.clone(), hash })
    }
}

struct Counted<R> {
    reader: R,
    count: Arc<AtomicU64>,
    hash: Option<FileHash>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        self.count.fetch_add(read as u64, Ordering::Relaxed);
        if let Some(hash) = &self.hash {
            hash.update(&buffer[..read]);
        }
        Ok(read)
    }
}
