//! Why the handlers that are installed in a file may not record all that they could.

use std::path::PathBuf;

use serde::de::IgnoredAny;

use super::codex_trust::{self, Trust};
use super::config::{Config, read_tree};
use super::document::{Node, Syntax};
use super::hook_switches::{self, HookSwitch};
use super::hook_table::HookFiles;
use super::hooks::Installed;
use super::search::{ConfigScope, Search};
use super::{folder_trust, program};
use crate::protocol::harness::{Codex, Harness};

/// From worst to least bad.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookGap {
    /// The harness does not read this file of the project when it is started in the working directory.
    NotRead,
    SwitchedOff(HookSwitch),
    /// The harness runs these hooks only in a folder that the user has trusted, and this one is not.
    FolderUntrusted {
        step: String,
    },
    /// The file has a comment or a trailing comma, for which the harness skips it.
    NotPlainJson,
    /// An event without which calls go unrecorded has no handler.
    Incomplete,
    /// Our handler for an event runs only for what a matcher lets through.
    Narrowed {
        event: String,
        matcher: String,
    },
    WrapperMissing {
        program: String,
    },
    /// Codex has not been told to trust this many of our handlers.
    Untrusted {
        count: usize,
        of: usize,
    },
    /// Calls are recorded, but `wrap --hooks` has something to add or to fix.
    Outdated,
}

impl HookGap {
    /// Whether the same file may work as it is, for a harness that is started in another folder.
    pub fn depends_on_folder(&self) -> bool {
        matches!(self, Self::NotRead | Self::FolderUntrusted { .. })
    }
}

/// All of a file's gaps, the worst first.
pub fn of(config: &Config, files: HookFiles, installed: &Installed, search: &Search) -> Vec<HookGap> {
    let mut gaps =
        Vec::from_iter(hook_switches::find(&config.file, installed, search).map(HookGap::SwitchedOff));
    gaps.extend(in_this_folder(config, files, search));
    let is_json = Syntax::of(&config.file.path) == Syntax::Json;
    if files.needs_plain_json && is_json && serde_json::from_str::<IgnoredAny>(&config.text).is_err() {
        gaps.push(HookGap::NotPlainJson);
    }
    let is_essential = |event: &&str| files.essential_events.is_none_or(|events| events.contains(event));
    if installed.missing_events.iter().any(is_essential) {
        gaps.push(HookGap::Incomplete);
    } else if installed.is_outdated {
        gaps.push(HookGap::Outdated);
    }
    let is_whole = |event: &str| {
        installed.handlers.iter().any(|other| other.event == event && other.narrowing.is_none())
    };
    gaps.extend(installed.handlers.iter().filter(|handler| !is_whole(&handler.event)).find_map(|handler| {
        Some(HookGap::Narrowed { event: handler.event.clone(), matcher: handler.narrowing.clone()? })
    }));
    let mut calls = installed.handlers.iter().map(|handler| &handler.call).chain([&installed.call]);
    if let Some(call) = calls.find(|call| !program::exists(&call.program)) {
        gaps.push(HookGap::WrapperMissing { program: call.program.clone() });
    }
    if files.harness.name() == Codex.name() && config.file.scope != ConfigScope::Managed {
        gaps.extend(distrusted(config, installed, search));
    }
    gaps.sort();
    gaps
}

/// What keeps the harness from loading the file when it is started in the working directory.
fn in_this_folder(config: &Config, files: HookFiles, search: &Search) -> Option<HookGap> {
    let (file, project) = (&config.file, search.project_hooks(files));
    let is_among = |paths: Vec<PathBuf>| paths.iter().any(|path| file.is_at(path));
    let project_folder = if is_among(search.user_paths(files.user)) {
        None
    } else if is_among(project.read_by_harness()) {
        Some(project.folder_of(&file.path))
    } else {
        // Nothing is known of a managed file here, nor of one that `--config` names in some other project.
        return is_among(project.candidates()).then_some(HookGap::NotRead);
    };
    let step = folder_trust::missing_step(file.hooks_client()?, project_folder, search)?;
    Some(HookGap::FolderUntrusted { step })
}

fn distrusted(config: &Config, installed: &Installed, search: &Search) -> Option<HookGap> {
    let file = search.user_paths("{codex}/config.toml").pop()?;
    let of = installed.handlers.len();
    let Some((hooks, settings)) = Node::parse(&config.text, Syntax::Json).ok().zip(read_tree(&file)) else {
        return Some(HookGap::Untrusted { count: of, of });
    };
    let trust = |handler| codex_trust::of(handler, &config.file.path, &hooks, &settings);
    let trusts: Vec<_> = installed.handlers.iter().map(trust).collect();
    if trusts.contains(&Trust::Disabled) {
        return Some(HookGap::SwitchedOff(HookSwitch::in_file("`enabled = false` under hooks.state", &file)));
    }
    let count = trusts.iter().filter(|&&trust| trust == Trust::Untrusted).count();
    (count > 0).then_some(HookGap::Untrusted { count, of })
}
