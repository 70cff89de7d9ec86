//! The one table of clients: where each keeps its servers.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::protocol::harness::{self, Harness};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    Vscode,
    Windsurf,
    Gemini,
    Codex,
    Zed,
    Opencode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    User,
    Project,
}

/// A user path starts with one of the folders that [`Search::folder`] knows. A `*` stands for each folder or
/// key at its place.
struct Layout {
    user: &'static [&'static str],
    project: &'static [&'static str],
    /// Where in a file the map of servers stands.
    keys: &'static [&'static str],
    /// The user's file of hooks, and the project's.
    hooks: Option<(&'static dyn Harness, [&'static str; 2])>,
}

impl Client {
    fn layout(self) -> Layout {
        let servers = |user, project, keys| Layout { user, project, keys, hooks: None };
        match self {
            Self::ClaudeDesktop => servers(
                &["app/Claude/claude_desktop_config.json", "msix/Claude/claude_desktop_config.json"],
                &[],
                &["mcpServers"],
            ),
            Self::ClaudeCode => Layout {
                hooks: Some((&harness::ClaudeCode, ["claude/settings.json", ".claude/settings.local.json"])),
                ..servers(
                    &["claude-state/.claude.json"],
                    &[".mcp.json"],
                    &["mcpServers", "projects/*/mcpServers"],
                )
            },
            Self::Cursor => servers(&["home/.cursor/mcp.json"], &[".cursor/mcp.json"], &["mcpServers"]),
            Self::Vscode => servers(
                &[
                    "app/Code/User/mcp.json",
                    "app/Code/User/profiles/*/mcp.json",
                    "app/Code - Insiders/User/mcp.json",
                    "app/Code/User/settings.json",
                    "copilot/mcp-config.json",
                ],
                &[".vscode/mcp.json", ".mcp.json"],
                &["servers", "mcpServers", "mcp/servers"],
            ),
            Self::Windsurf => servers(
                &["home/.codeium/windsurf/mcp_config.json", "config/devin/mcp_config.json"],
                &[".devin/mcp_config.json"],
                &["mcpServers"],
            ),
            Self::Gemini => {
                servers(&["gemini/.gemini/settings.json"], &[".gemini/settings.json"], &["mcpServers"])
            }
            Self::Codex => Layout {
                hooks: Some((&harness::Codex, ["codex/hooks.json", ".codex/hooks.json"])),
                ..servers(&["codex/config.toml"], &[".codex/config.toml"], &["mcp_servers"])
            },
            Self::Zed => {
                servers(&["config/zed/settings.json"], &[".zed/settings.json"], &["context_servers"])
            }
            Self::Opencode => servers(
                &["dot-config/opencode/opencode.json", "dot-config/opencode/opencode.jsonc", "opencode"],
                &["opencode.json", "opencode.jsonc"],
                &["mcp"],
            ),
        }
    }

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// A file that may hold servers or hooks.
#[derive(Clone, Debug)]
pub struct Place {
    pub path: PathBuf,
    /// Unknown for a file that was given by its path alone.
    pub client: Option<Client>,
    pub scope: Scope,
    pub keys: Vec<&'static str>,
    /// The harness whose hooks belong in this file.
    pub harness: Option<&'static dyn Harness>,
}

impl Place {
    /// Whether a team is likely to have the file in version control.
    pub fn is_shared(&self) -> bool {
        self.scope == Scope::Project && !self.path.ends_with("settings.local.json")
    }
}

/// Which files to look at.
pub struct Search {
    /// Empty for all.
    pub clients: Vec<Client>,
    pub scope: Option<Scope>,
    pub home: PathBuf,
    pub cwd: PathBuf,
}

impl Search {
    fn clients(&self) -> &[Client] {
        if self.clients.is_empty() { Client::value_variants() } else { &self.clients }
    }

    fn folder(&self, name: &str) -> Option<PathBuf> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let or_home = |name, folder| variable(name).unwrap_or_else(|| self.home.join(folder));
        let xdg = || or_home("XDG_CONFIG_HOME", ".config");
        Some(match (name, std::env::consts::OS) {
            ("app" | "config", "windows") => or_home("APPDATA", "AppData/Roaming"),
            ("app", "macos") => self.home.join("Library/Application Support"),
            ("app" | "config" | "dot-config", _) => xdg(),
            ("msix", _) => or_home("LOCALAPPDATA", "AppData/Local")
                .join("Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming"),
            ("claude", _) => or_home("CLAUDE_CONFIG_DIR", ".claude"),
            ("claude-state", _) => or_home("CLAUDE_CONFIG_DIR", ""),
            ("copilot", _) => or_home("COPILOT_HOME", ".copilot"),
            ("gemini", _) => or_home("GEMINI_CLI_HOME", ""),
            ("codex", _) => or_home("CODEX_HOME", ".codex"),
            ("opencode", _) => variable("OPENCODE_CONFIG")?,
            _ => self.home.clone(),
        })
    }

