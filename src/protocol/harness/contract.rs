//! What this program must know of a harness.

use std::fmt::Debug;

use super::event::HookEvent;
use crate::json::Value;

pub trait Harness: Debug + Sync {
    fn profile(&self) -> Profile;

    fn name(&self) -> &'static str {
        self.profile().name
    }

    /// Whether an event shows that this harness sent it, and not one whose handlers it also runs.
    fn recognises(&self, _: Caller) -> bool {
        false
    }

    /// What an event means. `None` for one that has no place in the record.
    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>>;

    /// Whether this tool gets the harness's event for a success even when it fails. Only its result can then tell.
    fn hides_failure_of(&self, _tool: &[u8]) -> bool {
        false
    }

    /// Whether two events without a call id may mean the same tool, although they name it differently.
    fn may_be_same_tool(&self, _one: &[u8], _other: &[u8]) -> bool {
        false
    }

    /// How the name of each MCP tool begins in its events, if it has such a rule.
    fn mcp_tool_prefix(&self) -> &'static str {
        ""
    }

    /// Whether the harness may call a server without the id that its hooks get, although it names MCP tools
    /// `mcp__SERVER__TOOL`.
    fn may_keep_call_id(&self) -> bool {
        false
    }

    /// Whether a user's command runs this tool, with no model asking for it.
    fn lets_user_call(&self, _tool: &str) -> bool {
        false
    }

    /// Whether a turn that the user has cut short may go without any event until the next prompt.
    fn hides_interrupts(&self) -> bool {
        false
    }

    /// A variable that tells apart two handlers with the same command, if the harness runs both.
    fn handler_variable(&self) -> Option<&'static str> {
        None
    }

    /// How the hook answers. Only [`HookResult::Block`] may keep a tool from running, and no answer may allow one.
    fn answer(&self, result: HookResult, _event: Value) -> Answer {
        Answer::silent(result)
    }
}

/// What a hook knows of who started it.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub event: Value<'a>,
    pub has_variable: &'a dyn Fn(&str) -> bool,
}

/// A harness's name, how our handler is installed for it, and what readers say of it.
pub struct Profile {
    /// The argument of `hook`, and the `server` of its rows.
    pub name: &'static str,
    /// The events for which `wrap --hooks` installs our handler, with spaces between them.
    pub events: &'static str,
    /// How the harness's settings list handlers.
    pub layout: HookLayout,
    /// The output that blocks a tool with exit code 0. Only a harness whose handlers may be guarded needs one.
    pub denial: Option<&'static str>,
    /// The command that resumes a conversation, before that conversation's id.
    pub resume: Option<&'static str>,
    /// The built-in tools that run a command, and those that edit a file, with spaces between them.
    pub shell_tools: &'static str,
    pub edit_tools: &'static str,
    /// The built-in tools that write no file themselves, so that `--changes` compares nothing for them.
    pub reading_tools: &'static str,
}

/// How long a harness is told to wait for our handler. Codex allows three seconds at most while it is stopping.
pub fn timeout_seconds(event: &str) -> u64 {
    if matches!(event, "SessionEnd" | "sessionEnd" | "Interrupt") { 3 } else { 10 }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookLayout {
    /// `{"hooks": {EVENT: [{"hooks": [{"type": "command", "command": LINE, "timeout": N}]}]}}`
    Groups { timeout_in_ms: bool },
    /// `{"version": 1, "hooks": {EVENT: [{"type": "command", COMMAND_KEY: LINE, TIMEOUT_KEY: SECONDS}]}}`
    List {
        /// The key of a line for a POSIX shell, and that of one for PowerShell.
        command_keys: [&'static str; 2],
        timeout_key: &'static str,
    },
    /// A JavaScript file of ours. The JSON array of the hook's words takes the place of `placeholder` in it.
    Plugin { source: &'static str, placeholder: &'static str },
}

/// What came of an attempt to record an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookResult {
    Recorded,
    Failed,
    /// Recording failed under `--fail-closed`, and the event may announce a call. That call must not run.
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer {
    pub exit_code: i32,
    pub stdout: &'static str,
}

impl Answer {
    /// The answer that is safe with any harness that accepts an empty stdout. All of them block a tool on exit code 2,
    /// and Copilot CLI on any code but 0.
    pub fn silent(result: HookResult) -> Self {
        Self { exit_code: if result == HookResult::Block { 2 } else { 0 }, stdout: "" }
    }
}
