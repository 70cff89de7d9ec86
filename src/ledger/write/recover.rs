//! Takes over sessions through their in-flight files, and closes those that nobody will come back to.
//!
//! Recovery writes as any recorder does, under the dead session's own file lock. If it is killed or raced,
//! the next one reads what landed and goes on from there, so each row is written exactly once.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{End, SessionLog};
use crate::format::{EndReason, Fields, RowId};
use crate::ledger::Location;
use crate::ledger::inflight::{self, Found, Header, InflightFile, SavedSession};

/// Long enough for a reader to finish its glance at a dead recorder's lock.
const GLANCE: Duration = Duration::from_micros(300);
/// A file with no session yet is somebody's first moment, until it is this old.
const STILLBORN: Duration = Duration::from_secs(60);

/// A session in this process's hands, and the rows that it owes.
pub struct ResumedSession {
    pub log: SessionLog,
    pub open: BTreeMap<RowId, Fields>,
}

/// A locked in-flight file.
pub struct Claim {
    location: Location,
    journal: InflightFile,
    path: PathBuf,
    state: Option<SavedSession>,
}

impl Claim {
    /// Locks and reads the file at `path`, making it if `create`. `None` if it is absent or stays locked.
    pub fn take(
        location: &Location,
        path: &Path,
        create: bool,
        patience: Duration,
    ) -> io::Result<Option<Self>> {
        InflightFile::take(path, create, patience)?
            .map(|journal| Self::read(location, journal, path))
            .transpose()
    }

    fn read(location: &Location, journal: InflightFile, path: &Path) -> io::Result<Self> {
        let state = SavedSession::read(journal.file(), &location.path)?;
        Ok(Self { location: location.clone(), journal, path: path.into(), state })
    }

    pub fn is_empty(&self) -> bool {
        self.state.is_none()
    }

    /// The session in the file or, if there is none, a new one with the header that `begin` gives.
    pub fn session(mut self, begin: impl FnOnce() -> Option<Header>) -> Option<ResumedSession> {
        let live = |state: &SavedSession| {
            state.waiting.size() + state.open.values().map(Fields::size).sum::<usize>()
        };
        let (len, live) = self.state.as_ref().map_or((0, 0), |state| (state.len, live(state)));
        self.journal.continue_at(len, 2 * live as u64);
        let (log, open) = match self.state {
            Some(state) => SessionLog::from_state(self.location, state),
            None => (SessionLog::new(self.location, begin()?), BTreeMap::new()),
        };
        let log = log.in_file(self.journal, self.path);
        Some(ResumedSession { log, open })
    }
}

impl ResumedSession {
    /// Adds the rows that end the session, unless its keeper got that far.
    pub fn end(&mut self, reason: EndReason) {
        if !self.log.is_ended() {
            let end = End::new(reason);
            self.log.abandon(std::mem::take(&mut self.open), &end);
            self.log.end(&end);
        }
    }
}

/// An in-flight file that recovery could not use.
#[derive(Debug, thiserror::Error)]
#[error("cannot recover {}: {cause}; it is left as it is, so move it away once you have read it", path.display())]
pub struct Unrecoverable {
    path: PathBuf,
    cause: io::Error,
}

/// Closes each abandoned session of a ledger but the caller's own. It waits for the ledger until `give_up`
/// returns true.
pub fn close_abandoned(
    location: &Location,
    own_file: &Path,
    give_up: &dyn Fn() -> bool,
) -> Vec<Unrecoverable> {
    let mut failures = Vec::new();
    for found in inflight::find(&location.path).into_iter().filter(|found| found.path != own_file) {
        if give_up() {
            break;
        }
        if let Err(cause) = close(location, &found, give_up) {
            failures.push(Unrecoverable { path: found.path, cause });
        }
    }
    failures
}

fn close(location: &Location, found: &Found, give_up: &dyn Fn() -> bool) -> io::Result<()> {
    let journal = match InflightFile::take(&found.path, false, GLANCE) {
        // Another user's session is theirs to close.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
        taken => taken?,
    };
    let Some(journal) = journal.filter(|journal| found.abandoned_if_free(journal.file())) else {
        return Ok(());
    };
    let claim = Claim::read(location, journal, &found.path)?;
    if claim.is_empty() {
        if inflight::idle_time(claim.journal.file()) > STILLBORN {
            claim.journal.remove();
        }
        return Ok(());
    }
    let Some(mut session) = claim.session(|| None) else { return Ok(()) };
    session.end(session.log.header.owner.end_when_gone());
    session.log.commit_until(&session.open, give_up);
    session.log.close()
}

/// The lines that recovery would add for a dead recorder, chained from `genesis`. Changes nothing.
pub fn preview(ledger: &Path, inflight: &Path) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(inflight)?;
    let Some(state) = SavedSession::read(&file, ledger)? else { return Ok(Vec::new()) };
    let last_sign_of_life = crate::os::clock::now() - inflight::idle_time(&file).as_millis() as i64;
    let (mut log, open) = SessionLog::from_state(Location::new(ledger), state);
    if !log.is_ended() {
        let end = End { time: last_sign_of_life, ..End::new(log.header.owner.end_when_gone()) };
        log.abandon(open, &end);
        log.end(&end);
    }
    Ok(log.preview())
}
