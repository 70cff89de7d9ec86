//! Which config files `wrap`, `unwrap` and `status` look at.

use std::path::PathBuf;

use super::Failure;
use super::reading::terminal_columns;
use crate::clients::{Client, ConfigScope, ConfigSelection, Search};
use crate::ledger::location;
use crate::output::screen::Screen;

#[derive(Clone, clap::Args)]
pub struct Configs {
    /// Only these clients [default: all]
    #[arg(value_name = "CLIENT")]
    pub clients: Vec<Client>,
    /// This file, instead of the clients' usual ones
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Only these configs
    #[arg(long, conflicts_with = "config")]
    pub scope: Option<ConfigScope>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Configs {
    /// The usual files of all clients, or else this one.
    pub fn all_or(config: Option<PathBuf>) -> Self {
        Self { clients: Vec::new(), config, scope: None, json: false }
    }

    pub fn select(self) -> Result<ConfigSelection, Failure> {
        let home = location::home()?;
        let cwd = std::env::current_dir().map_err(Failure::could_not_look)?;
        Ok(ConfigSelection {
            search: Search { clients: self.clients, scope: self.scope, home, cwd },
            config: self.config,
        })
    }
}

/// The screen of a command that speaks of these configs.
pub fn screen_for(configs: &ConfigSelection) -> Screen {
    Screen::new(terminal_columns(), &configs.search.home)
}
