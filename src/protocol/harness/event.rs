//! A hook's event, in terms that are the same for every harness.

use crate::format::Reason;
use crate::format::time::UnixMs;
use crate::json::Value;
use crate::protocol::tool_call::{Ending, ToolCall};

pub struct HookEvent<'a> {
    /// The harness's own id for the conversation. Without it the event cannot be recorded.
    pub session_id: Option<Value<'a>>,
    pub origin: Origin<'a>,
    pub kind: HookEventKind<'a>,
}

/// Who caused an event, and when, as far as the harness tells. The values are strings.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    pub turn_id: Option<Value<'a>>,
    /// Only a subagent has an id and a type.
    pub agent_id: Option<Value<'a>>,
    pub agent_type: Option<Value<'a>>,
    pub model: Option<Value<'a>>,
    pub permission_mode: Option<Value<'a>>,
    /// The agent's working directory.
    pub directory: Option<Value<'a>>,
    /// The harness's own stamp, which is the same for each handler that gets the event.
    pub time: Option<UnixMs>,
}

pub enum HookEventKind<'a> {
    /// Begins a session, unless one is open under this id.
    SessionStart,
    /// Ends any session that is open under this id, and begins another.
    SessionRestart,
    SessionEnd,
    Step(Step<'a>),
}

/// What happens within a session.
pub enum Step<'a> {
    Prompt(Value<'a>),
    /// The harness has begun a turn by itself, with a message that reaches its hooks as a prompt does.
    Notification(Value<'a>),
    /// The agent's last message of a turn, where that comes apart from the turn's end.
    Reply(Value<'a>),
    /// A call is about to be checked for permission, and then run.
    Before(Call<'a>),
    After {
        call: Call<'a>,
        ending: Ending<'a>,
        /// The time that the tool itself took, if the harness tells it.
        duration_ms: Option<u64>,
    },
    /// The harness is done with these calls.
    Batch(Vec<BatchEntry<'a>>),
    /// The harness has noticed a change to its own settings, in a turn or between two. The values are strings.
    ConfigChange {
        /// The harness's word for the kind of settings.
        source: Option<Value<'a>>,
        file_path: Option<Value<'a>>,
    },
    /// The turn of the event's agent is over. It has the agent's last message, if the harness tells that.
    TurnEnd(Option<Value<'a>>),
    /// The turn was cut short.
    Interrupt {
        reason: Reason,
        /// False if the harness leaves some finished calls without an end event, so that not all open ones were running.
        reports_every_end: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The harness's id for the call, if it has one. It is a string.
    pub id: Option<Value<'a>>,
    pub tool: ToolCall<'a>,
}

#[derive(Clone, Copy)]
pub struct BatchEntry<'a> {
    pub call: Call<'a>,
    /// How it ended, unless an event of its own has said so.
    pub ending: Ending<'a>,
    /// The call failed the harness's check of its name and input, which comes before any other event.
    pub failed_check: bool,
}

impl Step<'_> {
    /// Whether the event only settles what earlier events began. Without a session there is then nothing to do.
    pub fn only_settles(&self) -> bool {
        match self {
            Self::Prompt(_) | Self::Notification(_) | Self::ConfigChange { .. } => false,
            Self::Before(_) | Self::After { .. } => false,
            Self::Batch(entries) => entries.iter().all(|entry| !entry.failed_check),
            Self::Reply(_) | Self::TurnEnd(_) | Self::Interrupt { .. } => true,
        }
    }

    pub fn has_payload(&self) -> bool {
        !matches!(
            self,
            Self::Batch(_) | Self::ConfigChange { .. } | Self::TurnEnd(None) | Self::Interrupt { .. }
        )
    }
}
