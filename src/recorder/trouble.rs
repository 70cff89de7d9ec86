//! What a recorder does and says when its record falls short. It gives each warning once in a session.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::seal::Unstored;
use crate::diagnostics::Diagnostics;
use crate::english::counted;
use crate::format::Gaps;
use crate::ledger::write::{Blocked, CommitResult};

/// How long another process may hold the ledger's lock before that is worth a warning. The exit waits as long.
pub const LOCK_TIMEOUT: Duration = Duration::from_millis(900);
const SHORTEST_RETRY: Duration = Duration::from_millis(3);
const LONGEST_RETRY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Trouble {
    ledger: PathBuf,
    diagnostics: Diagnostics,
    /// When commits began to fail, if the last one did.
    failing_since: Option<Instant>,
    has_warned: bool,
    has_dropped_rows: bool,
    has_lost_payloads: bool,
    has_refused: bool,
}

impl Trouble {
    pub fn new(ledger: PathBuf, diagnostics: Diagnostics) -> Self {
        Self { ledger, diagnostics, ..Self::default() }
    }

    /// When to commit again, if the last commit failed. The delay grows the longer the trouble lasts.
    pub fn retry_delay(&self) -> Option<Duration> {
        self.failing_since.map(|since| (since.elapsed() / 8).clamp(SHORTEST_RETRY, LONGEST_RETRY))
    }

    pub fn note(&mut self, result: &CommitResult) {
        if result.ledger.is_ok() && result.inflight.is_ok() {
            self.failing_since = None;
            return;
        }
        let since = *self.failing_since.get_or_insert_with(Instant::now);
        // Recorders that share a ledger meet each other's locks all the time.
        let is_routine = matches!(result.ledger, Err(Blocked::Locked)) && since.elapsed() < LOCK_TIMEOUT;
        if is_routine || std::mem::replace(&mut self.has_warned, true) {
            return;
        }
        let ledger = self.ledger.display();
        if let Err(blocked) = &result.ledger {
            self.diagnostics.emit(format_args!(
                "cannot write to {ledger}: {blocked}; traffic flows, and rows wait until it can be written"
            ));
        } else if let Err(error) = &result.inflight {
            self.diagnostics.emit(format_args!(
                "cannot write the in-flight file beside {ledger}: {error}; a kill would lose the open calls"
            ));
        }
    }

    pub fn note_gaps(&self, gaps: Gaps, before: Gaps) {
        // A refusal has named its cause already.
        if !self.has_refused {
            for warning in gaps.warnings(&before) {
                self.diagnostics.emit(warning);
            }
        }
    }

    pub fn note_dropped_rows(&mut self) {
        if !std::mem::replace(&mut self.has_dropped_rows, true) {
            let ledger = self.ledger.display();
            self.diagnostics
                .emit(format_args!("too many rows wait for {ledger}, so new ones are counted and lost"));
        }
    }

    pub fn note_unstored(&mut self, unstored: &Unstored) {
        if !std::mem::replace(&mut self.has_lost_payloads, true) {
            self.diagnostics.emit(format_args!("{unstored}. Their rows are written without them"));
        }
    }

    /// Says why `--fail-closed` does not forward a request.
    pub fn refuse(&mut self, cause: impl Display) {
        self.has_refused = true;
        self.diagnostics.emit(format_args!("--fail-closed ends the session: {cause}"));
    }

    /// Says why `--fail-closed` does not forward a request that a commit did not get onto the disk.
    pub fn refuse_unrecorded(&mut self, result: &CommitResult) {
        let cause = match &result.inflight {
            Err(error) => error.to_string(),
            Ok(()) => "too many rows are waiting".into(),
        };
        self.refuse(format!("cannot record beside {}: {cause}", self.ledger.display()));
        self.has_warned = true;
    }

    /// Says what became of the rows that the session's last commit left, and whether the last sync failed.
    pub fn note_end(self, result: CommitResult, rows_left: u64, synced: io::Result<()>) {
        let ledger = self.ledger.display();
        let left = counted(rows_left, "row");
        self.diagnostics.emit(match (result.ledger, result.inflight, synced) {
            (Err(blocked), Err(_), _) => format!("{left} could not be written to {ledger}: {blocked}"),
            (Err(blocked), Ok(()), _) if !self.has_warned => {
                format!("cannot write to {ledger}: {blocked}; the next recorder there writes the {left} left")
            }
            (Ok(()), _, Err(error)) => format!("cannot put {ledger} on disk: {error}"),
            _ => return,
        });
    }
}
