//! Codex. Its events and exit codes are those of Claude Code, but a call that fails or is refused gets no end event.
//!
//! A shell command does get one, with its output and without its exit code.

use super::claude_code::ClaudeCode;
use super::contract::{Answer, Harness, HookLayout, HookResult, Profile};
use super::event::{HookEvent, HookEventKind, Step};
use super::json;
use crate::format::Status;
use crate::json::Value;
use crate::protocol::tool_call::Ending;

#[derive(Debug)]
pub struct Codex;

impl Codex {
    /// The tool with which its model proposes a script, which makes any number of calls.
    pub const SCRIPT_TOOL: &str = "exec";
    /// How the id of a call that a script made begins.
    pub const SCRIPT_CALL_PREFIX: &str = "exec-";
    /// The `agent_type` of its automatic reviewer of approvals, which runs with no hooks and no MCP servers.
    pub const REVIEWER: &str = "guardian";
    /// Codex's tools that fire no hook, even when hooks are on.
    pub const TOOLS_WITHOUT_HOOKS: [&str; 5] =
        [Self::SCRIPT_TOOL, "wait", "write_stdin", "tool_search", "update_plan"];
}

impl Harness for Codex {
    fn profile(&self) -> Profile {
        Profile {
            name: "codex",
            events: "SessionStart PreToolUse PostToolUse SessionEnd UserPromptSubmit Interrupt Stop \
                     SubagentStop",
            layout: HookLayout::Groups { timeout_in_ms: false },
            denial: None,
            resume: Some("codex resume"),
            shell_tools: "Bash",
            edit_tools: "apply_patch",
            reading_tools: "collaborationspawn_agent collaborationwait_agent list_mcp_resources read_mcp_resource spawn_agent \
                            view_image wait_agent",
        }
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>> {
        let mut read = ClaudeCode.read_event(event)?;
        match &mut read.kind {
            HookEventKind::Step(Step::Interrupt { reports_every_end, .. }) => *reports_every_end = false,
            HookEventKind::Step(Step::After { ending, .. }) => {
                if let Ending::Answered(Status::Ok, result) = *ending {
                    *ending = json::returned(self, event, result);
                }
            }
            _ => {}
        }
        Some(read)
    }

    fn hides_failure_of(&self, tool: &[u8]) -> bool {
        tool == b"Bash"
    }

    fn may_keep_call_id(&self) -> bool {
        true
    }

    fn answer(&self, result: HookResult, event: Value) -> Answer {
        ClaudeCode.answer(result, event)
    }
}
