//! The name that a row has before it has a `seq`.

use serde::{Deserialize, Serialize};

use super::words::Event;

/// Names a row within its session from the moment it is opened. Recovery uses it to tell whether the row
/// has reached the ledger, so each variant must be one that it can read off the written row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowId {
    /// The `tool_call` with this `call` number.
    Call(u64),
    /// The row with this `request` number.
    Request(u64),
    /// The `tool_outcome` of the task that the call with this number began.
    Outcome(u64),
    /// The `model_call` with this `exchange` number.
    Exchange(u64),
}

impl RowId {
    /// The kind of row that it becomes, unless its answer calls for a more specific one.
    pub fn event(self) -> Event {
        match self {
            Self::Call(_) => Event::ToolCall,
            Self::Request(_) => Event::McpRequest,
            Self::Outcome(_) => Event::ToolOutcome,
            Self::Exchange(_) => Event::ModelCall,
        }
    }
}
