//! Opens ledgers for reading. The cost of each does not grow with the number of the others.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::listing::Listing;
use super::source::{ReadError, Source};
use crate::ledger::{Anchor, Location};
use crate::os::files::{self, FileId};

#[derive(Default)]
pub struct Opener {
    pub listing: Listing,
    /// Grows as the files are read, for showing progress.
    pub bytes_read: Arc<AtomicU64>,
    /// Each file is open only during a read, for a reader that goes through more files at once than it could keep open.
    pub closes_between_reads: bool,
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
            .then(|| Opener::default().part_of(path, file, &metadata, anchor.offset, None).ok())?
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
        Self { listing: Listing::of(paths), bytes_read, closes_between_reads: false }
    }

    /// Opens a file, or standard input for `-`. A live ledger is read only up to the length that it had at a
    /// moment when no writer held its lock, so a row that is being written is not taken for a torn one.
    pub fn open(&self, path: &Path, hash: Option<FileHash>) -> Result<Source, ReadError> {
        if path == Path::new("-") { self.source(io::stdin(), hash) } else { self.open_file(path, hash) }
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
            return self.source(file, hash);
        }
        let open_sessions = self.listing.open_sessions(&location.path, Some(metadata.len()));
        drop(lock);
        let mut source = self.part_of(path, file, &metadata, 0, hash)?;
        source.open_sessions = open_sessions;
        Ok(source)
    }

    /// Opens a closed segment, which has no lock and no sessions of its own.
    pub(super) fn open_closed(&self, path: &Path, hash: Option<FileHash>) -> Result<Source, ReadError> {
        let file = files::private().read(true).open(path)?;
        let metadata = file.metadata()?;
        self.part_of(path, file, &metadata, 0, hash)
    }

    /// A file from `offset` up to the length in `metadata`.
    fn part_of(
        &self,
        path: &Path,
        mut file: File,
        metadata: &Metadata,
        offset: u64,
        hash: Option<FileHash>,
    ) -> Result<Source, ReadError> {
        let len = metadata.len().saturating_sub(offset);
        let mut source = match FileId::of(metadata).filter(|_| self.closes_between_reads) {
            Some(id) => self.source(Reopened { path: path.into(), id, offset }.take(len), hash)?,
            None => {
                file.seek(SeekFrom::Start(offset))?;
                self.source(file.take(len), hash)?
            }
        };
        source.len = Some(len);
        Ok(source)
    }

    fn source(
        &self,
        reader: impl Read + Send + 'static,
        hash: Option<FileHash>,
    ) -> Result<Source, ReadError> {
        Source::from_reader(Counted { reader, count: self.bytes_read.clone(), hash })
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

/// A file that is opened anew for each read.
struct Reopened {
    path: PathBuf,
    id: FileId,
    offset: u64,
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = File::open(&self.path)?;
        if FileId::of(&file.metadata()?) != Some(self.id) {
            return Err(io::Error::other("it was replaced meanwhile; run this again"));
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let read = file.read(buffer)?;
        self.offset += read as u64;
        Ok(read)
    }
}
