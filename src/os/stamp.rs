//! What `lstat` says of a file, and how to read a file that someone else can replace at any moment.

use std::borrow::Cow;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    File,
    Link,
    Folder,
    /// A FIFO, a socket or a device.
    Special,
}

/// A file whose stamp is the same has not been written to, except within one tick of its file system's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub shape: Shape,
    pub size: u64,
    pub permissions: u32,
    inode: u64,
    modified_ns: i64,
    /// When the file or its metadata last changed. On Unix no program can set this time back.
    pub changed_ns: i64,
}

impl Stamp {
    /// Stands for a folder whose own metadata was not read.
    pub const FOLDER: Self =
        Self { shape: Shape::Folder, size: 0, permissions: 0, inode: 0, modified_ns: 0, changed_ns: 0 };

    pub fn of(metadata: &Metadata) -> Self {
        let shape = match metadata.file_type() {
            kind if kind.is_symlink() => Shape::Link,
            kind if kind.is_dir() => Shape::Folder,
            kind if kind.is_file() => Shape::File,
            _ => Shape::Special,
        };
        let stamp = Self::with_shape(shape, metadata);
        // Traffic through a FIFO moves its times, and changes nothing on disk.
        if shape == Shape::Special { Self { modified_ns: 0, changed_ns: 0, ..stamp } } else { stamp }
    }

    #[cfg(unix)]
    fn with_shape(shape: Shape, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let nanoseconds = |seconds: i64, part| seconds.wrapping_mul(1_000_000_000).wrapping_add(part);
        Self {
            shape,
            size: metadata.len(),
            permissions: metadata.mode(),
            inode: metadata.ino(),
            modified_ns: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed_ns: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// The standard library gives neither an inode nor a change time here. The time of creation tells a replaced file.
    #[cfg(windows)]
    fn with_shape(shape: Shape, metadata: &Metadata) -> Self {
        use std::os::windows::fs::MetadataExt;
        const TICKS_BEFORE_1970: u64 = 116_444_736_000_000_000;
        let modified_ns = metadata.last_write_time().wrapping_sub(TICKS_BEFORE_1970).wrapping_mul(100) as i64;
        let (permissions, inode) = (metadata.permissions().readonly().into(), metadata.creation_time());
        Self { shape, size: metadata.len(), permissions, inode, modified_ns, changed_ns: modified_ns }
    }

    /// The stamp of whatever has this name, which is a link's own. `None` if nothing has it.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        match path.symlink_metadata() {
            Err(error) if files::is_absent(&error) => Ok(None),
            metadata => Ok(Some(Self::of(&metadata?))),
        }
    }
}

/// Opens a regular file. It follows no link at the end of `path`, and waits on no FIFO that takes the file's place meanwhile.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOFOLLOW);
    let not_regular = || io::Error::other("it is not a regular file");
    let file = path
        .symlink_metadata()?
        .is_file()
        .then(|| options.read(true).open(path))
        .ok_or_else(not_regular)??;
    if file.metadata()?.is_file() { Ok(file) } else { Err(not_regular()) }
}

/// Up to `most` bytes from the end of a regular file, and whether those are all of it.
pub fn read_end(path: &Path, most: u64) -> io::Result<(Vec<u8>, bool)> {
    let mut file = open_regular(path)?;
    let len = file.metadata()?.len();
    file.seek(SeekFrom::Start(len.saturating_sub(most)))?;
    let mut bytes = Vec::with_capacity(len.min(most) as usize);
    file.take(most).read_to_end(&mut bytes).map(|_| (bytes, len <= most))
}

/// The path whose [encoded bytes](std::ffi::OsStr::as_encoded_bytes) these are. On Windows they must be valid Unicode for that.
pub fn path_of(bytes: &[u8]) -> Cow<'_, Path> {
    #[cfg(unix)]
    return Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes)).into();
    #[cfg(windows)]
    return std::path::PathBuf::from(String::from_utf8_lossy(bytes).into_owned()).into();
}
