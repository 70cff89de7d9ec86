//! Base URLs that stand in files.
//!
//! A project's own files are never taken as the upstream. They may be a stranger's, and the agent's key goes there.

use std::path::{Path, PathBuf};

use super::agent::Agent;
use crate::clients::config::read_tree;
use crate::clients::document::Node;
use crate::clients::project_hooks::claude_settings;
use crate::clients::search::{Search, text_of};

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("{} sets {name}, and a project's file is not trusted with your key; to use that URL, export it as {name}", file.display())]
    SetByProject { file: PathBuf, name: &'static str },
    #[error("Codex's model provider has no known address; give it one with -c {0}=URL")]
    NoAddress(String),
    #[error("{} has a syntax error, so its base URL is unknown; mend it", .0.display())]
    Syntax(PathBuf),
}

/// `None` if the file is absent or empty. One that makes no sense may hold a base URL, which must not be overridden unseen.
pub fn read_settings(path: &Path) -> Result<Option<Node>, LaunchError> {
    match read_tree(path) {
        None if !text_of(path).trim().is_empty() => Err(LaunchError::Syntax(path.into())),
        tree => Ok(tree),
    }
}

/// The value that Claude Code would use, and whether a settings file has it.
pub fn in_claudes_settings(
    name: &'static str,
    exported: Option<String>,
    search: &Search,
) -> Result<(Option<String>, bool), LaunchError> {
    let value = |path: &PathBuf| {
        Some(read_tree(path)?.at(&["env", name])?.text()?.to_owned()).filter(|url| !url.is_empty())
    };
    let users = search.user_paths("{claude}/settings.json");
    for path in &users {
        read_settings(path)?;
    }
    let projects =
        claude_settings(&search.work_tree()).into_iter().rev().filter(|path| !users.contains(path));
    if let Some((url, file)) = projects.filter_map(|path| Some((value(&path)?, path))).next() {
        return if exported == Some(url) {
            Ok((exported, true))
        } else {
            Err(LaunchError::SetByProject { file, name })
        };
    }
    Ok(users.iter().find_map(value).map_or((exported, false), |url| (Some(url), true)))
}

/// The exported value, or else that in Gemini CLI's own `.env` file. Ours would override one in such a file unseen.
pub fn in_dotenv(
    agent: Agent,
    name: &'static str,
    exported: Option<String>,
    search: &Search,
) -> Result<Option<String>, LaunchError> {
    if exported.is_some() {
        return Ok(exported);
    }
    let value = |path: &PathBuf| {
        let text = text_of(path);
        let mut pairs =
            text.lines().rev().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
        Some(value.split_whitespace().next()?.trim_matches(['"', '\'']).to_owned())
            .filter(|url| !url.is_empty())
    };
    let (users, names): (_, &[&str]) = match agent {
        Agent::Gemini => (
            [search.user_paths("{gemini}/.gemini/.env"), search.user_paths("{gemini}/.env")].concat(),
            &[".gemini/.env", ".env"],
        ),
        _ => (Vec::new(), &[".env"]),
    };
    let above = search.cwd.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    match above.filter(|path| !users.contains(path)).find(|path| value(path).is_some()) {
        Some(file) => Err(LaunchError::SetByProject { file, name }),
        None => Ok(users.iter().find_map(value)),
    }
}
