//! Which config files `wrap`, `unwrap` and `status` look at.

use std::path::PathBuf;

use super::Failure;
use crate::clients::{
    Client, Config, ConfigError, ConfigFile, Coverage, Scope, Search, Switches, UrlPolicies, shell_line,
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
    /// Only the user's configs, or only those of the project in the working directory
    #[arg(long, conflicts_with = "config")]
    scope: Option<Scope>,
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
        let selected = self.files(false)?;
        let mut others = search.narrowed_to(Vec::new()).files(false);
        others.retain(|other| selected.iter().all(|file| !file.is_same_as(other)));
        let selected = selected.into_iter().map(|file| read(file, true));
        Ok(selected.chain(others.into_iter().map(|file| read(file, false))).collect())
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

/// A file's path, with its client and scope where they are known.
pub fn heading(file: &ConfigFile) -> String {
    let scope = if file.scope == Scope::User { "user" } else { "project" };
    file.client.map_or_else(
        || file.path.display().to_string(),
        |client| format!("{} ({}, {scope})", file.path.display(), client.name()),
    )
}
