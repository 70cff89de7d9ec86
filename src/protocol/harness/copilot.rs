//! GitHub Copilot CLI. Its events have no call id.
//!
//! It has two dialects. Its own handlers get members in camel case, and no name for the event. Handlers that were
//! written for Claude Code or VS Code get snake case, and Claude Code's names for the built-in tools.

use super::contract::{Caller, Harness, HookLayout, Profile};
use super::event::{HookEvent, HookEventKind};
use super::json::{self, member, string, text};
use crate::format::Reason;
use crate::json::Value;
use crate::protocol::tool_call::Ending;

#[derive(Debug)]
pub struct Copilot;

const DENIAL: &str = r#"{"permissionDecision":"deny","permissionDecisionReason":"arcaeon-adapter could not record this call"}"#;

impl Harness for Copilot {
    fn profile(&self) -> Profile {
        Profile {
            name: "copilot",
            events: "sessionStart userPromptSubmitted preToolUse postToolUse postToolUseFailure agentStop \
                     sessionEnd",
            layout: HookLayout::List { command_keys: ["bash", "powershell"], timeout_key: "timeoutSec" },
            denial: Some(DENIAL),
            resume: Some("copilot --resume"),
            shell_tools: "bash powershell Bash",
            edit_tools: "apply_patch create edit Edit Write",
            reading_tools: "ask_user glob grep report_intent rg task view web_fetch Agent Glob Grep Read Task WebFetch",
        }
    }

    fn recognises(&self, Caller { event, has_variable }: Caller) -> bool {
        let has = |name| event.get(name).is_some();
        let is_own_dialect = has("sessionId") && !has("hookEventName");
        let has_no_call_id = has("tool_name") && !has("tool_use_id");
        let is_other_dialect = has("timestamp")
            && has("hook_event_name")
            && (has_no_call_id || has("stop_reason") || (has_variable("COPILOT_CLI") && !has("tool_use_id")));
        is_own_dialect || is_other_dialect
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>> {
        let kind = match event_name(event).as_str() {
            "SessionStart" => json::session_start(event),
            "SessionEnd" => HookEventKind::SessionEnd,
            "UserPromptSubmit" => json::prompt(event)?,
            "PreToolUse" => json::before(event),
            "PostToolUse" => json::after(event, ending(member(event, &["toolResult", "tool_result"]))),
            "PostToolUseFailure" => json::after(event, failure(event)),
            "Stop" | "SubagentStop" => json::turn_end(event),
            _ => return None,
        };
        // A subagent has a session id of its own, and its parent's is the conversation's.
        let session_id = string(event, &["parentAgentId", "parent_agent_id", "sessionId", "session_id"]);
        Some(HookEvent { session_id, origin: json::origin(event), kind })
    }

    /// One dialect's `create` is the other's `Write`.
    fn may_be_same_tool(&self, one: &[u8], other: &[u8]) -> bool {
        let is_capitalised = |name: &[u8]| name.first().is_some_and(u8::is_ascii_uppercase);
        is_capitalised(one) != is_capitalised(other)
    }

    fn hides_interrupts(&self) -> bool {
        true
    }

    fn handler_variable(&self) -> Option<&'static str> {
        Some("COPILOT_HOOK_DIR")
    }
}

/// The name that Claude Code has for the event. In Copilot's own dialect, only the members show which it is.
fn event_name(event: Value) -> String {
    let has = |name| event.get(name).is_some();
    // The first of these that an event has decides. Only events that are of no use here have `hookName`.
    let by_member = [
        ("toolResult", "PostToolUse"),
        ("error", if has("toolName") { "PostToolUseFailure" } else { "" }),
        ("toolName", "PreToolUse"),
        ("stopReason", "Stop"),
        ("prompt", "UserPromptSubmit"),
        ("source", "SessionStart"),
        ("reason", "SessionEnd"),
    ];
    if has("hook_event_name") || has("hookName") {
        return text(event, &["hook_event_name"]);
    }
    by_member.into_iter().find(|(member, _)| has(member)).map_or("", |(_, name)| name).into()
}

fn ending(result: Option<Value>) -> Ending {
    let text = |names| result.map(|result| text(result, names)).unwrap_or_default();
    match text(&["resultType", "result_type"]).as_str() {
        "denied" | "rejected" => Ending::Cancelled(Some(Reason::PermissionDenied)),
        "" | "success" => {
            json::answered(has_shell_failed(&text(&["textResultForLlm", "text_result_for_llm"])), result)
        }
        _ => json::answered(true, result),
    }
}

/// A shell's exit code is told only in the last line for the model, as in `<shellId: 3 completed with exit code 1>`.
fn has_shell_failed(text: &str) -> bool {
    let last = text.lines().next_back().unwrap_or_default();
    last.starts_with("<shellId: ") && last.contains(" with exit code ") && !last.ends_with(" code 0>")
}

fn failure(event: Value) -> Ending {
    let unknown_tool = format!("Tool '{}' does not exist", text(event, &["toolName", "tool_name"]));
    if text(event, &["error"]).starts_with(&unknown_tool) {
        Ending::Failed(Reason::Rejected)
    } else {
        json::answered(true, event.get("error"))
    }
}
