//! Reads the members that the events of many harnesses have in common.

use super::contract::Harness;
use super::event::{Call, HookEventKind, Origin, Step};
use crate::format::Status;
use crate::format::time::{self, UnixMs};
use crate::json::{Kind, Value, string};
use crate::protocol::tool_call::{Ending, ToolCall};

/// The first of these members that is there and not null.
pub fn member<'a>(object: Value<'a>, names: &[&str]) -> Option<Value<'a>> {
    names.iter().find_map(|name| object.get(name)?.non_null())
}

/// The [`member`] with one of these names, if it is a string that is not empty.
pub fn string<'a>(object: Value<'a>, names: &[&str]) -> Option<Value<'a>> {
    member(object, names)?.of_kind(Kind::String).filter(|value| !value.is(""))
}

/// The text of that string, or else an empty one.
pub fn text(object: Value, names: &[&str]) -> String {
    spelled(string(object, names)).unwrap_or_default()
}

/// A string as a row spells it.
pub fn spelled(value: Option<Value>) -> Option<String> {
    Some(string::visible(&value?.bytes()?).into())
}

/// An event's origin, under the names that Claude Code gave its parts and that others have taken over.
pub fn origin(event: Value) -> Origin {
    let agent_id = string(event, &["agent_id", "agentId"]);
    Origin {
        turn_id: string(event, &["turn_id", "prompt_id", "generation_id"]),
        agent_id,
        // A main agent can have a type too.
        agent_type: agent_id.and(string(event, &["agent_type", "agentType"])),
        model: string(event, &["model"]),
        permission_mode: string(event, &["permission_mode"]),
        directory: string(event, &["cwd"]).or_else(|| event.get("workspace_roots")?.elements().next()),
        time: event.get("timestamp").and_then(timestamp),
    }
}

fn timestamp(value: Value) -> Option<UnixMs> {
    value.integer().or_else(|| time::parse(&value.bytes()?))
}

pub fn call(event: Value) -> Call {
    let name = member(event, &["tool_name", "toolName"]);
    let arguments = member(event, &["tool_input", "toolArgs"]);
    Call { id: string(event, &["tool_use_id"]), tool: ToolCall { name, arguments } }
}

pub fn before(event: Value) -> HookEventKind {
    HookEventKind::Step(Step::Before(call(event)))
}

pub fn after<'a>(event: Value<'a>, ending: Ending<'a>) -> HookEventKind<'a> {
    let duration = member(event, &["duration_ms", "duration"]);
    // Cursor gives fractions of a millisecond.
    let duration_ms = duration.and_then(|ms| serde_json::from_slice::<f64>(ms.raw()).ok());
    let duration_ms = duration_ms.filter(|ms| *ms >= 0.0).map(|ms| ms as u64);
    HookEventKind::Step(Step::After { call: call(event), ending, duration_ms })
}

pub fn answered(has_failed: bool, result: Option<Value>) -> Ending {
    Ending::Answered(if has_failed { Status::Error } else { Status::Ok }, result)
}

/// The end of a call, for an event that would mean a success if the harness did not hide this tool's failures.
pub fn returned<'a>(harness: &dyn Harness, event: Value, result: Option<Value<'a>>) -> Ending<'a> {
    let is_unknown = harness.hides_failure_of(text(event, &["tool_name", "toolName"]).as_bytes());
    Ending::Answered(if is_unknown { Status::Unknown } else { Status::Ok }, result)
}

/// How the messages begin with which a harness tells its model of a background task or of a subagent.
const NOTIFICATIONS: [&str; 3] = ["<task-notification>", "<subagent_notification>", "<system_notification>"];

pub fn prompt(event: Value) -> Option<HookEventKind> {
    let prompt = member(event, &["prompt"])?;
    let text = prompt.bytes().unwrap_or_default();
    let is_notification = NOTIFICATIONS.iter().any(|tag| text.trim_ascii_start().starts_with(tag.as_bytes()));
    Some(HookEventKind::Step(if is_notification { Step::Notification(prompt) } else { Step::Prompt(prompt) }))
}

/// The end of a turn, with the agent's last message if the event has it.
pub fn turn_end(event: Value) -> HookEventKind {
    HookEventKind::Step(Step::TurnEnd(string(event, &["last_assistant_message"])))
}

/// After a resume, a clear or a fork, the record begins a new session under the same id. After a compaction it goes on.
pub fn session_start(event: Value) -> HookEventKind {
    match text(event, &["source"]).as_str() {
        "" | "startup" | "new" | "compact" => HookEventKind::SessionStart,
        _ => HookEventKind::SessionRestart,
    }
}
