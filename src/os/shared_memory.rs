//! Files that live in memory alone, and outlast the process that wrote them.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

/// The folder of such files, which is open to all users. Only Linux has one, and a sandbox may lack it or put a disk there.
pub fn folder() -> Option<&'static Path> {
    #[cfg(target_os = "linux")]
    return Some(Path::new("/dev/shm"))
        .filter(|folder| rustix::fs::statfs(*folder).is_ok_and(|found| found.f_type == libc::TMPFS_MAGIC));
    #[cfg(not(target_os = "linux"))]
    None
}

/// The paths of all users' files in shared memory.
pub fn list() -> Vec<PathBuf> {
    folder().map(super::files::list).unwrap_or_default()
}

/// The first `COUNTERS` numbers of such a file and the bytes after them, as memory that this process alone writes.
pub struct Mapping<const COUNTERS: usize> {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: the memory belongs to the mapping, and to no thread.
unsafe impl<const COUNTERS: usize> Send for Mapping<COUNTERS> {}

impl<const COUNTERS: usize> Mapping<COUNTERS> {
    pub const COUNTER_BYTES: usize = COUNTERS * size_of::<u64>();

    /// Reserves the memory first, because a write to a mapping that finds its file system full is a SIGBUS.
    #[cfg(target_os = "linux")]
    pub fn new(file: &File, bytes: usize) -> io::Result<Self> {
        use rustix::mm::{MapFlags, ProtFlags, mmap};

        let len = Self::COUNTER_BYTES + bytes;
        rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, len as u64)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so no other memory is replaced.
        let start = unsafe { mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, file, 0) }?;
        Ok(Self { start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?, len })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new(_: &File, _: usize) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Sets a counter in one step, and after all earlier writes. So a kill never leaves it ahead of the bytes that it counts.
    pub fn set_counter(&mut self, index: usize, value: u64) {
        assert!(index < COUNTERS);
        // SAFETY: a mapping starts on a page, so the counter is aligned, and it lies within the mapping.
        unsafe { AtomicU64::from_ptr(self.start.as_ptr().cast::<u64>().add(index)) }
            .store(value, Ordering::Release);
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the range lies within the mapping, and the borrow of `self` keeps it unique.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.start.as_ptr().add(Self::COUNTER_BYTES),
                self.len - Self::COUNTER_BYTES,
            )
        }
    }
}

#[cfg(target_os = "linux")]
impl<const COUNTERS: usize> Drop for Mapping<COUNTERS> {
    fn drop(&mut self) {
        // SAFETY: this is the range that `mmap` gave, and no borrow of it outlives `self`.
        let _ = unsafe { rustix::mm::munmap(self.start.as_ptr().cast(), self.len) };
    }
}
