//! opencode. It runs no commands as hooks, so a plugin of ours, `opencode.js`, starts one for each event.

use super::contract::{Harness, HookLayout, Profile};
use super::event::{HookEvent, HookEventKind, Step};
use super::json::{self, member, string, text};
use crate::format::Reason;
use crate::json::{Kind, Value};
use crate::protocol::tool_call::Ending;

#[derive(Debug)]
pub struct Opencode;

/// How opencode's errors begin when a rule or the user has refused a call.
const REFUSALS: [&str; 2] = ["The user has specified a rule which prevents", "The user rejected permission"];

impl Harness for Opencode {
    fn profile(&self) -> Profile {
        Profile {
            name: "opencode",
            // The plugin chooses its events itself.
            events: "",
            layout: HookLayout::Plugin {
                source: include_str!("opencode.js"),
                placeholder: r#"["arcaeon-adapter", "hook", "opencode"]"#,
            },
            denial: None,
            resume: Some("opencode --session"),
            shell_tools: "bash",
            edit_tools: "apply_patch edit multiedit write",
            reading_tools: "glob grep list question read skill task todoread todowrite webfetch websearch",
        }
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>> {
        let mut kind = match text(event, &["hook_event_name"]).as_str() {
            "chat.message" => json::prompt(event)?,
            "tool.execute.before" => json::before(event),
            "tool.execute.after" => json::after(event, ending(event)),
            "tool.error" => json::after(event, failure(event)),
            "session.idle" => json::turn_end(event),
            "session.aborted" => {
                HookEventKind::Step(Step::Interrupt { reason: Reason::Interrupted, reports_every_end: true })
            }
            "dispose" => HookEventKind::SessionEnd,
            _ => return None,
        };
        if let HookEventKind::Step(Step::Before(call) | Step::After { call, .. }) = &mut kind {
            call.tool.name = rejected_name(event).or(call.tool.name);
        }
        Some(HookEvent { session_id: string(event, &["session_id"]), origin: json::origin(event), kind })
    }
}

/// opencode turns a call of an unknown tool into one of the tool `invalid`, with the first name in its input.
fn rejected_name(event: Value) -> Option<Value> {
    string(event.get("tool_input")?, &["tool"]).filter(|_| text(event, &["tool_name"]) == "invalid")
}

fn ending(event: Value) -> Ending {
    if rejected_name(event).is_some() {
        return Ending::Failed(Reason::Rejected);
    }
    let Some(response) = member(event, &["tool_response"]) else { return json::answered(false, None) };
    // Only a shell has this. It is null if the shell was killed.
    let exit_code = response.get("metadata").and_then(|metadata| metadata.get("exit"));
    let was_killed = exit_code.is_some_and(|code| code.kind() == Kind::Null);
    if was_killed && text(response, &["output"]).contains("User aborted the command") {
        return Ending::Cancelled(Some(Reason::Interrupted));
    }
    let has_failed = response.has_true("isError") || exit_code.is_some_and(|code| code.integer() != Some(0));
    json::answered(has_failed, Some(response))
}

fn failure(event: Value) -> Ending {
    let error = text(event, &["error"]);
    let invalid_input = format!("The {} tool was called with invalid arguments", text(event, &["tool_name"]));
    if REFUSALS.iter().any(|start| error.starts_with(start)) {
        Ending::Cancelled(Some(Reason::PermissionDenied))
    } else if error.starts_with(&invalid_input) {
        Ending::Failed(Reason::Rejected)
    } else if error == "Tool execution aborted" {
        Ending::Cancelled(Some(Reason::Interrupted))
    } else {
        json::answered(true, event.get("error"))
    }
}
