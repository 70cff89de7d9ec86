//! Where an administrator keeps a client's settings for all of a machine's users.

use std::path::{Path, PathBuf};

use super::table::Client;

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
        _ => return None,
    };
    Some(root.join(folder))
}

/// A file in a client's system folder on this machine.
pub fn file(client: Client, name: &str) -> Option<PathBuf> {
    Some(folder(client, Path::new("/"))?.join(name))
}
