//! What a harness tells a hook.

use crate::format::Status;
use crate::json::{Kind, Value};
use crate::protocol::Call;
use crate::protocol::mcp::{Answer, Ending};

pub struct HookEvent<'a> {
    pub session: Value<'a>,
    pub what: What<'a>,
}

#[derive(Clone, Copy)]
pub enum What<'a> {
    Start {
        /// It begins another run of the harness's session.
        restarts: bool,
    },
    Before(Value<'a>, Call<'a>),
    /// With the time that the tool itself took, if the harness says.
    After(Value<'a>, Call<'a>, Ending<'a>, Option<u64>),
    End,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the event on standard input has no {0}; this command is for a harness's hooks, which `wrap --hooks` installs"
)]
pub struct MissingField(&'static str);

impl<'a> HookEvent<'a> {
    /// `None` for an event that is none of our business.
    pub fn of(event: Value<'a>) -> Result<Option<Self>, MissingField> {
        // Cursor runs Claude Code's hooks too, with other fields and no word of failures.
        if event.get("cursor_version").is_some() {
            return Ok(None);
        }
        let text =
            |name| event.get(name).and_then(|value| value.of_kind(Kind::String)).ok_or(MissingField(name));
        let is_true = |flag: Option<Value>| flag.is_some_and(|flag| flag.kind() == Kind::True);
        let call = Call { name: event.get("tool_name"), arguments: event.get("tool_input") };
        let took = event.get("duration_ms").and_then(Value::integer).and_then(|ms| u64::try_from(ms).ok());
        let after = |ending| Ok(What::After(text("tool_use_id")?, call, ending, took));
        let what = match text("hook_event_name")?.bytes().unwrap_or_default().as_ref() {
            b"SessionStart" => What::Start {
                restarts: text("source").is_ok_and(|source| !source.is("compact") && !source.is("startup")),
            },
            b"PreToolUse" => What::Before(text("tool_use_id")?, call),
            b"PostToolUse" => {
                let response = event.get("tool_response");
                let status = if is_true(response.and_then(|response| response.get("isError"))) {
                    Status::Error
                } else {
                    Status::Ok
                };
                after(Ending::Answered(Answer::plain(status, response)))?
            }
            b"PostToolUseFailure" if is_true(event.get("is_interrupt")) => {
                after(Ending::Cancelled(Some("interrupted")))?
            }
            b"PostToolUseFailure" => {
                after(Ending::Answered(Answer::plain(Status::Error, event.get("error"))))?
            }
            b"PermissionDenied" => after(Ending::Cancelled(Some("permission_denied")))?,
            b"SessionEnd" => What::End,
            _ => return Ok(None),
        };
        Ok(Some(Self { session: text("session_id")?, what }))
    }
}
