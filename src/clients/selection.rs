//! The config files that a command's arguments select, and how far the entries in each are recorded.

use std::path::{Path, PathBuf};

use super::config::{Config, ConfigError};
use super::coverage::{Coverage, CoverageState};
use super::hook_gaps::HookGap;
use super::managed;
use super::remote::UrlPolicies;
use super::search::{ConfigFile, ConfigScope, Search};
use super::shell::shell_line;
use super::switches::Switches;
use super::table::Client;

pub struct ConfigSelection {
    pub search: Search,
    /// The one file that takes the place of the clients' usual ones.
    pub config: Option<PathBuf>,
}

/// What one file has, or why that is unknown.
pub struct FileCoverage {
    pub file: ConfigFile,
    /// False for a file that the arguments leave out.
    pub is_selected: bool,
    pub entries: Vec<Coverage>,
    pub error: Option<ConfigError>,
}

impl ConfigSelection {
    /// The files to look at. With `new_hooks`, also the files for hooks that do not exist yet.
    pub fn files(&self, new_hooks: bool) -> Vec<ConfigFile> {
        match &self.config {
            Some(path) => vec![self.search.given(path, new_hooks)],
            None if new_hooks => self.without_managed_harnesses(self.search.files(true)),
            None => self.search.files(false),
        }
    }

    /// The harnesses that managed hooks record. They get none of the user's hooks, since each event would then come twice.
    /// Arguments that name a file, a client or a scope overrule that.
    pub fn left_to_managed_hooks(&self) -> Vec<Client> {
        if self.config.is_some() || !self.search.clients.is_empty() || self.search.scope.is_some() {
            return Vec::new();
        }
        let recording = recording_hooks(&self.coverage()).into_iter();
        recording
            .filter(|(_, scope)| *scope == ConfigScope::Managed)
            .filter_map(|(client, _)| client)
            .collect()
    }

    fn without_managed_harnesses(&self, mut files: Vec<ConfigFile>) -> Vec<ConfigFile> {
        let managed = self.left_to_managed_hooks();
        files.retain_mut(|file| {
            let is_managed = file.hooks_client().is_some_and(|client| managed.contains(&client));
            file.wants_hooks &= !is_managed;
            !is_managed || file.path.exists()
        });
        files
    }

    /// Reads the selected files, and then all others, whose entries may share a ledger or a harness with theirs.
    pub fn coverage(&self) -> Vec<FileCoverage> {
        let search = &self.search;
        let (switches, policies) = (Switches::read(search), UrlPolicies::read(search));
        let read = |file: ConfigFile, is_selected| {
            let config = Config::read(file.clone());
            let of_config = |config| Coverage::of(config, search, &switches, &policies);
            let entries = config.iter().flat_map(of_config).collect();
            FileCoverage { file, is_selected, entries, error: config.err() }
        };
        let managed = |clients| managed::files(clients, Path::new("/"), false);
        let mut selected = self.files(false);
        if matches!(search.scope, None | Some(ConfigScope::Managed)) && self.config.is_none() {
            selected.extend(managed(search.clients()));
        }
        let everywhere = search.narrowed_to(Vec::new());
        let mut others = [everywhere.files(false), managed(everywhere.clients())].concat();
        others.retain(|other| selected.iter().all(|file| !file.is_same_as(other)));
        let selected = selected.into_iter().map(|file| read(file, true));
        let mut covered: Vec<_> = selected.chain(others.into_iter().map(|file| read(file, false))).collect();
        excuse_idle_hooks(&mut covered);
        covered
    }

    /// The `wrap` command that reaches the selected files.
    pub fn wrap_command(&self) -> String {
        match &self.config {
            Some(path) => {
                format!("arcaeon-adapter wrap --config {}", shell_line(&[path.display().to_string()]))
            }
            None => "arcaeon-adapter wrap".into(),
        }
    }
}

/// The harness and the scope of each file whose hooks record.
fn recording_hooks(covered: &[FileCoverage]) -> Vec<(Option<Client>, ConfigScope)> {
    let records = |entry: &Coverage| entry.hook_gaps.is_some() && entry.is_recorded();
    let recorded = covered.iter().filter(|found| found.entries.iter().any(records));
    recorded.map(|found| (found.file.hooks_client(), found.file.scope)).collect()
}

/// Marks hooks that do not run as `disabled`, where nothing is lost by that. Managed hooks that record a harness make
/// up for any gap in the user's own. Other hooks that record it make up for a file that does not apply in this folder.
fn excuse_idle_hooks(covered: &mut [FileCoverage]) {
    let recording = recording_hooks(covered);
    for FileCoverage { file, entries, .. } in
        covered.iter_mut().filter(|found| found.file.scope != ConfigScope::Managed)
    {
        let is_managed = recording.contains(&(file.hooks_client(), ConfigScope::Managed));
        let is_recorded = recording.iter().any(|(client, _)| *client == file.hooks_client());
        for hooks in entries.iter_mut().filter(|entry| !entry.is_recorded()) {
            let Some(gaps) = &mut hooks.hook_gaps else { continue };
            if is_managed || (is_recorded && gaps.iter().any(HookGap::depends_on_folder)) {
                hooks.state = CoverageState::Disabled;
                gaps.clear();
            }
        }
    }
}
