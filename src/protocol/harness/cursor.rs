//! Cursor, by its documentation alone.
//!
//! It takes the answer to `preToolUse` and `beforeSubmitPrompt` as a decision, and no answer is documented as neutral. So
//! our handler is installed only for other events. Those two still come if Claude Code's hooks are installed.

use super::contract::{Answer, Caller, Harness, HookLayout, HookResult, Profile};
use super::event::{HookEvent, HookEventKind, Step};
use super::json::{self, after, member, string, text};
use crate::format::Reason;
use crate::json::{Kind, Scanner, Value};
use crate::protocol::tool_call::Ending;

#[derive(Debug)]
pub struct Cursor;

impl Harness for Cursor {
    fn profile(&self) -> Profile {
        Profile {
            name: "cursor",
            events: "sessionStart postToolUse postToolUseFailure stop sessionEnd afterAgentResponse",
            layout: HookLayout::List { command_keys: ["command", "command"], timeout_key: "timeout" },
            denial: None,
            resume: None,
            shell_tools: "Shell Bash",
            edit_tools: "Delete Edit Write",
            reading_tools: "Grep Read Task",
        }
    }

    fn recognises(&self, caller: Caller) -> bool {
        caller.event.get("cursor_version").is_some()
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>> {
        // It is not documented whether Claude Code's handlers get Cursor's names for the events, or their own.
        let kind = match text(event, &["hook_event_name"]).to_ascii_lowercase().as_str() {
            "sessionstart" => HookEventKind::SessionStart,
            "sessionend" => HookEventKind::SessionEnd,
            "beforesubmitprompt" | "userpromptsubmit" => json::prompt(event)?,
            "pretooluse" => json::before(event),
            "posttooluse" => after(event, ending(event)),
            "posttoolusefailure" => after(event, failure(event)),
            "afteragentresponse" => HookEventKind::Step(Step::Reply(string(event, &["text"])?)),
            "stop" => HookEventKind::Step(Step::TurnEnd(None)),
            _ => return None,
        };
        let session_id = string(event, &["conversation_id", "session_id"]);
        Some(HookEvent { session_id, origin: json::origin(event), kind })
    }

    /// Claude Code's handlers may get that harness's names for the shell and for MCP tools.
    fn hides_failure_of(&self, tool: &[u8]) -> bool {
        matches!(tool, b"Shell" | b"Bash") || tool.starts_with(b"MCP:") || tool.starts_with(b"mcp__")
    }

    /// Cursor reads stdout as JSON, and is reported to block a tool if that is empty.
    fn answer(&self, result: HookResult, _: Value) -> Answer {
        Answer { stdout: "{}\n", ..Answer::silent(result) }
    }
}

/// `tool_output` is a string that holds the result as JSON.
fn ending(event: Value) -> Ending {
    let output = member(event, &["tool_output", "tool_response"]);
    let has_failed = output.and_then(|output| match output.of_kind(Kind::String).and_then(Value::bytes) {
        Some(text) => has_failed(Scanner::default().scan(&text).ok()?),
        None => has_failed(output),
    });
    has_failed.map_or_else(|| json::returned(&Cursor, event, output), |fails| json::answered(fails, output))
}

/// `None` if the result is neither a command's nor an MCP tool's.
fn has_failed(result: Value) -> Option<bool> {
    let exit_code = result.get("exitCode").and_then(Value::integer);
    let is_mcp = member(result, &["isError", "content"]).is_some();
    (exit_code.is_some() || is_mcp)
        .then(|| exit_code.is_some_and(|code| code != 0) || result.has_true("isError"))
}

fn failure(event: Value) -> Ending {
    if text(event, &["failure_type"]) == "permission_denied" {
        Ending::Cancelled(Some(Reason::PermissionDenied))
    } else if event.has_true("is_interrupt") {
        Ending::Cancelled(Some(Reason::Interrupted))
    } else {
        json::answered(true, event.get("error_message"))
    }
}
