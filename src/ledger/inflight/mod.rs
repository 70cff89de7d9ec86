//! The in-flight file: what a session still owes the ledger, kept where `kill -9` cannot take it.
//!
//! One stands beside the ledger for each open session, as `<ledger>.<name>.inflight`. Whoever holds its lock
//! is the only one who may write that session's rows. `docs/inflight-format.md` is the specification.

mod file;
mod record;
mod replay;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) use file::InflightFile;
pub use record::{Header, SessionOwner};
pub(super) use record::{Records, SavedProgress};
pub use replay::{ReplayError, SavedSession};

use crate::os::files;

const SUFFIX: &str = ".inflight";
const HOOK_PREFIX: &str = "hook-";
/// A hook session with no event for this long has lost its harness.
const HOOK_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// The in-flight file of the session called `name`.
pub fn path(ledger: &Path, name: &str) -> PathBuf {
    files::sidecar(ledger, &format!(".{name}{SUFFIX}"))
}

/// The name under which each hook process of one harness session finds the same file.
pub fn hook_name(harness_session: &crate::json::Digest) -> String {
    format!("{HOOK_PREFIX}{}", hex::encode(&harness_session.hash()[..16]))
}

/// An in-flight file that was found beside a ledger.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: PathBuf,
    name: String,
}

/// The in-flight files beside `ledger`.
pub fn find(ledger: &Path) -> Vec<Found> {
    let stem = ledger.file_name().unwrap_or_default().as_encoded_bytes();
    let found = |entry: fs::DirEntry| {
        let file_name = entry.file_name();
        let rest = std::str::from_utf8(file_name.as_encoded_bytes().strip_prefix(stem)?).ok()?;
        let name = rest.strip_prefix('.')?.strip_suffix(SUFFIX).filter(|name| !name.contains('.'))?;
        Some(Found { path: entry.path(), name: name.into() })
    };
    let mut all: Vec<_> =
        fs::read_dir(files::folder(ledger)).into_iter().flatten().flatten().filter_map(found).collect();
    all.sort_by(|a, b| a.path.cmp(&b.path));
    all
}

/// A session that has an in-flight file, as a reader sees it.
#[derive(Clone, Debug)]
pub struct OpenSession {
    /// Its `run`, or else its `session`.
    pub id: String,
    pub running: bool,
    pub path: PathBuf,
}

/// The sessions that have an in-flight file beside `ledger`. Changes nothing.
pub fn open_sessions(ledger: &Path) -> Vec<OpenSession> {
    find(ledger).iter().filter_map(Found::look).collect()
}

impl Found {
    fn is_hook(&self) -> bool {
        self.name.starts_with(HOOK_PREFIX)
    }

    /// Whether a free lock means that nobody will come back to this file.
    pub(super) fn is_abandoned_if_free(&self, file: &File) -> bool {
        !self.is_hook() || idle_time(file) > HOOK_LIFETIME
    }

    fn look(&self) -> Option<OpenSession> {
        let file = files::private().read(true).open(&self.path).ok()?;
        let free = file.try_lock_shared().is_ok();
        // A file that has just been compacted is free, and its successor is not.
        let running = !(free && self.is_abandoned_if_free(&file) && files::still_named(&file, &self.path));
        let id = if self.is_hook() || !running {
            Header::read(&file)?.common.id().into()
        } else {
            self.name.clone()
        };
        Some(OpenSession { id, running, path: self.path.clone() })
    }
}

pub(super) fn idle_time(file: &File) -> Duration {
    file.metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
        .and_then(|at| at.elapsed().ok())
        .unwrap_or_default()
}
