//! Servers that a client has been told not to start, by a setting outside their own entries.
//!
//! Such settings may differ between projects. Those of the working directory count.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::config::{Config, read_tree};
use super::document::Node;
use super::entry::ServerEntry;
use super::project_hooks::claude_settings;
use super::search::{ConfigFile, ConfigScope, Search};
use super::table::Client;

pub struct Switches {
    installed: Vec<Client>,
    claude: ClaudeSwitches,
    gemini: GeminiSwitches,
    copilot_disabled: Vec<String>,
    /// opencode merges its files key by key, so one file can switch another's server on or off.
    opencode_enabled: HashMap<String, bool>,
}

impl Switches {
    pub fn read(search: &Search) -> Self {
        let copilot = trees(search.user_paths("{copilot}/settings.json"));
        Self {
            installed: Client::all().filter(|&client| search.is_installed(client)).collect(),
            claude: ClaudeSwitches::read(search),
            gemini: GeminiSwitches::read(search),
            copilot_disabled: names(&copilot, &["disabledMcpServers"]),
            opencode_enabled: opencode_enabled(search),
        }
    }

    /// Whether no client starts this server. Of several that read its file, those that are not installed do not count.
    pub fn is_off(&self, file: &ConfigFile, entry: &ServerEntry) -> bool {
        let is_off_in = |client: &Client| self.is_off_in(*client, file, entry);
        let mut installed = file.readers.iter().filter(|client| self.installed.contains(client));
        if file.readers.is_empty() {
            return entry.enabled == Some(false);
        }
        file.readers.iter().any(is_off_in) && installed.all(is_off_in)
    }

    fn is_off_in(&self, client: Client, file: &ConfigFile, entry: &ServerEntry) -> bool {
        let name = entry.name().to_owned();
        let is_listed = match client {
            Client::ClaudeCode => self.claude.is_off(file, entry),
            Client::Gemini => self.gemini.is_off(&name),
            Client::Copilot => self.copilot_disabled.contains(&name),
            Client::Opencode => {
                return self.opencode_enabled.get(&name).copied().or(entry.enabled) == Some(false);
            }
            _ => false,
        };
        is_listed || entry.enabled == Some(false)
    }
}

fn trees(paths: impl IntoIterator<Item = PathBuf>) -> Vec<Node> {
    paths.into_iter().filter_map(|path| read_tree(&path)).collect()
}

/// The strings of the list at `keys`, in all of these trees together.
fn names<'a>(trees: impl IntoIterator<Item = &'a Node>, keys: &[&str]) -> Vec<String> {
    let lists = trees.into_iter().filter_map(|tree| tree.at(keys)?.items());
    lists.flatten().filter_map(Node::text).map(String::from).collect()
}

struct ClaudeSwitches {
    /// The working directory's project, as `projects` in the user's file names it.
    project: PathBuf,
    /// For each project, the servers of any scope that are switched off in it.
    disabled: HashMap<PathBuf, Vec<String>>,
    /// The servers of `.mcp.json` files that the user has turned down.
    refused: Vec<String>,
}

impl ClaudeSwitches {
    fn read(search: &Search) -> Self {
        let project = search.work_tree().main_root;
        let state = trees(search.user_paths("{claude-state}/.claude.json"));
        let projects = || state.iter().filter_map(|state| state.get("projects")).flat_map(Node::members);
        let this_project =
            projects().filter(|member| Path::new(&member.name) == project).map(|member| &member.value);
        let mut settings = search.user_paths("{claude}/settings.json");
        settings.extend(claude_settings(&search.work_tree()));
        Self {
            refused: names(trees(settings).iter().chain(this_project), &["disabledMcpjsonServers"]),
            disabled: projects()
                .map(|member| (PathBuf::from(&member.name), names([&member.value], &["disabledMcpServers"])))
                .collect(),
            project,
        }
    }

    fn is_off(&self, file: &ConfigFile, entry: &ServerEntry) -> bool {
        let name = entry.name().to_owned();
        let project = entry.project().map_or(self.project.as_path(), Path::new);
        self.disabled.get(project).is_some_and(|names| names.contains(&name))
            || (file.path.ends_with(".mcp.json") && self.refused.contains(&name))
    }
}

struct GeminiSwitches {
    excluded: Vec<String>,
    /// If any are listed, no others start.
    allowed: Vec<String>,
    /// What `gemini mcp disable` has stored, in lower case.
    disabled: Vec<String>,
}

impl GeminiSwitches {
    fn read(search: &Search) -> Self {
        let mut paths = search.user_paths("{gemini}/.gemini/settings.json");
        paths.push(search.cwd.join(".gemini/settings.json"));
        let settings = trees(paths);
        let stored = trees(search.user_paths("{gemini}/.gemini/mcp-server-enablement.json"));
        let servers = stored.iter().flat_map(Node::members);
        let disabled =
            servers.filter(|member| member.value.get("enabled").and_then(Node::flag) == Some(false));
        Self {
            excluded: names(&settings, &["mcp", "excluded"]),
            allowed: names(&settings, &["mcp", "allowed"]),
            disabled: disabled.map(|member| member.name.clone()).collect(),
        }
    }

    fn is_off(&self, name: &String) -> bool {
        let is_allowed = self.allowed.is_empty() || self.allowed.contains(name);
        !is_allowed || self.excluded.contains(name) || self.disabled.contains(&name.to_lowercase())
    }
}

/// The last word on each server: a project's file wins over the user's, and an inner folder's over an outer one's.
fn opencode_enabled(search: &Search) -> HashMap<String, bool> {
    let mut files = search.narrowed_to(vec![Client::Opencode]).files(false);
    files.sort_by_key(|file| (file.scope == ConfigScope::Project).then(|| file.path.components().count()));
    let configs = files.into_iter().filter_map(|file| Config::read(file).ok());
    let entries = configs.flat_map(|config| config.entries);
    entries.filter_map(|entry| Some((entry.name().to_owned(), entry.enabled?))).collect()
}
