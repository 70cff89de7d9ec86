//! The agents that `run` knows by name.

use std::ffi::OsString;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
    /// Any program on the official SDKs.
    Other,
}

impl Agent {
    /// The agent that a command starts, and the index of the word that names it.
    pub fn of(command: &[OsString]) -> (Self, usize) {
        let name = |word: &OsString| {
            let stem = Path::new(word).file_stem().unwrap_or_default().to_string_lossy();
            stem.split('@').next().unwrap_or_default().to_owned()
        };
        let is_runner = command.first().is_some_and(|word| matches!(&*name(word), "npx" | "bunx" | "pnpx"));
        let mut index = usize::from(is_runner);
        while let Some(flag) =
            command.get(index).filter(|word| is_runner && word.as_encoded_bytes().starts_with(b"-"))
        {
            index += if flag == "-p" || flag == "--package" { 2 } else { 1 };
        }
        match command.get(index).map(name).as_deref() {
            Some("claude" | "claude-code") => (Self::ClaudeCode, index),
            Some("codex") => (Self::Codex, index),
            Some("gemini" | "gemini-cli") => (Self::Gemini, index),
            _ => (Self::Other, 0),
        }
    }

    /// What another base URL changes in it.
    pub fn side_effects(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => Some(
                "behind a gateway, Claude Code skips your organisation's server-managed settings. It also switches off Remote \
                 Control and fine-grained tool streaming, and may switch off tool search",
            ),
            Self::Codex => Some("behind this gateway, Codex uses HTTP in place of its WebSocket"),
            Self::Gemini => Some("behind a gateway, Gemini CLI needs a login method saved in its settings"),
            Self::Other => None,
        }
    }
}
