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
        _ => return None,
    };
    Some(root.join(folder))
}
