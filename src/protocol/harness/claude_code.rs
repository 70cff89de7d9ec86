//! Claude Code.

use super::contract::{Harness, HookResult, Subscription};
use super::event::{HookEvent, HookEventKind, MissingField, ToolEvent, ToolPhase};
use crate::format::{Reason, Status};
use crate::json::{Kind, Value};
use crate::protocol::tool_call::{Ending, ToolCall};

#[derive(Debug)]
pub struct ClaudeCode;

impl Harness for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn subscriptions(&self) -> &'static [Subscription] {
        &[
            Subscription { event: "SessionStart", timeout_seconds: 10 },
            Subscription { event: "PreToolUse", timeout_seconds: 10 },
            Subscription { event: "PostToolUse", timeout_seconds: 10 },
            Subscription { event: "PostToolUseFailure", timeout_seconds: 10 },
            Subscription { event: "PermissionDenied", timeout_seconds: 10 },
            Subscription { event: "SessionEnd", timeout_seconds: 3 },
        ]
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Result<Option<HookEvent<'a>>, MissingField> {
        if is_from_cursor(event) {
            return Ok(None);
        }
        let kind = match string(event, "hook_event_name")?.bytes().unwrap_or_default().as_ref() {
            b"SessionStart" if is_restart(event) => HookEventKind::SessionRestart,
            b"SessionStart" => HookEventKind::SessionStart,
            b"SessionEnd" => HookEventKind::SessionEnd,
            b"PreToolUse" => tool_event(event, ToolPhase::Before)?,
            b"PostToolUse" => {
                let response = event.get("tool_response");
                let is_error = response.is_some_and(|response| is_true(response, "isError"));
                tool_end(
                    event,
                    Ending::Answered(if is_error { Status::Error } else { Status::Ok }, response),
                )?
            }
            b"PostToolUseFailure" if is_true(event, "is_interrupt") => {
                tool_end(event, Ending::Cancelled(Some(Reason::Interrupted)))?
            }
            b"PostToolUseFailure" => tool_end(event, Ending::Answered(Status::Error, event.get("error")))?,
            b"PermissionDenied" => tool_end(event, Ending::Cancelled(Some(Reason::PermissionDenied)))?,
            _ => return Ok(None),
        };
        Ok(Some(HookEvent { session_id: string(event, "session_id")?, kind }))
    }

    /// Exit code 2 blocks the tool. Any other failure is shown to the user, and the tool runs.
    fn exit_code(&self, result: HookResult, event: Option<Value>) -> i32 {
        match result {
            HookResult::Recorded => 0,
            HookResult::FailedClosed if event.is_none_or(may_announce_call) => 2,
            HookResult::Failed | HookResult::FailedClosed => 1,
        }
    }
}

/// Cursor runs Claude Code's hooks too, but with other fields, and it does not report failures.
fn is_from_cursor(event: Value) -> bool {
    event.get("cursor_version").is_some()
}

fn may_announce_call(event: Value) -> bool {
    !is_from_cursor(event) && event.get("hook_event_name").is_none_or(|name| name.is("PreToolUse"))
}

/// After a resume, a clear or a fork, the record begins a new session under the same id. After a compaction it goes on.
fn is_restart(start: Value) -> bool {
    string(start, "source").is_ok_and(|source| !source.is("startup") && !source.is("compact"))
}

fn tool_end<'a>(event: Value<'a>, ending: Ending<'a>) -> Result<HookEventKind<'a>, MissingField> {
    let duration_ms = event.get("duration_ms").and_then(Value::integer).and_then(|ms| u64::try_from(ms).ok());
    tool_event(event, ToolPhase::After { ending, duration_ms })
}

fn tool_event<'a>(event: Value<'a>, phase: ToolPhase<'a>) -> Result<HookEventKind<'a>, MissingField> {
    let call = ToolCall { name: event.get("tool_name"), arguments: event.get("tool_input") };
    Ok(HookEventKind::Tool(ToolEvent { id: string(event, "tool_use_id")?, call, phase }))
}

fn string<'a>(object: Value<'a>, name: &'static str) -> Result<Value<'a>, MissingField> {
    object.get(name).and_then(|value| value.of_kind(Kind::String)).ok_or(MissingField(name))
}

fn is_true(object: Value, name: &str) -> bool {
    object.get(name).is_some_and(|value| value.kind() == Kind::True)
}
