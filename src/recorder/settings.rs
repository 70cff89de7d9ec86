//! What the recording flags ask for, on any seam, and which ledger that comes to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::autopin::AutoPin;
use super::autorotate::RotateWhen;
use crate::diagnostics::Diagnostics;
use crate::fault::Fault;
use crate::format::Seam;
use crate::json::Digest;
use crate::ledger::location::{self, Location, PathError};
use crate::ledger::log_note;
use crate::ledger::missed::{MarkerOrigin, Missed};
use crate::ledger::sealed::Recipients;
use crate::ledger::spool::Recipe;
use crate::protocol::PayloadOptions;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub ledger: Option<PathBuf>,
    /// The ledger that the settings files name. That and the default one are the user's own, and get a note of how far they have come.
    pub settings_ledger: Option<PathBuf>,
    pub server: Option<String>,
    pub session: Option<String>,
    pub max_frame: usize,
    pub fail_closed: bool,
    pub changes: bool,
    pub authority: BTreeMap<String, String>,
    pub policy_files: Vec<PathBuf>,
    /// The settings files that were read, as `session_begin` names them.
    pub files: Option<serde_json::Value>,
    pub rotate: Option<RotateWhen>,
    pub auto_pin: Option<AutoPin>,
    pub payloads: PayloadOptions,
    pub recipients: Option<Recipients>,
    /// The settings name a collector.
    pub ships: bool,
    pub diagnostics: Diagnostics,
    pub fault: Option<Fault>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot record to {}: {cause}", path.display())]
pub struct UnusableLedger {
    path: PathBuf,
    cause: String,
}

impl UnusableLedger {
    pub fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.into(), cause: cause.to_string() }
    }
}

/// The ledger that a session writes to.
pub struct ChosenLedger {
    pub location: Location,
    /// The default ledger is used, because the one that was asked for is unusable.
    pub is_fallback: bool,
}

impl Settings {
    /// The ledger that was asked for. If that is unusable, the default one, unless `fail_closed` forbids it. The ledger that
    /// was asked for then gets a marker that `source` was diverted.
    pub fn choose_ledger(&self, source: &MarkerOrigin) -> Result<ChosenLedger, UnusableLedger> {
        let unusable = match self.ledger.as_deref().map_or_else(probe_default, probe_given) {
            Ok(location) => return Ok(self.chosen(location, false)),
            Err(unusable) => unusable,
        };
        if self.ledger.is_none() || self.fail_closed {
            return Err(unusable);
        }
        let Ok(location) = probe_default() else { return Err(unusable) };
        if let Some(requested) = self.requested_ledger() {
            // One marker does for all conversations, so that they do not pile up while a path stays wrong.
            let source = MarkerOrigin { conversation: None, ..source.clone() };
            source.leave_marker(&requested.path, Missed::Diverted, 0);
        }
        self.diagnostics.emit(format_args!(
            "{unusable}; recording to {} instead. Give --ledger a full path to a writable file.",
            location.path.display()
        ));
        Ok(self.chosen(location, true))
    }

    fn chosen(&self, location: Location, is_fallback: bool) -> ChosenLedger {
        let mut own = self.settings_ledger.clone().into_iter().chain(location::default_path());
        if own.any(|own| Location::new(&own).path == location.path) {
            // `status` says so if there can be no note.
            let _ = log_note::begin(&location.path);
        }
        ChosenLedger { location, is_fallback }
    }

    pub fn recipe(&self) -> Recipe {
        let PayloadOptions { raw, bind_inputs, new_key } = self.payloads;
        let seal =
            new_key.map(|_| self.recipients.iter().flat_map(|recipients| recipients.texts.clone()).collect());
        Recipe { max_frame: self.max_frame, raw, bind_inputs, seal }
    }

    /// Whose rows these are. `label` is their `server`, unless `--server` names one.
    pub fn source(&self, seam: Seam, label: &str, conversation: Option<Digest>) -> MarkerOrigin {
        MarkerOrigin { seam, server: self.server.as_deref().unwrap_or(label).into(), conversation }
    }

    /// The ledger that was asked for, usable or not. `None` if its path cannot be worked out.
    pub fn requested_ledger(&self) -> Option<Location> {
        let path = self.ledger.as_deref().map_or_else(location::default_path, location::expand);
        path.ok().map(|path| Location::new(&path))
    }

    /// Each ledger that [`Settings::choose_ledger`] might choose. Unlike that, this makes no file.
    pub fn possible_ledgers(&self) -> impl Iterator<Item = Location> {
        self.requested_ledger()
            .into_iter()
            .chain(location::default_path().ok().map(|path| Location::new(&path)))
    }

    /// How to pin `location`. Keys and pins belong to the ledger that was asked for, so a fallback gets none.
    pub fn auto_pin_for(&self, location: &Location) -> Option<AutoPin> {
        let auto_pin = self.auto_pin.clone()?;
        if self.requested_ledger().is_some_and(|requested| requested.path == location.path) {
            return Some(auto_pin);
        }
        self.diagnostics.emit(
            "--auto-pin is off for this session: its key and pins belong to the ledger that could not be used",
        );
        None
    }
}

fn probe_default() -> Result<Location, UnusableLedger> {
    probe(location::default_path(), Path::new("the default ledger"))
}

fn probe_given(given: &Path) -> Result<Location, UnusableLedger> {
    let is_in_root = || std::env::current_dir().is_ok_and(|cwd| cwd.parent().is_none());
    match location::expand(given) {
        // GUI clients start servers in `/`, and nobody who wrote a relative path meant that folder.
        Ok(path) if path.is_relative() && is_in_root() => {
            Err(UnusableLedger::new(&path, "it is relative, and the working directory is the root"))
        }
        path => probe(path, given),
    }
}

/// Checks that rows can be appended at `path`. If there is no path, the error calls it `name`.
fn probe(path: Result<PathBuf, PathError>, name: &Path) -> Result<Location, UnusableLedger> {
    let location = Location::new(&path.map_err(|error| UnusableLedger::new(name, error))?);
    location.probe().map_err(|error| UnusableLedger::new(&location.path, error))?;
    Ok(location)
}
