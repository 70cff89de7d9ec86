//! Whether the user has trusted the working directory, for the harnesses that run tools without our hooks until then.
//!
//! This program only reads that: to trust a folder is the user's decision. Claude Code has no rule here. Without a
//! terminal it runs hooks in any folder, and on one it exits unless the user trusts the folder.

use std::path::{Path, PathBuf};

use super::config::read_tree;
use super::document::Node;
use super::layers::Layers;
use super::search::Search;
use super::system;
use super::table::Client;

/// What the user must do before `client` runs the hooks of a file. `None` if it runs them already.
///
/// `project_folder` is the folder whose project file has the hooks, and `None` for the user's own file.
pub fn missing_step(client: Client, project_folder: Option<&Path>, search: &Search) -> Option<String> {
    let cwd = search.cwd.display();
    match (client, project_folder) {
        (Client::Gemini, _) => match gemini_variable() {
            Some((name, false)) => Some(format!("unset {name}, under which Gemini CLI trusts no folder")),
            _ if gemini_trusts(search) => None,
            _ => Some(format!(
                "start Gemini CLI in {cwd} and trust that folder, when asked or with /permissions"
            )),
        },
        (Client::Codex, Some(folder)) if !codex_trusts(folder, search) => {
            let file = search.user_paths("{codex}/config.toml").pop()?;
            let file = file.display();
            Some(format!("trust {cwd} when Codex asks, or set its trust_level under `projects` in {file}"))
        }
        (Client::Copilot, Some(_)) if !copilot_trusts(search) => {
            Some(format!("start Copilot CLI in {cwd} and have it remember that you trust that folder"))
        }
        _ => None,
    }
}

fn has_value(variable: &str, value: &str) -> bool {
    std::env::var_os(variable).is_some_and(|found| found == value)
}

fn is_within(path: &Path, folder: &Path) -> bool {
    path.ancestors().any(|above| is_same(above, folder))
}

fn is_same(one: &Path, other: &Path) -> bool {
    same_file::is_same_file(one, other).unwrap_or(false)
}

/// The variable that decides Gemini CLI's trust in every folder, and how.
fn gemini_variable() -> Option<(&'static str, bool)> {
    let rules = [
        ("GEMINI_RESTRICTED_MODE", "true", false),
        ("GEMINI_CLI_TRUST_WORKSPACE", "false", false),
        ("GEMINI_CLI_TRUST_WORKSPACE", "true", true),
    ];
    rules.into_iter().find(|(name, value, _)| has_value(name, value)).map(|(name, _, trusts)| (name, trusts))
}

/// Gemini CLI's settings, with those of the working directory if `has_project` is set.
pub fn gemini_settings(search: &Search, has_project: bool) -> Vec<PathBuf> {
    let moved = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let system =
        moved("GEMINI_CLI_SYSTEM_SETTINGS_PATH").or_else(|| system::file(Client::Gemini, "settings.json"));
    let defaults = moved("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
        .or_else(|| Some(system.as_ref()?.with_file_name("system-defaults.json")));
    let project = has_project.then(|| search.cwd.join(".gemini/settings.json"));
    let user = search.user_paths("{gemini}/.gemini/settings.json");
    defaults.into_iter().chain(user).chain(project).chain(system).collect()
}

/// Of the rules that cover the working directory, that with the longest path decides. With none, it is not trusted.
pub fn gemini_trusts(search: &Search) -> bool {
    if let Some((_, trusts)) = gemini_variable() {
        return trusts;
    }
    let settings = Layers::read(gemini_settings(search, false));
    if matches!(settings.flag(&["security", "folderTrust", "enabled"]), Some((false, _))) {
        return true;
    }
    let file = std::env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        .map(PathBuf::from)
        .or_else(|| search.user_paths("{gemini}/.gemini/trustedFolders.json").pop());
    let Some(rules) = file.and_then(|file| read_tree(&file)) else { return false };
    let covering = rules.members().iter().filter_map(|rule| {
        let (path, level) = (Path::new(&rule.name), rule.value.text()?);
        let folder = if level == "TRUST_PARENT" { path.parent()? } else { path };
        is_within(&search.cwd, folder).then_some((rule.name.len(), level))
    });
    matches!(covering.rev().max_by_key(|(length, _)| *length), Some((_, "TRUST_FOLDER" | "TRUST_PARENT")))
}

/// Codex's settings outside any project: the system's, and then the user's.
pub fn codex_settings(search: &Search) -> Vec<PathBuf> {
    system::file(Client::Codex, "config.toml")
        .into_iter()
        .chain(search.user_paths("{codex}/config.toml"))
        .collect()
}

/// Codex's settings with those of the trusted folders around the working directory, each overriding those before it.
pub fn codex_layers(search: &Search) -> Vec<PathBuf> {
    let tree = search.work_tree();
    let trusted = tree.folders().filter(|folder| codex_trusts(folder, search));
    let projects: Vec<_> = trusted.map(|folder| folder.join(".codex/config.toml")).collect();
    codex_settings(search).into_iter().chain(projects.into_iter().rev()).collect()
}

/// Whether Codex loads the `.codex` in `folder`. Trust in a folder above the project does not count.
pub fn codex_trusts(folder: &Path, search: &Search) -> bool {
    let settings = Layers::read(codex_settings(search));
    let level_of = |folder: &Path| {
        let projects = settings.values(&["projects"]).flat_map(|(projects, _)| projects.members());
        projects
            .filter(|project| is_same(Path::new(&project.name), folder))
            .find_map(|project| project.value.get("trust_level")?.text())
    };
    [folder, search.project_root(), &search.work_tree().main_root].into_iter().find_map(level_of)
        == Some("trusted")
}

/// A linked worktree is trusted with its main checkout.
fn copilot_trusts(search: &Search) -> bool {
    let state = Layers::read(search.user_paths("{copilot}/config.json"));
    let folders = state.values(&["trustedFolders"]).filter_map(|(list, _)| list.items()).flatten();
    let main_root = search.work_tree().main_root;
    let covers = |folder: &Path| is_within(&search.cwd, folder) || is_within(&main_root, folder);
    has_value("COPILOT_ALLOW_ALL", "true")
        || has_value("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "true")
        || folders.filter_map(Node::text).map(Path::new).any(covers)
}
