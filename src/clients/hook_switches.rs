//! The settings and variables by which each harness runs none of a file's hooks.
//!
//! Where files disagree, the order here is the one that the real harness was seen to follow.

use std::path::{Path, PathBuf};

use super::config::read_tree;
use super::document::Node;
use super::hooks::Installed;
use super::layers::Layers;
use super::project_hooks::claude_settings;
use super::search::{ConfigFile, ConfigScope, Search};
use super::table::Client;
use super::{folder_trust, system};

/// A setting that keeps hooks from running.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HookSwitch {
    pub setting: String,
    /// `None` for a variable in the environment.
    pub file: Option<PathBuf>,
}

impl HookSwitch {
    pub fn in_file(setting: &str, file: &Path) -> Self {
        Self { setting: setting.into(), file: Some(file.into()) }
    }
}

/// The switch that keeps our handlers in `file` from running in the working directory.
pub fn find(file: &ConfigFile, installed: &Installed, search: &Search) -> Option<HookSwitch> {
    match file.hooks_client()? {
        Client::ClaudeCode => claude_code(file, search),
        Client::Codex => codex(file, search),
        Client::Gemini => gemini(file, installed, search),
        Client::Copilot => copilot(file, search),
        Client::Opencode => variable("OPENCODE_PURE").or_else(|| {
            variable("OPENCODE_DISABLE_PROJECT_CONFIG").filter(|_| file.scope == ConfigScope::Project)
        }),
        _ => None,
    }
}

/// The switch at these keys, if the flag that counts is `off`.
fn flag(layers: &Layers, keys: &[&str], off: bool) -> Option<HookSwitch> {
    let (value, file) = layers.flag(keys)?;
    (value == off).then(|| HookSwitch::in_file(&keys.join("."), file))
}

fn means_yes(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn variable(name: &str) -> Option<HookSwitch> {
    means_yes(&std::env::var(name).ok()?).then(|| HookSwitch { setting: name.into(), file: None })
}

fn claude_code(file: &ConfigFile, search: &Search) -> Option<HookSwitch> {
    const DISABLE: &[&str] = &["disableAllHooks"];
    let managed_files = system::claude_managed_settings();
    let managed = Layers::read(managed_files.clone());
    if file.scope == ConfigScope::Managed {
        return flag(&managed, DISABLE, true);
    }
    let user_files = search.user_paths("{claude}/settings.json");
    let user = Layers::read(user_files.clone());
    let [shared, locals @ ..] = claude_settings(&search.work_tree());
    // The file that a team shares can switch hooks off, but not on again.
    let shared =
        Some(shared).filter(|path| read_tree(path).and_then(|tree| tree.at(DISABLE)?.flag()) == Some(true));
    let all =
        [file.path.clone()].into_iter().chain(user_files).chain(shared).chain(locals).chain(managed_files);

    let only_plugins = || {
        let name = "strictPluginOnlyCustomization";
        let (value, file) = managed.values(&[name]).next()?;
        let lists_hooks =
            value.items().is_some_and(|items| items.iter().any(|item| item.text() == Some("hooks")));
        (lists_hooks || value.flag() == Some(true)).then(|| HookSwitch::in_file(name, file))
    };
    let mode = |name| match user.values(&["env", name]).next() {
        Some((value, file)) => means_yes(value.text()?).then(|| HookSwitch::in_file(name, file)),
        None => variable(name),
    };
    flag(&Layers::read(all), DISABLE, true)
        .or_else(|| flag(&managed, &["allowManagedHooksOnly"], true))
        .or_else(only_plugins)
        .or_else(|| ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"].into_iter().find_map(mode))
}

fn codex(file: &ConfigFile, search: &Search) -> Option<HookSwitch> {
    const HOOKS: &[&str] = &["features", "hooks"];
    const OLDER_NAME: &[&str] = &["features", "codex_hooks"];
    let requirements_file = system::file(Client::Codex, "requirements.toml");
    let requirements = Layers::read(requirements_file.clone());
    if file.scope == ConfigScope::Managed {
        return flag(&requirements, HOOKS, false);
    }
    let all = Layers::read(folder_trust::codex_layers(search).into_iter().chain(requirements_file));
    let keys = if all.flag(HOOKS).is_some() { HOOKS } else { OLDER_NAME };
    flag(&all, keys, false).or_else(|| flag(&requirements, &["allow_managed_hooks_only"], true))
}

fn gemini(file: &ConfigFile, installed: &Installed, search: &Search) -> Option<HookSwitch> {
    let settings = folder_trust::gemini_settings(search, folder_trust::gemini_trusts(search));
    let all = Layers::read([file.path.clone()].into_iter().chain(settings));
    // `/hooks disable` lists a handler that has no name by its command. The lists of all files add up.
    let is_ours = |line: &str| installed.handlers.iter().any(|handler| handler.command.is_line(line));
    let lists_ours = |list: &Node| list.items().into_iter().flatten().filter_map(Node::text).any(is_ours);
    flag(&all, &["hooksConfig", "enabled"], false).or_else(|| {
        let (_, file) = all.values(&["hooksConfig", "disabled"]).find(|(list, _)| lists_ours(list))?;
        Some(HookSwitch::in_file("hooksConfig.disabled", file))
    })
}

/// A project's settings count even where it is not trusted, since the user may trust it for one session.
fn copilot(file: &ConfigFile, search: &Search) -> Option<HookSwitch> {
    const PROJECT: [&str; 4] = [
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
    ];
    let switch_in = |paths| flag(&Layers::read(paths), &["disableAllHooks"], true);
    let mut settings = search.user_paths("{copilot}/settings.json");
    settings.extend(PROJECT.map(|name| search.project_root().join(name)));
    switch_in(vec![file.path.clone()])
        .or_else(|| switch_in(settings).filter(|_| file.scope != ConfigScope::Managed))
}
