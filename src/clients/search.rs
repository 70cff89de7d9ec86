//! Finds the clients' files on this machine.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::document::Syntax;
use super::hook_table::{Guard, HookFiles};
use super::hooks::HookTarget;
use super::made_folders;
use super::project_hooks::ProjectHooks;
use super::shell::Shell;
use super::table::{Client, Climb};
use super::worktree::ProjectRoots;
use crate::os::{files, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ConfigScope {
    /// The user's own configs
    User,
    /// Those of the project in the working directory
    Project,
    /// The system-wide hooks of claude-code, codex and copilot, which a user cannot switch off
    Managed,
}

impl ConfigScope {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Project => "project",
            Self::Managed => "managed",
        }
    }
}

/// A file that may hold servers or hooks.
#[derive(Clone, Debug)]
pub struct ConfigFile {
    pub path: PathBuf,
    /// Unknown for a file that was given by its path alone.
    pub client: Option<Client>,
    /// All the searched clients that read this file. `client` is the first.
    pub readers: Vec<Client>,
    pub scope: ConfigScope,
    pub keys: Vec<&'static str>,
    /// Set if a harness's hooks belong in this file.
    pub hooks: Option<HookFiles>,
    /// `wrap --hooks` is to install or complete our handlers here. The file need not exist yet.
    pub wants_hooks: bool,
    /// A folder that must exist for the harness to read the hooks in this file, which is in another checkout.
    pub needs_folder: Option<PathBuf>,
}

impl ConfigFile {
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.is_at(&other.path)
    }

    /// Whether a client reads this file, as far as is known. `readers` has only the clients that were searched.
    pub fn may_be_read_by(&self, client: Client) -> bool {
        let layout = client.layout();
        self.readers.contains(&client)
            || layout.user.iter().chain(layout.project).any(|pattern| self.path.ends_with(name_in(pattern)))
    }

    pub fn is_at(&self, path: &Path) -> bool {
        self.path == path || same_file::is_same_file(&self.path, path).unwrap_or(false)
    }

    /// The client whose hooks belong in this file.
    pub fn hooks_client(&self) -> Option<Client> {
        Client::from_str(self.hooks?.harness.name(), false).ok()
    }

    pub(super) fn hook_target(&self) -> Option<HookTarget> {
        self.hooks
            .map(|files| HookTarget { syntax: Syntax::of(&self.path), ..hook_target(files, self.scope) })
    }

    /// Whether a team is likely to have the file in version control.
    pub fn is_shared(&self) -> bool {
        self.scope == ConfigScope::Project && !self.path.ends_with("settings.local.json")
    }
}

fn hook_target(files: HookFiles, scope: ConfigScope) -> HookTarget {
    let needs_guard =
        files.guard == Guard::Always || (files.guard == Guard::InProjects && scope == ConfigScope::Project);
    HookTarget { harness: files.harness, shell: Shell::NATIVE, syntax: Syntax::Json, needs_guard }
}

/// Empty if the file cannot be read.
pub(super) fn text_of(path: &Path) -> String {
    let bytes = std::fs::read(path).unwrap_or_default();
    text::decode(&bytes).map(|file| file.text).unwrap_or_default()
}

/// The last part of a path in the table.
fn name_in(pattern: &str) -> &str {
    pattern.rsplit('/').next().unwrap_or(pattern)
}

/// The hooks that belong in a file that is none of the usual ones, to judge by its name.
fn hooks_by_name(path: &Path, client: Option<Client>) -> Option<HookFiles> {
    let has_name = |files: &HookFiles| files.project.iter().any(|name| path.ends_with(name));
    let has_our_name =
        |files: &HookFiles| files.user.contains("arcaeon") && path.ends_with(name_in(files.user));
    let known = Client::all()
        .find(|client| client.layout().hooks.is_some_and(|files| has_name(&files) || has_our_name(&files)));
    let guessed = if path.ends_with("hooks.json") { Client::Codex } else { Client::ClaudeCode };
    let layout = client.or(known).unwrap_or(guessed).layout();
    let files = layout.hooks?;
    let mut server_files = layout.user.iter().chain(layout.project).map(|pattern| name_in(pattern));
    let is_for_servers =
        server_files.any(|name| path.ends_with(name)) && !path.ends_with(name_in(files.user));
    let is_script = path.extension().is_some_and(|extension| extension == "js");
    let fits =
        Syntax::of(path) == Syntax::Json && is_script == hook_target(files, ConfigScope::User).is_plugin();
    (fits && !is_for_servers).then_some(files)
}

