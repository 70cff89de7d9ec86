//! Which config files `wrap`, `unwrap` and `status` look at.

use std::path::{Path, PathBuf};

use super::Failure;
use crate::clients::{
    Client, Config, ConfigError, ConfigFile, Coverage, CoverageState, HookGap, Scope, Search, Switches,
    UrlPolicies, managed, shell_line,
};
use crate::ledger::location;

#[derive(clap::Args)]
pub struct Configs {
    /// Only these clients [default: all]
    #[arg(value_name = "CLIENT")]
    pub clients: Vec<Client>,
    /// This file, instead of the clients' usual ones
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Only these configs
    #[arg(long, conflicts_with = "config")]
    pub scope: Option<Scope>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

/// What one file has, or why that is unknown.
pub struct FileCoverage {
    pub file: ConfigFile,
    /// False for a file that the arguments leave out.
    pub is_selected: bool,
    pub entries: Vec<Coverage>,
    pub error: Option<ConfigError>,
}

impl Configs {
    /// The usual files of all clients, or else this one.
    pub fn all_or(config: Option<PathBuf>) -> Self {
        Self { clients: Vec::new(), config, scope: None, json: false }
    }

    pub fn search(&self) -> Result<Search, Failure> {
        let home = location::home().map_err(Failure::could_not_look)?;
        let cwd = std::env::current_dir().map_err(Failure::could_not_look)?;
        Ok(Search { clients: self.clients.clone(), scope: self.scope, home, cwd })
    }

    /// The files to look at. With `new_hooks`, also the files for hooks that do not exist yet.
    pub fn files(&self, new_hooks: bool) -> Result<Vec<ConfigFile>, Failure> {
        let search = self.search()?;
        Ok(self
            .config
            .as_ref()
            .map_or_else(|| search.files(new_hooks), |path| vec![search.given(path, new_hooks)]))
    }

    /// Reads the selected files, and then all others, whose entries may share a ledger or a harness with theirs.
    pub fn coverage(&self) -> Result<Vec<FileCoverage>, Failure> {
        let search = self.search()?;
        let switches = Switches::read(&search);
        let policies = UrlPolicies::read(&search);
        let read = |file: ConfigFile, is_selected| {
            let config = Config::read(file.clone());
            let entries = config
                .iter()
                .flat_map(|config| Coverage::of(config, &search, &switches, &policies))
                .collect();
            FileCoverage { file, is_selected, entries, error: config.err() }
        };
        let managed = |clients| managed::files(clients, Path::new("/"), false);
        let mut selected = self.files(false)?;
        if matches!(self.scope, None | Some(Scope::Managed)) && self.config.is_none() {
            selected.extend(managed(search.clients()));
        }
        let everywhere = search.narrowed_to(Vec::new());
        let mut others = [everywhere.files(false), managed(everywhere.clients())].concat();
        others.retain(|other| selected.iter().all(|file| !file.is_same_as(other)));
        let selected = selected.into_iter().map(|file| read(file, true));
        let mut covered: Vec<_> = selected.chain(others.into_iter().map(|file| read(file, false))).collect();
        excuse_idle_hooks(&mut covered);
        Ok(covered)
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

/// Marks hooks that do not run as `disabled`, where nothing is lost by that. Managed hooks that record a harness make
/// up for any gap in the user's own. Other hooks that record it make up for a file that does not apply in this folder.
fn excuse_idle_hooks(covered: &mut [FileCoverage]) {
    let records = |entry: &Coverage| entry.hook_gaps.is_some() && entry.is_recorded();
    let recording: Vec<_> = covered
        .iter()
        .filter(|found| found.entries.iter().any(records))
        .map(|found| (found.file.hooks_client(), found.file.scope))
        .collect();
    for FileCoverage { file, entries, .. } in
        covered.iter_mut().filter(|found| found.file.scope != Scope::Managed)
    {
        let is_managed = recording.contains(&(file.hooks_client(), Scope::Managed));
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

/// A file's path, with its client and scope where they are known.
pub fn heading(file: &ConfigFile) -> String {
    let scope = file.scope.name();
    file.client.map_or_else(
        || file.path.display().to_string(),
        |client| format!("{} ({}, {scope})", file.path.display(), client.name()),
    )
}
