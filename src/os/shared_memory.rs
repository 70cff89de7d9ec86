//! Files that live in memory alone, and outlast the process that wrote them.

use std::path::Path;

/// The folder of such files, which is open to all users. Only Linux has one, and a sandbox may lack it or put a disk there.
pub fn folder() -> Option<&'static Path> {
    #[cfg(target_os = "linux")]
    return Some(Path::new("/dev/shm"))
        .filter(|folder| rustix::fs::statfs(*folder).is_ok_and(|found| found.f_type == libc::TMPFS_MAGIC));
    #[cfg(not(target_os = "linux"))]
    None
}
