//! Where an administrator keeps a client's settings for all of a machine's users.

use std::path::{Path, PathBuf};

use super::table::Client;
use crate::os::files;

/// `root` is the file system's root, or a folder that stands for it.
pub fn folder(client: Client, root: &Path) -> Option<PathBuf> {
    let folder = match (client, std::env::consts::OS) {
        (Client::ClaudeCode, "windows") => "Program Files/ClaudeCode",
        (Client::ClaudeCode, "macos") => "Library/Application Support/ClaudeCode",
        (Client::ClaudeCode, _) => "etc/claude-code",
        (Client::Codex, "windows") => "ProgramData/OpenAI/Codex",
        (Client::Codex, _) => "etc/codex",
        (Client::Copilot, "windows") => "ProgramData/GitHub/Copilot",
        (Client::Copilot, _) => "etc/github-copilot",
        (Client::Gemini, "windows") => "ProgramData/gemini-cli",
        (Client::Gemini, "macos") => "Library/Application Support/GeminiCli",
        (Client::Gemini, _) => "etc/gemini-cli",
        (Client::Opencode, "windows") => {
            let data = std::env::var("ProgramData").ok().filter(|folder| !folder.is_empty());
            return Some(Path::new(data.as_deref().unwrap_or(r"C:\ProgramData")).join("opencode"));
        }
        (Client::Opencode, "macos") => "Library/Application Support/opencode",
        (Client::Opencode, _) => "etc/opencode",
        _ => return None,
    };
    Some(root.join(folder))
}

/// A file in a client's system folder on this machine.
pub fn file(client: Client, name: &str) -> Option<PathBuf> {
    Some(folder(client, Path::new("/"))?.join(name))
}

/// Claude Code's main file of managed settings, and then its drop-in files by name. Each overrides those before it.
pub fn claude_managed_settings() -> Vec<PathBuf> {
    let Some(main) = file(Client::ClaudeCode, "managed-settings.json") else { return Vec::new() };
    let mut paths = files::list(&main.with_extension("d"));
    paths.retain(|path| path.extension().is_some_and(|end| end == "json"));
    paths.sort();
    [vec![main], paths].concat()
}
