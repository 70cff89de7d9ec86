//! For `status`: what would keep a recorder from writing a ledger. Nothing is left behind by looking.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Location, names};
use crate::os::files::{self, Staged};

/// No recorder or command of ours holds a ledger's lock for this long.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
/// About what a hook's event writes.
const ROOM: usize = 8 << 10;

#[derive(Debug, thiserror::Error)]
#[error("a recorder cannot use {}: {cause}; {}", path.display(), advice(cause))]
pub struct Obstacle {
    path: PathBuf,
    cause: io::Error,
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "check its owner and its mode",
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "make room on its disk",
        io::ErrorKind::TimedOut => "end that process",
        _ => "fix that, or name another ledger",
    }
}

impl Obstacle {
    /// The obstacle to writing the file at `path`, if there is one.
    pub fn to_writing(path: &Path) -> Option<Self> {
        at(path, files::may_write(path)).err()
    }
}

fn at(path: &Path, result: io::Result<()>) -> Result<(), Obstacle> {
    result.map_err(|cause| Obstacle { path: path.into(), cause })
}

/// The first obstacle that a recorder would meet.
pub fn find(location: &Location) -> Option<Obstacle> {
    check(location).err()
}

fn check(location: &Location) -> Result<(), Obstacle> {
    let ledger = &location.path;
    let sealed = names::sealed_folder(ledger);
    let others = [names::append_lock(&sealed), names::rotation_lock(ledger)];
    for path in [ledger].into_iter().chain(&location.locks).chain(&others) {
        at(path, files::may_write(path))?;
    }
    at(&sealed, files::may_create_in(&sealed))?;
    // Probing a ledger that is not there would make it.
    if ledger.exists() {
        at(ledger, location.probe())?;
    }
    for path in location.locks.iter().filter(|path| path.exists()) {
        at(path, wait_for_lock(path))?;
    }
    let folder = files::nearest_existing(files::folder(ledger));
    at(folder, Staged::write_secret(&folder.join(".arcaeon-adapter"), &[0; ROOM]).map(drop))
}

fn wait_for_lock(path: &Path) -> io::Result<()> {
    let lock = files::private().read(true).open(path)?;
    let is_free = files::lock_within(LOCK_TIMEOUT, || lock.try_lock_shared())?;
    files::unlock(&lock);
    if is_free {
        Ok(())
    } else {
        Err(io::Error::new(io::ErrorKind::TimedOut, "another process keeps it locked"))
    }
}
