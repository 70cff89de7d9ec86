//! Whether a harness's sandbox keeps the agent's shell from writing a ledger, as far as its settings files tell.

use std::path::{Path, PathBuf};

use super::document::Node;
use super::layers::Layers;
use super::project_hooks::claude_settings;
use super::search::Search;
use super::table::Client;
use super::{folder_trust, system};
use crate::os::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sandbox {
    Off,
    /// It is on, and lets the shell write the ledger's folder.
    ReachesLedger,
    /// It keeps the shell from writing there, but a command may be allowed to leave it.
    WithExceptions,
    On,
    Unknown,
}

impl Sandbox {
    pub fn of(client: Client, search: &Search, ledger: &Path) -> Self {
        match client {
            Client::ClaudeCode if !cfg!(windows) => claude_code(search, ledger),
            Client::Codex if !cfg!(windows) => codex(search, ledger),
            Client::Gemini => gemini(search),
            Client::Opencode => Self::Off,
            _ => Self::Unknown,
        }
    }

    /// A sandbox that is on, and lets the shell write the working directory, temporary files and the `writable` paths.
    fn confining<'a>(
        search: &Search,
        ledger: &Path,
        writable: impl Iterator<Item = &'a str>,
        has_exceptions: bool,
    ) -> Self {
        let real = |path: &Path| {
            files::nearest_existing(path)
                .canonicalize()
                .ok()
                .zip(path.strip_prefix(files::nearest_existing(path)).ok())
                .map(|(start, rest)| start.join(rest))
        };
        let named = writable.map(|pattern| {
            let fixed_part = pattern.split(['*', '?', '[']).next().unwrap_or(pattern);
            fixed_part.strip_prefix('~').map_or_else(
                || search.cwd.join(fixed_part),
                |rest| search.home.join(rest.trim_start_matches('/')),
            )
        });
        let mut folders = named.chain([search.cwd.clone(), "/tmp".into(), std::env::temp_dir()]);
        let holds_ledger = |folder: PathBuf| {
            real(ledger).zip(real(&folder)).is_some_and(|(ledger, folder)| ledger.starts_with(folder))
        };
        match (folders.any(holds_ledger), has_exceptions) {
            (true, _) => Self::ReachesLedger,
            (false, true) => Self::WithExceptions,
            (false, false) => Self::On,
        }
    }
}

/// The strings that all files list at these keys.
fn listed<'a>(layers: &'a Layers, keys: &[&str]) -> impl Iterator<Item = &'a str> {
    layers.values(keys).filter_map(|(list, _)| list.items()).flatten().filter_map(Node::text)
}

fn claude_code(search: &Search, ledger: &Path) -> Sandbox {
    let own =
        search.user_paths("{claude}/settings.json").into_iter().chain(claude_settings(&search.work_tree()));
    let layers = Layers::read(own.chain(system::claude_managed_settings()));
    let flag = |name| layers.flag(&["sandbox", name]).map(|(value, _)| value);
    if flag("enabled") != Some(true) {
        return Sandbox::Off;
    }
    let editable = listed(&layers, &["permissions", "allow"])
        .filter_map(|rule| rule.strip_prefix("Edit(")?.strip_suffix(')'));
    let writable = listed(&layers, &["sandbox", "filesystem", "allowWrite"])
        .chain(listed(&layers, &["permissions", "additionalDirectories"]))
        .chain(editable);
    let has_exceptions = flag("allowUnsandboxedCommands") != Some(false)
        || listed(&layers, &["sandbox", "excludedCommands"]).next().is_some();
    Sandbox::confining(search, ledger, writable, has_exceptions)
}

fn codex(search: &Search, ledger: &Path) -> Sandbox {
    let layers = Layers::read(folder_trust::codex_layers(search));
    let value = |name| layers.values(&[name]).next().map(|(value, _)| value);
    let has_exceptions = value("approval_policy").and_then(Node::text) != Some("never");
    match value("sandbox_mode").and_then(Node::text) {
        _ if value("profile").or(value("default_permissions")).is_some() => Sandbox::Unknown,
        Some("danger-full-access") => Sandbox::Off,
        Some("read-only") if has_exceptions => Sandbox::WithExceptions,
        Some("read-only") => Sandbox::On,
        Some("workspace-write") | None => {
            let writable = listed(&layers, &["sandbox_workspace_write", "writable_roots"]);
            Sandbox::confining(search, ledger, writable, has_exceptions)
        }
        Some(_) => Sandbox::Unknown,
    }
}

/// Gemini CLI's sandbox holds the whole harness with its hooks, so what its shell can reach is not known.
fn gemini(search: &Search) -> Sandbox {
    let layers = Layers::read(folder_trust::gemini_settings(search, true));
    let is_set =
        |keys: &[&str]| layers.values(keys).next().is_some_and(|(value, _)| value.flag() != Some(false));
    let may_be_on = is_set(&["tools", "sandbox"]) || is_set(&["security", "toolSandboxing"]);
    if may_be_on || std::env::var_os("GEMINI_SANDBOX").is_some() { Sandbox::Unknown } else { Sandbox::Off }
}
