//! Claude Code.

use super::contract::{Answer, Harness, HookLayout, HookResult, Profile};
use super::event::{BatchEntry, HookEvent, HookEventKind, Step};
use super::json::{self, after, string, text};
use crate::format::{Reason, Status};
use crate::json::Value;
use crate::protocol::tool_call::Ending;

#[derive(Debug)]
pub struct ClaudeCode;

/// Words of the texts that the model gets when a rule, a hook or the user refuses a call, in lower case.
const REFUSALS: &[&str] =
    &["permission", "denied", "blocked", "approval", "hook error", "doesn't want to proceed"];

pub const DENIAL: &str = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"arcaeon-adapter could not record this call"}}"#;

impl Harness for ClaudeCode {
    fn profile(&self) -> Profile {
        Profile {
            name: "claude-code",
            events: "SessionStart PreToolUse PostToolUse PostToolUseFailure PermissionDenied SessionEnd \
                     UserPromptSubmit PostToolBatch Interrupt Stop StopFailure SubagentStop ConfigChange",
            layout: HookLayout::Groups { timeout_in_ms: false },
            denial: Some(DENIAL),
            resume: Some("claude --resume"),
            shell_tools: "Bash PowerShell",
            edit_tools: "Edit MultiEdit NotebookEdit Write",
            reading_tools: "Agent AskUserQuestion BashOutput EnterPlanMode Glob Grep LS LSP ListMcpResourcesTool NotebookRead Read \
                            ReadMcpResourceTool Task TaskCreate TaskGet TaskList TaskOutput TaskUpdate TodoWrite ToolSearch \
                            WebFetch WebSearch",
        }
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>> {
        let kind = match text(event, &["hook_event_name"]).as_str() {
            "SessionStart" => json::session_start(event),
            "SessionEnd" => HookEventKind::SessionEnd,
            "UserPromptSubmit" => json::prompt(event)?,
            "PreToolUse" => json::before(event),
            "PostToolUse" => {
                let response = event.get("tool_response");
                after(
                    event,
                    json::answered(response.is_some_and(|result| result.has_true("isError")), response),
                )
            }
            "PostToolUseFailure" if event.has_true("is_interrupt") => {
                after(event, Ending::Cancelled(Some(Reason::Interrupted)))
            }
            "PostToolUseFailure" => after(event, Ending::Answered(Status::Error, event.get("error"))),
            "PermissionDenied" => after(event, Ending::Cancelled(Some(Reason::PermissionDenied))),
            "PostToolBatch" => {
                let entries = event.get("tool_calls")?.elements();
                HookEventKind::Step(Step::Batch(entries.map(batch_entry).collect()))
            }
            "Interrupt" => {
                let is_denial = text(event, &["reason"]) == "permission_denied";
                let reason = if is_denial { Reason::PermissionDenied } else { Reason::Interrupted };
                HookEventKind::Step(Step::Interrupt { reason, reports_every_end: true })
            }
            "Stop" | "SubagentStop" => json::turn_end(event),
            // The last message of a turn that has failed is the API's error.
            "StopFailure" => HookEventKind::Step(Step::TurnEnd(None)),
            "ConfigChange" => HookEventKind::Step(Step::ConfigChange {
                source: string(event, &["source"]),
                file_path: string(event, &["file_path"]),
            }),
            _ => return None,
        };
        Some(HookEvent { session_id: string(event, &["session_id"]), origin: json::origin(event), kind })
    }

    /// On exit code 1 the user is shown our message, and the tool runs. An unknown harness that runs these hooks may
    /// not be so kind, so only an event with all that Claude Code sends gets that code.
    fn answer(&self, result: HookResult, event: Value) -> Answer {
        let has = |name| string(event, &[name]).is_some();
        let is_own = has("hook_event_name") && has("session_id") && (has("tool_use_id") || !has("tool_name"));
        match result {
            HookResult::Failed if is_own => Answer { exit_code: 1, stdout: "" },
            _ => Answer::silent(result),
        }
    }
}

/// What the text that the model got says of a call that had no end event.
fn batch_entry(entry: Value) -> BatchEntry {
    let response = text(entry, &["tool_response"]).to_ascii_lowercase();
    let failed_check = response.starts_with("<tool_use_error>");
    // A rule that bars a path is applied together with the check of the input.
    let is_refusal = if failed_check {
        response.contains("permission settings")
    } else {
        REFUSALS.iter().any(|words| response.contains(words))
    };
    let ending = if is_refusal {
        Ending::Cancelled(Some(Reason::PermissionDenied))
    } else if failed_check {
        Ending::Failed(Reason::Rejected)
    } else {
        Ending::Unanswered(Reason::NoEndEvent)
    };
    BatchEntry { call: json::call(entry), ending, failed_check }
}
