//! Finds the clients' files on this machine.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::document::Syntax;
use super::table::{Client, Climb, HookFiles};
use crate::protocol::harness::Harness;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    User,
    Project,
}

/// A file that may hold servers or hooks.
#[derive(Clone, Debug)]
pub struct ConfigFile {
    pub path: PathBuf,
    /// Unknown for a file that was given by its path alone.
    pub client: Option<Client>,
    /// Of the clients that were searched, all that read this file. `client` is the first.
    pub readers: Vec<Client>,
    pub scope: Scope,
    pub keys: Vec<&'static str>,
    /// The harness whose hooks belong in this file.
    pub harness: Option<&'static dyn Harness>,
}

impl ConfigFile {
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.path == other.path || same_file::is_same_file(&self.path, &other.path).unwrap_or(false)
    }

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

    /// A search of both scopes for these clients, or for all if none is given.
    pub fn narrowed_to(&self, clients: Vec<Client>) -> Self {
        Self { clients, scope: None, home: self.home.clone(), cwd: self.cwd.clone() }
    }

    pub fn is_installed(&self, client: Client) -> bool {
        client
            .layout()
            .folders
            .iter()
            .flat_map(|pattern| self.user_paths(pattern))
            .any(|folder| folder.is_dir())
    }

    /// The folder that a name at the start of a user path stands for, on this system and with these variables.
    fn folder(&self, name: &str) -> Option<PathBuf> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let or_home = |name, folder| variable(name).unwrap_or_else(|| self.home.join(folder));
        let xdg = || or_home("XDG_CONFIG_HOME", ".config");
        Some(match (name, std::env::consts::OS) {
            ("{app}" | "{config}", "windows") => or_home("APPDATA", "AppData/Roaming"),
            ("{app}", "macos") => self.home.join("Library/Application Support"),
            ("{app}" | "{config}" | "{dot-config}", _) => xdg(),
            ("{zed}", "windows") => self.folder("{config}")?.join("Zed"),
            ("{zed}", "macos") => self.home.join(".config/zed"),
            ("{zed}", _) => xdg().join("zed"),
            ("{msix}", _) => or_home("LOCALAPPDATA", "AppData/Local")
                .join("Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming"),
            ("{claude}", _) => or_home("CLAUDE_CONFIG_DIR", ".claude"),
            ("{claude-state}", _) => or_home("CLAUDE_CONFIG_DIR", ""),
            ("{copilot}", _) => or_home("COPILOT_HOME", ".copilot"),
            ("{gemini}", _) => or_home("GEMINI_CLI_HOME", ""),
            ("{codex}", _) => or_home("CODEX_HOME", ".codex"),
            ("{opencode}", _) => variable("OPENCODE_CONFIG")?,
            ("{opencode-folder}", _) => variable("OPENCODE_CONFIG_DIR")?,
            ("{home}", _) => self.home.clone(),
            _ => unreachable!("the table of clients names an unknown folder, {name}"),
        })
    }

    pub(super) fn user_paths(&self, pattern: &str) -> Vec<PathBuf> {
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

    /// The root of the git work tree that holds the working directory. A home folder that is kept in git does not count.
    fn git_root(&self) -> Option<&Path> {
        let mut below_home =
            self.cwd.ancestors().take_while(|&folder| folder == self.cwd || folder != self.home);
        below_home.find(|folder| folder.join(".git").exists())
    }

    pub(super) fn project_root(&self) -> &Path {
        self.git_root().unwrap_or(&self.cwd)
    }

    /// The working directory, and the folders above it in which a client looks for a project's files.
    fn project_folders(&self, climb: Climb) -> impl Iterator<Item = &Path> {
        let last = match climb {
            Climb::GitRoot => Some(self.project_root()),
            Climb::GitRootOrTop => self.git_root(),
            Climb::Top => None,
        };
        self.cwd.ancestors().take_while(move |folder| last.is_none_or(|last| folder.starts_with(last)))
    }

    fn paths(&self, scope: Scope, pattern: &str, climb: Climb) -> Vec<PathBuf> {
        match scope {
            Scope::User => self.user_paths(pattern),
            Scope::Project => self.project_folders(climb).map(|folder| folder.join(pattern)).collect(),
        }
    }

    fn existing(&self, scope: Scope, patterns: &[&str], climb: Climb) -> Vec<PathBuf> {
        patterns
            .iter()
            .flat_map(|pattern| self.paths(scope, pattern, climb))
            .filter(|path| path.is_file())
            .collect()
    }

    /// The file into which hooks are to be installed in this scope, if any. It need not exist yet.
    fn new_hook_file(&self, scope: Scope, files: HookFiles) -> Option<PathBuf> {
        let is_installed =
            self.user_paths(files.user).iter().any(|path| path.parent().is_some_and(Path::exists));
        let is_named = !self.clients.is_empty();
        if scope != self.scope.unwrap_or(Scope::User) || !(is_installed || is_named) {
            return None;
        }
        // Of a project's folders, the last is its root.
        self.paths(scope, if scope == Scope::User { files.user } else { files.project[0] }, Climb::GitRoot)
            .pop()
    }

    fn files_of(&self, client: Client, scope: Scope, new_hooks: bool) -> Vec<ConfigFile> {
        let layout = client.layout();
        let file = |path, keys: &[_], harness| ConfigFile {
            path,
            client: Some(client),
            readers: vec![client],
            scope,
            keys: keys.to_vec(),
            harness,
        };
        let server_files = self.existing(
            scope,
            if scope == Scope::User { layout.user } else { layout.project },
            layout.climb,
        );
        let mut files: Vec<_> = server_files.into_iter().map(|path| file(path, layout.keys, None)).collect();
        if let Some(hooks) = layout.hooks {
            let hook_files = match scope {
                _ if new_hooks => Vec::from_iter(self.new_hook_file(scope, hooks)),
                Scope::User => self.existing(scope, &[hooks.user], Climb::GitRoot),
                Scope::Project => self.existing(scope, hooks.project, Climb::GitRoot),
            };
            files.extend(hook_files.into_iter().map(|path| file(path, &[], Some(hooks.harness))));
        }
        files
    }

    /// The files of servers that exist, and the files of hooks. Those are the ones that exist or, with `new_hooks`,
    /// the ones to install into. A file that several clients read is listed once.
    pub fn files(&self, new_hooks: bool) -> Vec<ConfigFile> {
        let scopes = self.scope.map_or(vec![Scope::User, Scope::Project], |scope| vec![scope]);
        let mut files: Vec<ConfigFile> = Vec::new();
        for scope in scopes {
            for file in self.clients().iter().flat_map(|&client| self.files_of(client, scope, new_hooks)) {
                match files.iter_mut().find(|other| other.is_same_as(&file)) {
                    Some(other) => {
                        other.keys.extend(file.keys);
                        other.readers.extend(file.readers);
                        other.harness = other.harness.or(file.harness);
                    }
                    None => files.push(file),
                }
            }
        }
        files
    }

    /// A file that the user named. If it is none of the usual ones, its client is guessed from its name.
    pub fn given(&self, path: &Path) -> ConfigFile {
        let path = self.cwd.join(path);
        let everywhere = self.narrowed_to(self.clients.clone());
        if let Some(known) = everywhere.files(false).into_iter().find(|file| file.path == path) {
            return known;
        }
        let owns = |client: &&Client| client.layout().project.iter().any(|name| path.ends_with(name));
        let client = self.clients.first().or_else(|| self.clients().iter().find(owns)).copied();
        let in_git = path
            .ancestors()
            .take_while(|folder| *folder != self.home)
            .any(|folder| folder.join(".git").exists());
        let is_project = in_git || Client::value_variants().iter().any(|client| owns(&client));
        let is_json = Syntax::of(&path) == Syntax::Json;
        let guessed = if path.ends_with("hooks.json") { Client::Codex } else { Client::ClaudeCode };
        let hooks =
            client.unwrap_or(guessed).layout().hooks.filter(|_| is_json && !path.ends_with(".mcp.json"));
        ConfigFile {
            keys: self.clients().iter().flat_map(|client| client.layout().keys).copied().collect(),
            scope: if is_project { Scope::Project } else { Scope::User },
            harness: hooks.map(|files| files.harness),
            readers: Vec::from_iter(client),
            client,
            path,
        }
    }
}
