//! Finds the in-flight files beside a ledger, and tells the running sessions from the abandoned ones.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::lines::Header;
use super::replay::{ReplayError, SavedSession};
use crate::json::Digest;
use crate::ledger::begun::Begun;
use crate::ledger::names::{self, HOOK_PREFIX};
use crate::ledger::segments;
use crate::os::files;

/// A hook session with no event for this long has lost its harness.
const HOOK_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// The name under which each hook process of one harness session finds the same file.
pub fn hook_name(harness_session: &Digest) -> String {
    format!("{HOOK_PREFIX}{}", hex::encode(&harness_session.hash()[..16]))
}

/// An in-flight file that was found beside a ledger.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: PathBuf,
    /// The session's id, or a [`hook_name`].
    pub(in crate::ledger) name: String,
}

/// The in-flight files beside `ledger`, in order of their names.
pub fn find(ledger: &Path) -> Vec<Found> {
    find_among(ledger, &files::list(files::folder(ledger)))
}

/// The in-flight files of `ledger` among the `paths` of its folder, in order of their names.
pub fn find_among(ledger: &Path, paths: &[PathBuf]) -> Vec<Found> {
    let found = |path: &PathBuf| {
        let name = names::inflight_session(ledger, path.file_name()?)?;
        Some(Found { name: name.into(), path: path.clone() })
    };
    let mut found: Vec<_> = paths.iter().filter_map(found).collect();
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

/// A session that has an in-flight file, as a reader sees it.
#[derive(Clone, Debug)]
pub struct OpenSession {
    /// The session's `run`, or else its `session`.
    pub id: String,
    pub state: Liveness,
    /// Finished rows wait in the file, and no process is at work on them.
    pub owes_rows: bool,
    pub path: PathBuf,
    /// At a collector, which has no in-flight files: the rows of the calls that the session has begun.
    pub shipped_calls: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// The session's recorder is running.
    Running,
    /// A hook session that may yet get events. Nothing shows whether its harness still runs.
    Unended,
    /// The session's owner is gone, and it lacks only its own end. A harness never came back after a turn, or a recorder was
    /// killed with all its calls in the ledger.
    Idle,
    /// The session's owner is gone, and its last rows wait for recovery.
    Gone,
}

/// The sessions that have an in-flight file beside `ledger`. Changes nothing.
pub fn open_sessions(ledger: &Path) -> Vec<OpenSession> {
    find(ledger)
        .iter()
        .filter_map(|found| found.open_session(ledger))
        .chain(shipped_sessions(ledger))
        .collect()
}

/// The sessions of a collected log that were open when its machine was last heard from.
pub fn shipped_sessions(ledger: &Path) -> impl Iterator<Item = OpenSession> {
    Begun::read(ledger).unwrap_or_default().0.into_iter().map(|(id, session)| OpenSession {
        id,
        state: Liveness::Unended,
        owes_rows: false,
        path: names::begun(ledger),
        shipped_calls: Some(session.calls.into_values().map(|line| line + "\n").collect()),
    })
}

impl Found {
    fn is_hook(&self) -> bool {
        self.name.starts_with(HOOK_PREFIX)
    }

    /// Whether the file belongs to a hook session that may yet get events. Its lock need not be tried then.
    pub(in crate::ledger) fn is_recent_hook(&self) -> bool {
        self.is_hook() && age(fs::metadata(&self.path)) <= HOOK_LIFETIME
    }

    /// Whether nobody will come back to this file, given that its lock is free. A recorder holds the lock all
    /// its life, but a hook session's is free between any two events.
    pub(in crate::ledger) fn is_abandoned_if_free(&self, file: &File) -> bool {
        !self.is_hook() || idle_time(file) > HOOK_LIFETIME
    }

    /// The oldest segment that recovering this session would read.
    pub fn first_needed_segment(&self, ledger: &Path) -> Result<Option<u64>, ReplayError> {
        let Some(file) = files::if_found(files::private().read(true).open(&self.path))? else {
            return Ok(None);
        };
        Ok(SavedSession::read(&file, ledger)?.and_then(|saved| saved.first_needed_segment))
    }

    pub fn open_session(&self, ledger: &Path) -> Option<OpenSession> {
        let file = files::private().read(true).open(&self.path).ok()?;
        let is_free = file.try_lock_shared().is_ok();
        // If its owner has just compacted it, the file that we opened is free only because it was replaced.
        let is_abandoned =
            is_free && self.is_abandoned_if_free(&file) && files::still_named(&file, &self.path);
        // On Windows a live recorder's lock bars reading its file, so its id is taken from the file's name.
        let id = if self.is_hook() || is_abandoned {
            Header::read(&file)?.common.id().into()
        } else {
            self.name.clone()
        };
        let has_its_last_row = |saved: &SavedSession| {
            let progress = &saved.mark.progress;
            progress.anchor.as_ref().zip(File::open(ledger).ok()).is_some_and(|(anchor, active)| {
                anchor.holds_in(&active) || segments::number(&active) - 1 > progress.closed_segments
            })
        };
        let saved = || SavedSession::read(&file, ledger).ok().flatten();
        let lacks_only_its_end =
            || saved().is_some_and(|saved| saved.lacks_only_its_end() && has_its_last_row(&saved));
        let state = match (is_abandoned, self.is_hook()) {
            (false, false) => Liveness::Running,
            (false, true) => Liveness::Unended,
            (true, _) if lacks_only_its_end() => Liveness::Idle,
            (true, _) => Liveness::Gone,
        };
        let has_waiting_rows = || saved().is_some_and(|saved| !saved.waiting.is_empty());
        let owes_rows =
            state == Liveness::Gone || (state == Liveness::Unended && is_free && has_waiting_rows());
        Some(OpenSession { id, state, owes_rows, path: self.path.clone(), shipped_calls: None })
    }
}

/// The time since a file was last written.
pub fn idle_time(file: &File) -> Duration {
    age(file.metadata())
}

/// A time in the future counts by its distance too. Otherwise a clock that was ahead would keep a session open until that date.
fn age(metadata: io::Result<fs::Metadata>) -> Duration {
    let modified = metadata.and_then(|metadata| metadata.modified());
    modified.map(|modified| modified.elapsed().unwrap_or_else(|ahead| ahead.duration())).unwrap_or_default()
}
