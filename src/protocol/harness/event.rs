//! A hook's event, in terms that are the same for every harness.

use crate::json::Value;
use crate::protocol::tool_call::{Ending, ToolCall};

pub struct HookEvent<'a> {
    /// The harness's own id for its session.
    pub session_id: Value<'a>,
    pub kind: HookEventKind<'a>,
}

#[derive(Clone, Copy)]
pub enum HookEventKind<'a> {
    /// Begins a session, unless one is open under this id.
    SessionStart,
    /// Ends any session that is open under this id, and begins another.
    SessionRestart,
    SessionEnd,
    Tool(ToolEvent<'a>),
}

#[derive(Clone, Copy)]
pub struct ToolEvent<'a> {
    /// The harness's id for the call. It is a string.
    pub id: Value<'a>,
    pub call: ToolCall<'a>,
    pub phase: ToolPhase<'a>,
}

#[derive(Clone, Copy)]
pub enum ToolPhase<'a> {
    Before,
    After {
        ending: Ending<'a>,
        /// The time that the tool itself took, if the harness tells it.
        duration_ms: Option<u64>,
    },
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the event on standard input has no {0}; this command is for a harness's hooks, which `wrap --hooks` installs"
)]
pub struct MissingField(pub &'static str);
