//! The recovery thread. It closes the sessions that killed recorders left on this session's ledger.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::{Builder, JoinHandle};
use std::time::Instant;

use super::unread::observe_unread;
use crate::diagnostics::Diagnostics;
use crate::ledger::write::recover::Unrecoverable;
use crate::ledger::write::{SessionLog, recover};
use crate::ledger::{Location, inflight};

pub struct Recovery {
    location: Location,
    /// This session's in-flight file, which recovery must leave alone.
    own_file: PathBuf,
    thread: Option<JoinHandle<()>>,
    /// Set when this session ends. Until then, recovery waits for the ledger for as long as it takes.
    deadline: Arc<OnceLock<Instant>>,
}

impl Recovery {
    /// Starts the thread, if any other session has an in-flight file.
    pub fn start(log: &SessionLog, diagnostics: Diagnostics) -> Self {
        let mut recovery = Self {
            location: log.location().clone(),
            own_file: log.inflight_path().to_owned(),
            thread: None,
            deadline: Arc::default(),
        };
        if inflight::find(&recovery.location.path).iter().any(|found| found.path != recovery.own_file) {
            let location = recovery.location.clone();
            let own_file = recovery.own_file.clone();
            let deadline = recovery.deadline.clone();
            let run = move || {
                let is_late = || deadline.get().is_some_and(|&deadline| Instant::now() >= deadline);
                for failure in close_abandoned(&location, &own_file, &is_late) {
                    diagnostics.emit(failure);
                }
            };
            recovery.thread = Builder::new().name("recovery".into()).spawn(run).ok();
        }
        recovery
    }

    /// Waits for the thread, then closes the sessions of recorders that have died since. Gives up at `deadline`.
    pub fn finish(self, deadline: Instant) {
        self.deadline.get_or_init(|| deadline);
        if let Some(thread) = self.thread {
            let _ = thread.join();
        }
        // A file that fails here was reported at this session's start, or will be at the next session's.
        let _ = close_abandoned(&self.location, &self.own_file, &|| Instant::now() >= deadline);
    }
}

/// Closes the sessions of dead recorders, other than that in `own_file`, until `give_up` returns true.
fn close_abandoned(location: &Location, own_file: &Path, give_up: &dyn Fn() -> bool) -> Vec<Unrecoverable> {
    recover::Recovery { location, own_file, observe: observe_unread, give_up }.run()
}
