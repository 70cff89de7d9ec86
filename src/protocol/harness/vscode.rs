//! The agent that is built into VS Code, by its documentation alone. It has no event for a failure or a session's end.

use super::claude_code;
use super::contract::{Caller, Harness, HookLayout, Profile};
use super::event::HookEvent;
use super::json::{self, string, text};
use crate::json::Value;

#[derive(Debug)]
pub struct VsCode;

impl Harness for VsCode {
    fn profile(&self) -> Profile {
        Profile {
            name: "vscode",
            events: "SessionStart UserPromptSubmit PreToolUse PostToolUse Stop SubagentStop",
            layout: HookLayout::List { command_keys: ["command", "command"], timeout_key: "timeout" },
            denial: Some(claude_code::DENIAL),
            resume: None,
            shell_tools: "run_in_terminal",
            edit_tools: "create_file replace_string_in_file",
            reading_tools: "file_search grep_search list_dir read_file semantic_search",
        }
    }

    /// A timestamp tells it from Claude Code, and the other members from Copilot CLI.
    fn recognises(&self, caller: Caller) -> bool {
        let has = |name| caller.event.get(name).is_some();
        has("hookEventName") || (has("timestamp") && (has("tool_use_id") || has("transcript_path")))
    }

    /// The event follows a tool that has completed, and has no exit code for a command in the terminal.
    fn hides_failure_of(&self, tool: &[u8]) -> bool {
        tool.windows("terminal".len()).any(|word| word.eq_ignore_ascii_case(b"terminal"))
    }

    /// VS Code's documentation has spelled two members both ways.
    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>> {
        let kind = match text(event, &["hookEventName", "hook_event_name"]).as_str() {
            "SessionStart" => json::session_start(event),
            "UserPromptSubmit" => json::prompt(event)?,
            "PreToolUse" => json::before(event),
            "PostToolUse" => json::after(event, json::returned(self, event, event.get("tool_response"))),
            "Stop" | "SubagentStop" => json::turn_end(event),
            _ => return None,
        };
        let session_id = string(event, &["sessionId", "session_id"]);
        Some(HookEvent { session_id, origin: json::origin(event), kind })
    }
}
