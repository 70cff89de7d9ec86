//! The requests that make up the routine start of an MCP session.

use crate::format::{Event, Status};
use crate::query::{Action, RowTrust};

const ROUTINE_METHODS: [&str; 7] = [
    "server/discover",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "roots/list",
    "logging/setLevel",
    "subscriptions/listen",
];

/// Whether an action is a request of the kind that a client makes as it starts, and went well.
pub fn is_routine_request(action: &Action) -> bool {
    let is_routine = match action.evt {
        Some(Event::McpInitialize | Event::ToolsList) => true,
        Some(Event::McpRequest) => {
            action.name().as_deref().is_some_and(|method| ROUTINE_METHODS.contains(&method))
        }
        _ => false,
    };
    is_routine && action.trust() == RowTrust::Sound && matches!(action.status, None | Some(Status::Ok))
}
