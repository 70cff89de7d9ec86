//! Takes over sessions through their in-flight files, and closes those that nobody will come back to.
//!
//! Recovery writes as any recorder does, holding the lock of the dead session's in-flight file. If it is killed
//! or raced, the next one reads what landed and goes on from there. So each row is written exactly once.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::abandoned::{Payloads, end_abandoned};
use super::declare::declare_missed;
use super::session_log::SessionLog;
use crate::format::OpenRows;
use crate::ledger::inflight::{self, Found, Header, InflightFile, ReplayError, SavedSession};
use crate::ledger::missed::Markers;
use crate::ledger::spool::{self, ObserveUnread};
use crate::ledger::{Location, names};
use crate::os::{clock, files, shared_memory};

/// A reader takes the lock of an in-flight file for a moment, to see whether it is free. Recovery waits that
/// long, so as not to mistake the reader for a live recorder.
const READER_TIMEOUT: Duration = Duration::from_micros(300);
/// A file that holds no session may be one that a recorder has just made. It is removed once it is this old.
const EMPTY_FILE_LIFETIME: Duration = Duration::from_secs(60);
/// With more in-flight files than this beside a ledger, hooks look through them only once in `CROWDED_INTERVAL`.
const CROWDED: usize = 8;
const CROWDED_INTERVAL: Duration = Duration::from_secs(60);

/// An in-flight file that this process has locked and read.
pub struct Claim {
    location: Location,
    file: InflightFile,
    saved: Option<SavedSession>,
}

impl Claim {
    /// Locks and reads the file at `path`, making it if `create`. `None` if it is absent, or is still locked
    /// after `timeout`.
    pub fn take(
        location: &Location,
        path: &Path,
        create: bool,
        timeout: Duration,
    ) -> Result<Option<Self>, ReplayError> {
        InflightFile::take(path, create, timeout)?.map(|file| Self::read(location, file)).transpose()
    }

    fn read(location: &Location, file: InflightFile) -> Result<Self, ReplayError> {
        let saved = SavedSession::read(&file.file, &location.path)?;
        Ok(Self { location: location.clone(), file, saved })
    }

    pub fn has_session(&self) -> bool {
        self.saved.is_some()
    }

    /// Goes on with the session in the file, if there is one. Also returns its open rows.
    pub fn resume(self) -> Option<(SessionLog, OpenRows)> {
        let (location, file, saved) = self.into_parts()?;
        let (log, open) = SessionLog::resume(location, saved);
        Some((log.in_file(file), open))
    }

    /// The file is ready for the session's next lines.
    fn into_parts(mut self) -> Option<(Location, InflightFile, SavedSession)> {
        let saved = self.saved?;
        let open_bytes: usize = saved.open.iter().map(|(_, open)| open.row.size()).sum();
        // As JSON, with the names of their fields, rows take about twice the room that they do in memory.
        self.file.continue_at(saved.len, 2 * (saved.waiting.size() + open_bytes) as u64);
        Some((self.location, self.file, saved))
    }

    /// Begins a new session in the file, in place of whatever it holds.
    pub fn begin(mut self, header: Header) -> SessionLog {
        self.file.continue_at(0, 0);
        SessionLog::new(self.location, header).in_file(self.file)
    }
}

/// An in-flight file that recovery could not use.
#[derive(Debug, thiserror::Error)]
#[error("cannot recover {}: {cause}; it is left as it is, so move it away once you have read it", path.display())]
pub struct Unrecoverable {
    path: PathBuf,
    cause: ReplayError,
}

/// One round of recovery on a ledger.
pub struct Recovery<'a> {
    pub location: &'a Location,
    /// The caller's in-flight file, which is left alone.
    pub own_file: &'a Path,
    pub observe: ObserveUnread,
    /// Recovery waits for the ledger until this returns true.
    pub give_up: &'a dyn Fn() -> bool,
}

