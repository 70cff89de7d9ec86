//! A writer's turn at a ledger: lock, look at the end, append.
//!
//! The ledger and its lock are opened anew for each turn, and the file is known by content: it is the same
//! ledger if this session's last row is still where it was put. That one test covers a rename, a deletion
//! and a truncation, on every platform.

use std::fs::{File, TryLockError};
use std::io::{self, Write};

use super::tail::{self, Tail};
use crate::format::chain::TornRun;
use crate::ledger::{Anchor, Location};
use crate::os::files;

/// Why rows cannot be written for now.
#[derive(Debug, thiserror::Error)]
pub enum Blocked {
    #[error("another process holds its lock")]
    Locked,
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct LockedLedger {
    locks: Vec<File>,
    file: File,
    pub len: u64,
    pub tail: Tail,
    /// This is not the file that holds the anchor.
    pub replaced: bool,
}

impl LockedLedger {
    /// Takes the lock if it is free. Never waits for it.
    pub fn try_take(location: &Location, anchor: Option<&Anchor>) -> Result<Self, Blocked> {
        let lock = |path: &std::path::PathBuf| {
            let lock = files::open_lock(path)?;
            match lock.try_lock() {
                Ok(()) => Ok(lock),
                Err(TryLockError::WouldBlock) => Err(Blocked::Locked),
                Err(TryLockError::Error(error)) => Err(error.into()),
            }
        };
        let locks = location.locks.iter().map(lock).collect::<Result<_, _>>()?;
        let (file, len) = location.open()?;
        let replaced = anchor.is_some_and(|anchor| !anchor.holds_in(&file));
        let tail = tail::read(&file, len)?;
        Ok(Self { locks, file, len, tail, replaced })
    }

    pub fn take_torn(&mut self) -> Option<TornRun> {
        Some(std::mem::take(&mut self.tail.torn)).filter(|torn| torn.lines > 0)
    }

    /// Appends `bytes`. `len` grows by as much as reached the kernel, also on an error.
    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.file.write(bytes) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => (self.len, bytes) = (self.len + written as u64, &bytes[written..]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Gives the lock back and keeps the file.
    pub fn finish(self) -> File {
        self.locks.iter().for_each(files::unlock);
        self.file
    }
}

/// The last chain value of a file that may have lost the ledger's name, if it is still whole.
pub fn last_chain_of(old: &File, anchor: &Anchor) -> Option<Vec<u8>> {
    let len = old.metadata().ok().filter(|_| anchor.holds_in(old))?.len();
    Some(tail::read(old, len).ok()?.chain)
}
