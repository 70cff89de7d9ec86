//! The one table of clients: where each keeps its servers and its hooks.

use clap::ValueEnum;

use crate::protocol::harness::{self, Harness};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    Vscode,
    Windsurf,
    Gemini,
    Codex,
    Zed,
    Opencode,
}

/// Where one client keeps its settings. A `*` stands for any folder or key.
pub struct Layout {
    /// The user's files of servers. Each path starts with a `{name}` that `Search::folder` knows.
    pub user: &'static [&'static str],
    /// A project's files of servers, from the project's folder.
    pub project: &'static [&'static str],
    /// Where in such a file the map of servers stands.
    pub keys: &'static [&'static str],
    pub hooks: Option<HookFiles>,
}

/// Where a client that has hooks keeps them.
#[derive(Clone, Copy)]
pub struct HookFiles {
    pub harness: &'static dyn Harness,
    pub user: &'static str,
    /// `wrap` installs into the first. The user may have put our handler into the others by hand.
    pub project: &'static [&'static str],
}

impl Client {
    pub(super) fn layout(self) -> Layout {
        let servers = |user, project, keys| Layout { user, project, keys, hooks: None };
        match self {
            Self::ClaudeDesktop => servers(
                &["{app}/Claude/claude_desktop_config.json", "{msix}/Claude/claude_desktop_config.json"],
                &[],
                &["mcpServers"],
            ),
            Self::ClaudeCode => Layout {
                hooks: Some(HookFiles {
                    harness: &harness::ClaudeCode,
                    user: "{claude}/settings.json",
                    project: &[".claude/settings.local.json", ".claude/settings.json"],
                }),
                ..servers(
                    &["{claude-state}/.claude.json"],
                    &[".mcp.json"],
                    &["mcpServers", "projects/*/mcpServers"],
                )
            },
            Self::Cursor => servers(&["{home}/.cursor/mcp.json"], &[".cursor/mcp.json"], &["mcpServers"]),
            Self::Vscode => servers(
                &[
                    "{app}/Code/User/mcp.json",
                    "{app}/Code/User/profiles/*/mcp.json",
                    "{app}/Code - Insiders/User/mcp.json",
                    "{app}/Code/User/settings.json",
                    "{copilot}/mcp-config.json",
                ],
                &[".vscode/mcp.json", ".mcp.json"],
                &["servers", "mcpServers", "mcp/servers"],
            ),
            Self::Windsurf => servers(
                &["{home}/.codeium/windsurf/mcp_config.json", "{config}/devin/mcp_config.json"],
                &[".devin/mcp_config.json"],
                &["mcpServers"],
            ),
            Self::Gemini => {
                servers(&["{gemini}/.gemini/settings.json"], &[".gemini/settings.json"], &["mcpServers"])
            }
            Self::Codex => Layout {
                hooks: Some(HookFiles {
                    harness: &harness::Codex,
                    user: "{codex}/hooks.json",
                    project: &[".codex/hooks.json"],
                }),
                ..servers(&["{codex}/config.toml"], &[".codex/config.toml"], &["mcp_servers"])
            },
            Self::Zed => {
                servers(&["{config}/zed/settings.json"], &[".zed/settings.json"], &["context_servers"])
            }
            Self::Opencode => servers(
                &[
                    "{dot-config}/opencode/opencode.json",
                    "{dot-config}/opencode/opencode.jsonc",
                    "{opencode}",
                ],
                &["opencode.json", "opencode.jsonc"],
                &["mcp"],
            ),
        }
    }

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}
