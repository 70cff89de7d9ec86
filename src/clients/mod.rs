//! Finds MCP clients' configs, and puts the recorder into them and takes it out.
//!
//! Edits of servers are splices into the file's own text, so all that they do not touch survives byte for byte.

pub mod backups;
mod bridging;
mod codex_trust;
mod config;
mod coverage;
mod document;
mod entry;
mod flags;
mod folder_trust;
mod harness_report;
mod hook_gaps;
mod hook_switches;
mod hook_table;
mod hooks;
#[cfg(feature = "network")]
pub mod launch;
mod layers;
mod made_folders;
pub mod managed;
mod prefix;
mod program;
mod project_hooks;
#[cfg(feature = "network")]
pub mod reach;
mod remote;
mod rewrite;
mod sandbox;
mod save;
mod search;
mod selection;
mod shell;
mod staging;
mod switches;
mod system;
mod table;
mod vendor;
mod worktree;

pub use bridging::RemoteVerdict;
pub use config::Config;
pub use coverage::{Coverage, CoverageState, Via};
use entry::Transport;
pub use flags::Flags;
pub use harness_report::HarnessReport;
pub use hook_gaps::HookGap;
use prefix::Prefix;
pub use prefix::own_words;
pub use program::Program;
pub use remote::OUR_PREFIX;
#[cfg(feature = "network")]
pub use remote::shown_url;
pub use rewrite::{Change, Direction, Edit, WrapRequest, unwrap, wrap};
pub use sandbox::Sandbox;
pub use search::{ConfigFile, ConfigScope, Search};
pub use selection::{ConfigSelection, FileCoverage};
pub use shell::shell_line;
pub use table::{Client, is_settings_file};
pub use vendor::Vendor;
