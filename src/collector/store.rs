//! What all of a running collector's threads share: its folder, its key, its roster and its health.

use std::fmt::Display;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use super::error::CollectorError;
use super::folder::OpenFolder;
use super::metrics::Metrics;
use crate::diagnostics::Diagnostics;
use crate::evidence::{self, Signer};
use crate::format::MachineName;
use crate::format::roster::{Machine, Roster};
use crate::format::roster_entry::RosterEntry;
use crate::ledger::fleet::FleetFolder;
use crate::ledger::roster_file::{self, RosterFile};

pub struct Store {
    open: OpenFolder,
    /// The roster is never locked across a write to the disk, so the thread that serves connections may read it.
    roster: RwLock<RosterFile>,
    /// Held from deciding on new rows for the roster until they have been read back.
    appending: Mutex<()>,
    /// The roster's length when it was last signed.
    signed_len: Mutex<u64>,
    /// Why the disk was last found unusable, until something has been stored again.
    trouble: Mutex<Option<String>>,
    pub metrics: Metrics,
    pub diagnostics: Diagnostics,
}

/// A thread that has panicked leaves nothing half done that matters: each log is opened again from the disk after a failure.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store {
    pub fn new(open: OpenFolder, diagnostics: Diagnostics) -> Result<Self, CollectorError> {
        let roster = RosterFile::read(&open.folder).map_err(CollectorError::at(&open.folder.roster()))?;
        let (appending, signed_len, trouble, metrics) = Default::default();
        Ok(Self { open, roster: RwLock::new(roster), appending, signed_len, trouble, metrics, diagnostics })
    }

    pub fn folder(&self) -> &FleetFolder {
        &self.open.folder
    }

    pub fn signer(&self) -> &Signer {
        &self.open.signer
    }

    pub fn with_roster<T>(&self, look: impl FnOnce(&Roster) -> T) -> T {
        look(&self.roster.read().unwrap_or_else(PoisonError::into_inner).roster)
    }

    /// Looks at a machine that has enrolled.
    pub fn with_machine<T>(&self, name: &MachineName, look: impl FnOnce(&Machine) -> T) -> T {
        self.with_roster(|roster| {
            look(roster.machine(name.as_str()).expect("no machine ever leaves the roster"))
        })
    }

    /// Takes the rows that other commands have added to the roster.
    pub fn refresh(&self) -> io::Result<()> {
        if !self.roster.read().unwrap_or_else(PoisonError::into_inner).has_grown() {
            return Ok(());
        }
        self.roster.write().unwrap_or_else(PoisonError::into_inner).read_on()
    }

    /// Appends the entries that `decide` gives, and returns their number. No other thread appends meanwhile.
    pub fn record(
        &self,
        decide: impl FnOnce(&Roster) -> Vec<(MachineName, RosterEntry)>,
    ) -> io::Result<usize> {
        let _turn = locked(&self.appending);
        self.refresh()?;
        let entries = self.with_roster(decide);
        let appended = roster_file::append(
            self.folder(),
            entries.iter().map(|(name, entry)| (Some(name), entry.clone())),
        );
        self.refresh().and(appended).map(|()| entries.len())
    }

    /// Signs the roster, if it has grown. A failure turns no rows away, and so is only reported.
    pub fn sign_roster(&self) {
        let mut signed_len = locked(&self.signed_len);
        let len = self.folder().roster().metadata().map_or(0, |file| file.len());
        if len != *signed_len {
            match evidence::sign_roster(self.folder()) {
                Ok(()) => *signed_len = len,
                Err(error) => self.note_trouble(CollectorError::from(error)),
            }
        }
    }

    /// Says each trouble once, for as long as it lasts.
    pub fn note_trouble(&self, trouble: impl Display) {
        self.metrics.storage_errors.fetch_add(1, Relaxed);
        let text = trouble.to_string();
        if locked(&self.trouble).replace(text.clone()).is_none_or(|earlier| earlier != text) {
            self.diagnostics.emit(text);
        }
    }

    /// Notes that rows are on disk, which shows that the disk works.
    pub fn count_rows(&self, rows: u64) {
        self.metrics.rows.fetch_add(rows, Relaxed);
        *locked(&self.trouble) = None;
    }

    pub fn is_healthy(&self) -> bool {
        locked(&self.trouble).is_none()
    }
}
