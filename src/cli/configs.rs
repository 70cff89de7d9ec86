//! Which config files `wrap`, `unwrap` and `status` look at.

use std::path::PathBuf;

use super::Failure;
use crate::clients::{Client, ConfigFile, Scope, Search};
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

impl Configs {
    pub fn search(&self) -> Result<Search, Failure> {
        let home = location::home().map_err(Failure::could_not_look)?;
        let cwd = std::env::current_dir().map_err(Failure::could_not_look)?;
        Ok(Search { clients: self.clients.clone(), scope: self.scope, home, cwd })
    }

    /// The files to look at. With `new_hooks`, also the files for hooks that do not exist yet.
    pub fn files(&self, new_hooks: bool) -> Result<Vec<ConfigFile>, Failure> {
        let search = self.search()?;
        Ok(self.config.as_ref().map_or_else(|| search.files(new_hooks), |path| vec![search.given(path)]))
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
