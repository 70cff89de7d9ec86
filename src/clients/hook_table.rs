//! For each client that has hooks: where it keeps them, and what it asks of them.

use crate::protocol::harness::{self, Harness};

/// Where a client that has hooks keeps them.
#[derive(Clone, Copy, Debug)]
pub struct HookFiles {
    pub harness: &'static dyn Harness,
    pub user: &'static str,
    /// `wrap` installs into the first. The user may have put our handler into the others by hand.
    pub project: &'static [&'static str],
    pub lookup: Lookup,
    pub guard: Guard,
    /// The events without which calls go unrecorded. An install that lacks only others is outdated. `None` for all.
    pub essential_events: Option<&'static [&'static str]>,
    /// The harness skips the whole file if it has a comment or a trailing comma.
    pub needs_plain_json: bool,
}

/// In which folders a harness looks for a project's files of hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    WorkingFolder,
    /// The root of the git work tree.
    Root,
    /// The working directory, and each folder above it in the git work tree.
    UpToRoot,
    /// The working directory, and for `settings.local.json` also the root of the main checkout.
    ClaudeCode,
    /// For each folder up to the root that has a `.codex`, the same folder in the main checkout.
    Codex,
}

/// In which files a hook that fails would block the tool, so that its command must hide the failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Never,
    InProjects,
    Always,
}

pub const CLAUDE_CODE: HookFiles = HookFiles {
    harness: &harness::ClaudeCode,
    user: "{claude}/settings.json",
    project: &[".claude/settings.local.json", ".claude/settings.json"],
    lookup: Lookup::ClaudeCode,
    // Copilot CLI runs a project's Claude Code hooks too.
    guard: Guard::InProjects,
    essential_events: Some(&[
        "SessionStart",
        "PreToolUse",
        "PostToolUse",
        "PostToolUseFailure",
        "PermissionDenied",
        "SessionEnd",
    ]),
    needs_plain_json: true,
};

pub const CODEX: HookFiles = HookFiles {
    harness: &harness::Codex,
    user: "{codex}/hooks.json",
    project: &[".codex/hooks.json"],
    lookup: Lookup::Codex,
    guard: Guard::Never,
    essential_events: Some(&["SessionStart", "PreToolUse", "PostToolUse", "SessionEnd"]),
    needs_plain_json: true,
};

pub const GEMINI: HookFiles = HookFiles {
    harness: &harness::Gemini,
    user: "{gemini}/.gemini/settings.json",
    project: &[".gemini/settings.json"],
    lookup: Lookup::WorkingFolder,
    // Gemini CLI denies a tool on any exit code but 0 and 1.
    guard: Guard::Always,
    essential_events: None,
    needs_plain_json: false,
};

pub const COPILOT: HookFiles = HookFiles {
    harness: &harness::Copilot,
    user: "{copilot}/hooks/arcaeon-adapter-copilot.json",
    project: &[".github/hooks/arcaeon-adapter-copilot.json"],
    lookup: Lookup::Root,
    // Copilot denies a tool on any exit code but 0.
    guard: Guard::Always,
    essential_events: None,
    needs_plain_json: true,
};

pub const VSCODE: HookFiles = HookFiles {
    harness: &harness::VsCode,
    user: "{home}/.copilot/hooks/arcaeon-adapter-vscode.json",
    project: &[".github/hooks/arcaeon-adapter-vscode.json"],
    lookup: Lookup::UpToRoot,
    // Copilot CLI runs these files too.
    guard: Guard::Always,
    essential_events: None,
    needs_plain_json: false,
};

pub const CURSOR: HookFiles = HookFiles {
    harness: &harness::Cursor,
    user: "{home}/.cursor/hooks.json",
    project: &[".cursor/hooks.json"],
    lookup: Lookup::UpToRoot,
    guard: Guard::Never,
    essential_events: None,
    needs_plain_json: false,
};

pub const OPENCODE: HookFiles = HookFiles {
    harness: &harness::Opencode,
    user: "{dot-config}/opencode/plugins/arcaeon-adapter.js",
    project: &[".opencode/plugins/arcaeon-adapter.js"],
    lookup: Lookup::UpToRoot,
    guard: Guard::Never,
    essential_events: None,
    needs_plain_json: false,
};