    fn user_paths(&self, pattern: &str) -> Vec<PathBuf> {
        let mut parts = pattern.split('/');
        let start = parts.next().and_then(|name| self.folder(name));
        parts.fold(Vec::from_iter(start), |paths, part| {
            let children = |path: PathBuf| {
                std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path())
            };
            if part == "*" {
                paths.into_iter().flat_map(children).collect()
            } else {
                paths.iter().map(|path| path.join(part)).collect()
            }
        })
    }

    /// The working directory and, inside a git work tree, those above it up to that tree's root.
    fn project_folders(&self) -> Vec<&Path> {
        let below_home =
            || self.cwd.ancestors().enumerate().take_while(|&(up, folder)| up == 0 || folder != self.home);
        let root = below_home().find(|(_, folder)| folder.join(".git").exists()).map_or(0, |(up, _)| up);
        self.cwd.ancestors().take(root + 1).collect()
    }

    /// The config files that exist. With `new_hooks`, also the files in which hooks are to be installed: the
    /// user's unless the scope says otherwise, for each harness that was named or is installed.
    pub fn places(&self, new_hooks: bool) -> Vec<Place> {
        let mut places: Vec<Place> = Vec::new();
        let mut add = |place: Place| {
            let same = |other: &&mut Place| {
                other.path == place.path || same_file::is_same_file(&other.path, &place.path).unwrap_or(false)
            };
            match places.iter_mut().find(same) {
                Some(other) => other.keys.extend(place.keys),
                None => places.push(place),
            }
        };
        for scope in [Scope::User, Scope::Project]
            .into_iter()
            .filter(|&scope| self.scope.is_none_or(|only| only == scope))
        {
            for &client in self.clients() {
                let layout = client.layout();
                let paths = |pattern: &str| match scope {
                    Scope::User => self.user_paths(pattern),
                    Scope::Project => {
                        self.project_folders().iter().map(|folder| folder.join(pattern)).collect()
                    }
                };
                let place = |path, keys: &[_], harness| Place {
                    path,
                    client: Some(client),
                    scope,
                    keys: keys.to_vec(),
                    harness,
                };
                let patterns = if scope == Scope::User { layout.user } else { layout.project };
                let existing =
                    patterns.iter().flat_map(|pattern| paths(pattern)).filter(|path| path.is_file());
                existing.for_each(|path| add(place(path, layout.keys, None)));

                let Some((harness, files)) = layout.hooks else { continue };
                let mut hook_files = paths(files[scope as usize]);
                if new_hooks {
                    let is_installed =
                        self.user_paths(files[0]).iter().any(|path| path.parent().is_some_and(Path::exists));
                    let wanted = scope == self.scope.unwrap_or(Scope::User)
                        && (is_installed || !self.clients.is_empty());
                    hook_files = hook_files.pop().filter(|_| wanted).into_iter().collect();
                } else {
                    let shared = (client == Client::ClaudeCode && scope == Scope::Project)
                        .then(|| paths(".claude/settings.json"));
                    hook_files = hook_files
                        .into_iter()
                        .chain(shared.unwrap_or_default())
                        .filter(|path| path.is_file())
                        .collect();
                }
                hook_files.into_iter().for_each(|path| add(place(path, &[], Some(harness))));
            }
        }
        places
    }

    /// The place of a file that the user named.
    pub fn given(&self, path: &Path) -> Place {
        let path = self.cwd.join(path);
        let everywhere = Self {
            clients: self.clients.clone(),
            scope: None,
            home: self.home.clone(),
            cwd: self.cwd.clone(),
        };
        if let Some(known) = everywhere.places(false).into_iter().find(|place| place.path == path) {
            return known;
        }
        let owns = |client: &&Client| client.layout().project.iter().any(|name| path.ends_with(name));
        let client = self.clients.first().or_else(|| self.clients().iter().find(owns)).copied();
        let in_git = path
            .ancestors()
            .take_while(|folder| *folder != self.home)
            .any(|folder| folder.join(".git").exists());
        let is_project = in_git || Client::value_variants().iter().any(|client| owns(&client));
        let is_json = path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("toml"));
        let guessed = if path.ends_with("hooks.json") { Client::Codex } else { Client::ClaudeCode };
        let harness =
            client.unwrap_or(guessed).layout().hooks.filter(|_| is_json && !path.ends_with(".mcp.json"));
        Place {
            keys: self.clients().iter().flat_map(|client| client.layout().keys).copied().collect(),
            scope: if is_project { Scope::Project } else { Scope::User },
            harness: harness.map(|(harness, _)| harness),
            client,
            path,
        }
    }
}