impl Recovery<'_> {
    /// Closes each abandoned session, declares what was missed, and removes the spools that are no longer needed.
    pub fn run(&self) -> Vec<Unrecoverable> {
        self.run_among(&files::list(files::folder(&self.location.path)), true)
    }

    /// Runs, and first ends each hook session too, however recent its last event. That is for a machine whose work is over.
    pub fn end_all(&self) -> Vec<Unrecoverable> {
        let is_hook = |found: &Found| found.is_recent_hook();
        let end = |found: Found| {
            let ended = self.close(self.location, &found, |_| true);
            ended.err().map(|cause| Unrecoverable { path: found.path, cause })
        };
        let failures =
            Vec::from_iter(inflight::find(&self.location.path).into_iter().filter(is_hook).filter_map(end));
        failures.into_iter().chain(self.run()).collect()
    }

    /// Runs for a process that must be quick. Among many open sessions it does nothing if another such process has
    /// looked within the last minute. The modification time of the ledger's lock file says when the next may look.
    pub fn run_if_due(&self) -> Vec<Unrecoverable> {
        let ledger = &self.location.path;
        let lock = files::private().write(true).open(names::lock(ledger));
        let now = SystemTime::now();
        let due = lock.as_ref().ok().and_then(|lock| lock.metadata().ok()?.modified().ok());
        // A time further ahead than we would set comes from a clock that was wrong.
        if due.is_some_and(|due| now < due && due <= now + CROWDED_INTERVAL) {
            return Vec::new();
        }
        let beside = files::list(files::folder(ledger));
        if let Ok(lock) = lock
            && inflight::find_among(ledger, &beside).len() > CROWDED
        {
            let _ = lock.set_modified(now + CROWDED_INTERVAL);
        }
        self.run_among(&beside, false)
    }

    /// `beside` has all that the ledger's folder holds. Only a caller that `has_time` looks at the spools of other ledgers.
    fn run_among(&self, beside: &[PathBuf], has_time: bool) -> Vec<Unrecoverable> {
        let ledger = &self.location.path;
        let mut failures = Vec::new();
        for found in inflight::find_among(ledger, beside) {
            if found.path == self.own_file || found.is_recent_hook() || (self.give_up)() {
                continue;
            }
            if let Err(cause) = self.close_if_abandoned(self.location, &found) {
                failures.push(Unrecoverable { path: found.path, cause });
            }
        }
        let in_memory = shared_memory::list();
        // Markers that cannot be declared yet stay where readers find them.
        let _ = declare_missed(self.location, Markers::among(beside, &in_memory).of(ledger));
        for stale in spool::stale_spools(ledger, has_time, &in_memory) {
            if let Some((ledger, inflight)) = &stale.unrecovered {
                // Without its spool the session is still recovered later, as one that may have lost its last calls.
                for found in inflight::find_among(ledger, std::slice::from_ref(inflight)) {
                    let _ = self.close_if_abandoned(&Location::new(ledger), &found);
                }
            }
            stale.remove();
        }
        failures
    }

    fn close_if_abandoned(&self, location: &Location, found: &Found) -> Result<(), ReplayError> {
        self.close(location, found, |file| found.is_abandoned_if_free(file))
    }

    /// Closes a session if its lock is free, and its file then `is_abandoned`.
    fn close(
        &self,
        location: &Location,
        found: &Found,
        is_abandoned: impl Fn(&File) -> bool,
    ) -> Result<(), ReplayError> {
        let file = match InflightFile::take(&found.path, false, READER_TIMEOUT) {
            // Another user's session is theirs to close.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
            taken => taken?,
        };
        let Some(file) = file.filter(|file| is_abandoned(&file.file)) else { return Ok(()) };
        let claim = Claim::read(location, file)?;
        if !claim.has_session() && inflight::idle_time(&claim.file.file) > EMPTY_FILE_LIFETIME {
            claim.file.remove();
        } else if let Some((location, file, saved)) =
            claim.into_parts().filter(|(.., saved)| !saved.is_spool_in_use)
        {
            let mut log =
                end_abandoned(location, saved, self.observe, Payloads::Store, clock::now()).in_file(file);
            log.commit_until(&OpenRows::default(), self.give_up);
            log.close()?;
        }
        Ok(())
    }
}
