//! The table of clients, and where each keeps its servers.

use clap::ValueEnum;

use super::hook_table::{self, HookFiles};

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
    // Last, since a file that several clients read is listed under the first.
    Copilot,
}

/// Where one client keeps its settings. A `*` stands for any folder or key.
pub struct Layout {
    /// The client's own folders. If one exists, it is taken to be installed. Like all of the user's paths, each starts
    /// with a `{name}` that `Search::folder` knows.
    pub folders: &'static [&'static str],
    /// The user's files of servers.
    pub user: &'static [&'static str],
    /// A project's files of servers, from the project's folder.
    pub project: &'static [&'static str],
    pub climb: Climb,
    /// Where in such a file the map of servers stands.
    pub keys: &'static [&'static str],
    pub hooks: Option<HookFiles>,
}

/// How far above the working directory a project's files are looked for.
#[derive(Clone, Copy)]
pub enum Climb {
    /// To the root of the git work tree. Outside one, not at all.
    GitRoot,
    /// To the root of the git work tree. Outside one, all the way.
    GitRootOrTop,
    Top,
}

/// What most clients have.
const USUAL: Layout = Layout {
    folders: &[],
    user: &[],
    project: &[],
    climb: Climb::GitRoot,
    keys: &["mcpServers"],
    hooks: None,
};

impl Client {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    pub(super) fn layout(self) -> Layout {
        match self {
            Self::ClaudeDesktop => Layout {
                folders: &["{app}/Claude", "{msix}/Claude"],
                user: &[
                    "{app}/Claude/claude_desktop_config.json",
                    "{msix}/Claude/claude_desktop_config.json",
                ],
                ..USUAL
            },
            Self::ClaudeCode => Layout {
                folders: &["{claude}"],
                user: &["{claude-state}/.claude.json"],
                project: &[".mcp.json"],
                climb: Climb::Top,
                keys: &["mcpServers", "projects/*/mcpServers"],
                hooks: Some(hook_table::CLAUDE_CODE),
            },
            Self::Cursor => Layout {
                folders: &["{home}/.cursor"],
                user: &["{home}/.cursor/mcp.json"],
                project: &[".cursor/mcp.json"],
                hooks: Some(hook_table::CURSOR),
                ..USUAL
            },
            Self::Vscode => Layout {
                folders: &[
                    "{app}/Code",
                    "{app}/Code - Insiders",
                    "{home}/.vscode-server",
                    "{home}/.vscode-server-insiders",
                ],
                user: &[
                    "{app}/Code/User/mcp.json",
                    "{app}/Code/User/profiles/*/mcp.json",
                    "{app}/Code - Insiders/User/mcp.json",
                    "{app}/Code - Insiders/User/profiles/*/mcp.json",
                    "{app}/Code/User/settings.json",
                    "{app}/Code - Insiders/User/settings.json",
                    "{home}/.vscode-server/data/User/mcp.json",
                    "{home}/.vscode-server-insiders/data/User/mcp.json",
                    "{copilot}/mcp-config.json",
                ],
                project: &[".vscode/mcp.json", ".mcp.json"],
                keys: &["servers", "mcpServers", "mcp/servers"],
                hooks: Some(hook_table::VSCODE),
                ..USUAL
            },
            Self::Windsurf => Layout {
                folders: &["{home}/.codeium/windsurf", "{config}/devin"],
                user: &["{home}/.codeium/windsurf/mcp_config.json", "{config}/devin/mcp_config.json"],
                project: &[".devin/mcp_config.json"],
                ..USUAL
            },
            Self::Gemini => Layout {
                folders: &["{gemini}/.gemini"],
                user: &["{gemini}/.gemini/settings.json"],
                project: &[".gemini/settings.json"],
                hooks: Some(hook_table::GEMINI),
                ..USUAL
            },
            Self::Codex => Layout {
                folders: &["{codex}"],
                user: &["{codex}/config.toml"],
                project: &[".codex/config.toml"],
                keys: &["mcp_servers"],
                hooks: Some(hook_table::CODEX),
                ..USUAL
            },
            Self::Zed => Layout {
                folders: &["{zed}"],
                user: &["{zed}/settings.json"],
                project: &[".zed/settings.json"],
                keys: &["context_servers"],
                ..USUAL
            },
            Self::Opencode => Layout {
                folders: &["{dot-config}/opencode", "{home}/.opencode"],
                // In the order in which opencode merges them.
                user: &[
                    "{dot-config}/opencode/config.json",
                    "{dot-config}/opencode/opencode.json",
                    "{dot-config}/opencode/opencode.jsonc",
                    "{opencode}",
                    "{home}/.opencode/opencode.json",
                    "{home}/.opencode/opencode.jsonc",
                    "{opencode-folder}/opencode.json",
                    "{opencode-folder}/opencode.jsonc",
                ],
                project: &[
                    "opencode.json",
                    "opencode.jsonc",
                    ".opencode/opencode.json",
                    ".opencode/opencode.jsonc",
                ],
                climb: Climb::GitRootOrTop,
                keys: &["mcp", "mcp/servers"],
                hooks: Some(hook_table::OPENCODE),
            },
            Self::Copilot => Layout {
                folders: &["{copilot}"],
                user: &["{copilot}/mcp-config.json"],
                project: &[".mcp.json", ".github/mcp.json"],
                hooks: Some(hook_table::COPILOT),
                ..USUAL
            },
        }
    }

    pub fn has_hooks(self) -> bool {
        self.layout().hooks.is_some()
    }

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// Settings files of harnesses, and ours, whose names no layout has from a project's folder.
const OTHER_SETTINGS: [&str; 12] = [
    ".claude.json",
    "managed-settings.json",
    "codex/config.toml",
    "codex/requirements.toml",
    ".gemini/trustedFolders.json",
    ".copilot/config.json",
    ".copilot/settings.json",
    ".copilot/mcp-config.json",
    "arcaeon-adapter/settings.toml",
    "hooks/arcaeon-adapter-copilot.json",
    "hooks/arcaeon-adapter-vscode.json",
    "plugins/arcaeon-adapter.js",
];

/// Whether a path, on any machine, has the name of a harness's settings file or of ours.
pub fn is_settings_file(path: &str) -> bool {
    let of_client = |client: Client| {
        client
            .layout()
            .project
            .iter()
            .chain(client.layout().hooks.into_iter().flat_map(|files| files.project))
    };
    let path = path.replace('\\', "/");
    Client::all()
        .flat_map(of_client)
        .chain(&OTHER_SETTINGS)
        .any(|name| std::path::Path::new(&path).ends_with(name))
}