/// Which files to look at.
pub struct Search {
    /// Empty for all.
    pub clients: Vec<Client>,
    pub scope: Option<ConfigScope>,
    pub home: PathBuf,
    pub cwd: PathBuf,
}

impl Search {
    pub fn clients(&self) -> &[Client] {
        if self.clients.is_empty() { Client::value_variants() } else { &self.clients }
    }

    /// A search of both scopes for these clients, or for all if none is given.
    pub fn narrowed_to(&self, clients: Vec<Client>) -> Self {
        Self { clients, scope: None, home: self.home.clone(), cwd: self.cwd.clone() }
    }

    /// Whether one of a client's own folders exists. One that holds only what `wrap --hooks` made does not count.
    pub fn is_installed(&self, client: Client) -> bool {
        let layout = client.layout();
        let is_ours = |path: &Path| {
            layout.hooks.is_some_and(|files| {
                path.ends_with(name_in(files.user))
                    && hook_target(files, ConfigScope::User).has_only_ours(&text_of(path))
            })
        };
        let mut folders = layout.folders.iter().flat_map(|pattern| self.user_paths(pattern));
        folders.any(|folder| folder.is_dir() && !made_folders::holds_only_ours(&folder, &is_ours))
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
        parts.fold(Vec::from_iter(start), |paths, part| match part {
            "*" => paths.iter().flat_map(|path| files::list(path)).collect(),
            _ => paths.iter().map(|path| path.join(part)).collect(),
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

    pub(super) fn work_tree(&self) -> ProjectRoots {
        ProjectRoots::new(&self.cwd, self.project_root())
    }

    pub(super) fn project_hooks(&self, files: HookFiles) -> ProjectHooks {
        ProjectHooks { files, tree: self.work_tree() }
    }

    /// The working directory, and the folders above it in which a client looks for a project's files.
    pub(super) fn project_folders(&self, climb: Climb) -> impl Iterator<Item = &Path> {
        let last = match climb {
            Climb::GitRoot => Some(self.project_root()),
            Climb::GitRootOrTop => self.git_root(),
            Climb::Top => None,
        };
        self.cwd.ancestors().take_while(move |folder| last.is_none_or(|last| folder.starts_with(last)))
    }

    fn existing(&self, scope: ConfigScope, patterns: &[&str], climb: Climb) -> Vec<PathBuf> {
        let paths = |pattern: &&str| match scope {
            ConfigScope::User => self.user_paths(pattern),
            _ => self.project_folders(climb).map(|folder| folder.join(pattern)).collect(),
        };
        patterns.iter().flat_map(paths).filter(|path| path.is_file()).collect()
    }

    fn existing_hook_files(&self, scope: ConfigScope, files: HookFiles) -> Vec<PathBuf> {
        let mut paths = match scope {
            ConfigScope::User => self.user_paths(files.user),
            _ => self.project_hooks(files).candidates(),
        };
        paths.retain(|path| path.is_file());
        paths
    }

    /// The files in which `wrap --hooks` is to work: those that have our handlers, and maybe one that is to get them.
    fn wanted_hook_files(&self, client: Client, scope: ConfigScope, files: HookFiles) -> Vec<PathBuf> {
        let mut paths = self.existing_hook_files(scope, files);
        paths.retain(|path| hook_target(files, scope).installed(&text_of(path)).is_some());
        let project = self.project_hooks(files);
        let (read, target) = match scope {
            ConfigScope::User => (Vec::new(), self.user_paths(files.user).pop()),
            _ => (project.read_by_harness(), Some(project.target())),
        };
        let is_named = !self.clients.is_empty();
        let is_wanted =
            scope == self.scope.unwrap_or(ConfigScope::User) && (is_named || self.is_installed(client));
        if is_wanted && !read.iter().chain(&target).any(|path| paths.contains(path)) {
            paths.extend(target);
        }
        paths
    }

    fn files_of(&self, client: Client, scope: ConfigScope, new_hooks: bool) -> Vec<ConfigFile> {
        let layout = client.layout();
        let file = |path: PathBuf, keys: &[_], hooks: Option<HookFiles>| ConfigFile {
            needs_folder: hooks
                .filter(|_| scope == ConfigScope::Project)
                .and_then(|files| self.project_hooks(files).folder_needed_for(&path)),
            path,
            client: Some(client),
            readers: vec![client],
            scope,
            keys: keys.to_vec(),
            hooks,
            wants_hooks: new_hooks && hooks.is_some(),
        };
        let patterns = if scope == ConfigScope::User { layout.user } else { layout.project };
        let server_files = self.existing(scope, patterns, layout.climb);
        let hook_files = match layout.hooks {
            Some(files) if new_hooks => self.wanted_hook_files(client, scope, files),
            Some(files) => self.existing_hook_files(scope, files),
            None => Vec::new(),
        };
        let servers = server_files.into_iter().map(|path| file(path, layout.keys, None));
        servers.chain(hook_files.into_iter().map(|path| file(path, &[], layout.hooks))).collect()
    }

    /// The files of servers that exist, and the files of hooks. Those are the ones that exist or, with `new_hooks`,
    /// the ones to install into and the ones that have our handlers already. A file that several clients read is listed once.
    /// Managed hooks are left to `managed.rs`.
    pub fn files(&self, new_hooks: bool) -> Vec<ConfigFile> {
        let is_asked = |scope: &ConfigScope| self.scope.is_none_or(|asked| asked == *scope);
        let scopes = [ConfigScope::User, ConfigScope::Project].into_iter().filter(is_asked);
        let mut files: Vec<ConfigFile> = Vec::new();
        for scope in scopes {
            for file in self.clients().iter().flat_map(|&client| self.files_of(client, scope, new_hooks)) {
                match files.iter_mut().find(|other| other.is_same_as(&file)) {
                    Some(other) => {
                        other.keys.extend(file.keys);
                        other.readers.extend(file.readers);
                        other.hooks = other.hooks.or(file.hooks);
                        other.wants_hooks |= file.wants_hooks;
                    }
                    None => files.push(file),
                }
            }
        }
        files
    }

    /// A file that the user named. If it is none of the usual ones, its client is guessed from its name.
    pub fn given(&self, path: &Path, new_hooks: bool) -> ConfigFile {
        let path = self.cwd.join(path);
        let everywhere = self.narrowed_to(self.clients.clone());
        if let Some(known) = everywhere.files(false).into_iter().find(|file| file.path == path) {
            return ConfigFile { wants_hooks: new_hooks && known.hooks.is_some(), ..known };
        }
        let owns = |client: &&Client| client.layout().project.iter().any(|name| path.ends_with(name));
        let client = self.clients.first().or_else(|| self.clients().iter().find(owns)).copied();
        let mut below_home = path.ancestors().take_while(|folder| *folder != self.home);
        let in_git = below_home.any(|folder| folder.join(".git").exists());
        let is_project = in_git || Client::value_variants().iter().any(|client| owns(&client));
        let hooks = hooks_by_name(&path, client);
        ConfigFile {
            keys: self.clients().iter().flat_map(|client| client.layout().keys).copied().collect(),
            scope: if is_project { ConfigScope::Project } else { ConfigScope::User },
            wants_hooks: new_hooks && hooks.is_some(),
            needs_folder: None,
            hooks,
            readers: Vec::from_iter(client),
            client,
            path,
        }
    }
}
