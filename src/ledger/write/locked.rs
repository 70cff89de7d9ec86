//! A ledger whose lock this process holds.
//!
//! The ledger and its lock are opened again for each commit. A writer knows the file by its content: it is the
//! same ledger if the session's last row is still where it was put. That one test covers a rename, a deletion
//! and a truncation, on every platform.

use std::fs::{File, TryLockError};
use std::io;
use std::time::{Duration, Instant};

use crate::ledger::tail::{self, Tail};
use crate::ledger::{Location, segments};
use crate::os::files;

const PAUSE: Duration = Duration::from_millis(1);

/// Why rows cannot be written for now.
#[derive(Debug, thiserror::Error)]
pub enum Blocked {
    #[error("another process holds its lock")]
    Locked,
    #[error("they must be in the in-flight file first")]
    Unsaved,
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct LockedLedger {
    locks: Vec<File>,
    pub file: File,
    pub len: u64,
    pub tail: Tail,
}

impl LockedLedger {
    /// Takes the lock if it is free, and reads the ledger's end. Never waits for the lock.
    pub fn try_lock(location: &Location) -> Result<Self, Blocked> {
        let mut locks = Vec::new();
        for path in &location.locks {
            let lock = files::open_lock(path)?;
            match lock.try_lock() {
                Ok(()) => locks.push(lock),
                Err(TryLockError::WouldBlock) => return Err(Blocked::Locked),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        let (file, len) = location.open()?;
        // If that fails, the rows matter more. Readers know an unfinished rotation for what it is.
        let _ = segments::undo_unfinished_rotation(&location.path, &file);
        let tail = tail::read(&file, len)?;
        Ok(Self { locks, file, len, tail })
    }

    /// Waits for the lock, for as long as `timeout`.
    pub fn lock_within(location: &Location, timeout: Duration) -> Result<Self, Blocked> {
        let start = Instant::now();
        loop {
            match Self::try_lock(location) {
                Err(Blocked::Locked) if start.elapsed() < timeout => std::thread::sleep(PAUSE),
                locked => return locked,
            }
        }
    }

    /// Appends `bytes`. `len` grows by as much as reached the kernel, also on an error.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        files::write_counted(&self.file, bytes, &mut self.len)
    }

    /// Gives the lock back, and returns the ledger's file, still open.
    pub fn unlock(self) -> File {
        self.locks.iter().for_each(files::unlock);
        self.file
    }
}
