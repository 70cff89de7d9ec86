//! What `status` finds: each entry in the clients' configs, each harness, the settings, and the ledgers in use.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::ledger_health::{LastSeen, Ledgers};
use crate::changes;
use crate::clients::{ConfigFile, ConfigSelection, Coverage, CoverageState, FileCoverage, HarnessReport};
use crate::os::files;
use crate::recorder::defaults::Defaults;

pub struct Setup<'a> {
    /// The selected files that could not be read.
    pub unreadable: Vec<&'a FileCoverage>,
    pub listed: Vec<Listed<'a>>,
    pub harnesses: Vec<HarnessReport>,
    pub defaults: Defaults,
    pub ledgers: Ledgers,
    /// The folder of the snapshots and its error, if the setting `changes` is on and that folder cannot be written.
    pub unusable_snapshots: Option<(PathBuf, io::Error)>,
}

impl<'a> Setup<'a> {
    /// With `acknowledges`, each log that has lost rows is told that the user knows of it.
    pub fn read(
        configs: &ConfigSelection,
        covered: &'a [FileCoverage],
        acknowledges: bool,
        bytes_read: &Arc<AtomicU64>,
    ) -> Self {
        let defaults = Defaults::read().with_missing_files_noted();
        let selected = covered.iter().filter(|covered| covered.is_selected);
        let own = selected.clone().flat_map(|covered| &covered.entries);
        let all = covered.iter().flat_map(|covered| &covered.entries);
        let ledgers = Ledgers::check(own, all, &defaults, acknowledges, bytes_read);
        let harnesses = HarnessReport::all(configs, covered);
        let unreadable = selected.clone().filter(|covered| covered.error.is_some()).collect();
        let mut listed = Vec::new();
        for FileCoverage { file, entries, .. } in selected {
            let has_hooks =
                harnesses.iter().any(|report| Some(report.client) == file.client && report.is_recorded());
            listed.extend(entries.iter().map(|found| Listed {
                file,
                found,
                last: ledgers.last_seen(found),
                has_hooks: (found.state == CoverageState::Remote).then_some(has_hooks),
            }));
        }
        let snapshots = changes::snapshots_folder().ok().filter(|_| defaults.is_on("changes"));
        let unusable_snapshots =
            snapshots.and_then(|folder| files::may_create_in(&folder).err().map(|error| (folder, error)));
        Self { unreadable, listed, harnesses, defaults, ledgers, unusable_snapshots }
    }

    /// Whether any recorder keeps no payloads, by its flags or by the settings.
    pub fn keeps_only_digests(&self) -> bool {
        !self.defaults.keeps_payloads() && self.listed.iter().any(|entry| entry.found.keeps_only_digests)
    }

    /// Whether `status` is to exit 1. With `is_strict`, any gap counts.
    pub fn fails(&self, is_strict: bool) -> bool {
        let Self { listed, harnesses, defaults, ledgers, .. } = self;
        let has_gap = listed.iter().any(|entry| entry.is_uncovered(listed))
            || harnesses.iter().any(HarnessReport::has_gap);
        let has_fault = defaults.mistakes().next().is_some()
            || ledgers.has_problem()
            || self.unusable_snapshots.is_some();
        listed.iter().any(Listed::is_unrecorded) || has_fault || (is_strict && has_gap)
    }
}

/// A server, or a file's hooks.
pub struct Listed<'a> {
    pub file: &'a ConfigFile,
    pub found: &'a Coverage,
    pub last: Option<LastSeen>,
    /// For a remote server that is not recorded: whether its client's hooks record its calls.
    pub has_hooks: Option<bool>,
}

impl Listed<'_> {
    pub fn is_unrecorded(&self) -> bool {
        matches!(self.found.state, CoverageState::Unrecorded | CoverageState::WrapperMissing)
    }

    pub fn is_server(&self) -> bool {
        self.found.hook_gaps.is_none()
    }

    /// Whether this is a server that runs, and that `wrap` cannot reach.
    pub fn is_uncovered(&self, all: &[Listed]) -> bool {
        // An entry without a command may only add settings to a server of another file.
        let completes = |other: &Listed| {
            other.found.state != CoverageState::Elsewhere
                && other.file.client == self.file.client
                && other.found.name == self.found.name
        };
        match self.found.state {
            CoverageState::Remote => true,
            CoverageState::Elsewhere => !all.iter().any(completes),
            _ => false,
        }
    }
}
