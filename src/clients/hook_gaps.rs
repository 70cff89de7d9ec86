//! Why the handlers that are installed in a file may not record all that they could.

use std::path::{Path, PathBuf};

use super::codex_trust::{self, Trust};
use super::config::{Config, read_tree};
use super::document::{Node, Syntax};
use super::hook_table::{HookFiles, HookSwitch};
use super::hooks::Installed;
use super::project_hooks::ProjectHooks;
use super::search::{Scope, Search};
use super::{managed, program};
use crate::protocol::harness::{Codex, Harness};

/// From worst to least bad.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookGap {
    /// The harness does not read this file of the project when it is started in the working directory.
    NotRead,
    SwitchedOff {
        setting: String,
        file: PathBuf,
    },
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
    /// Calls are recorded, but `wrap --hooks` has something to add or to mend.
    Outdated,
}

impl HookGap {
    /// Whether the same file may work as it is, for a harness that is started in another folder.
    pub fn depends_on_folder(&self) -> bool {
        matches!(self, Self::NotRead)
    }
}

/// All of a file's gaps, the worst first.
pub fn of(config: &Config, files: HookFiles, installed: &Installed, search: &Search) -> Vec<HookGap> {
    let mut gaps = Vec::from_iter(files.switch.and_then(|switch| switched_off(config, switch, search)));
    let project = search.project_hooks(files);
    if is_of_this_project(config, &project, search)
        && !project.read_by_harness().iter().any(|path| config.file.is_at(path))
    {
        gaps.push(HookGap::NotRead);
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
    if files.harness.name() == Codex.name() && config.file.scope != Scope::Managed {
        gaps.extend(distrusted(config, installed, search));
    }
    gaps.sort();
    gaps
}

/// False for the user's own file, and for a file that `--config` names in some other project.
fn is_of_this_project(config: &Config, project: &ProjectHooks, search: &Search) -> bool {
    let is_among = |paths: Vec<PathBuf>| paths.iter().any(|path| config.file.is_at(path));
    is_among(project.candidates()) && !is_among(search.user_paths(project.files.user))
}

/// Of the files that have the setting, the last one decides.
fn switched_off(config: &Config, switch: HookSwitch, search: &Search) -> Option<HookGap> {
    let mut paths = vec![config.file.path.clone()];
    paths.extend(search.user_paths(switch.user));
    for name in switch.project {
        paths.extend([search.project_root(), &search.cwd].map(|folder| folder.join(name)));
    }
    if config.file.scope == Scope::Managed {
        paths = managed::switch_files(&config.file);
    }
    let value_in = |path: &Path| read_tree(path)?.at(switch.keys)?.flag();
    let (value, file) = paths.into_iter().rev().find_map(|path| Some((value_in(&path)?, path)))?;
    (value == switch.off).then(|| HookGap::SwitchedOff { setting: switch.keys.join("."), file })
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
        return Some(HookGap::SwitchedOff { setting: "`enabled = false` under hooks.state".into(), file });
    }
    let count = trusts.iter().filter(|&&trust| trust == Trust::Untrusted).count();
    (count > 0).then_some(HookGap::Untrusted { count, of })
}
