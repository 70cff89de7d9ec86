//! Folds the routine start of an MCP session (its handshake, listings and probes) into one line of `watch`.

use std::collections::HashMap;

use super::listed::Listed;
use crate::format::time::UnixMs;
use crate::format::{Event, Status};
use crate::protocol::Recent;
use crate::query::{Action, Note, RowTrust};

/// A listing that comes later than this is news.
const STARTUP_MS: i64 = 60_000;
const ROUTINE_METHODS: [&str; 7] = [
    "server/discover",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "roots/list",
    "logging/setLevel",
    "subscriptions/listen",
];

#[cfg_attr(not(feature = "viewer"), expect(dead_code, reason = "only `watch` folds"))]
#[derive(Default)]
pub struct StartupFolder {
    /// The sessions that have had only routine rows so far, with the time at which each began.
    starting: Recent<String, UnixMs, 1000>,
}

impl StartupFolder {
    /// Each session's routine rows go into the first of them that is among `lines`.
    pub fn fold(&mut self, lines: Vec<Listed>) -> Vec<Listed> {
        let mut folded: Vec<Listed> = Vec::new();
        let mut first_lines = HashMap::<String, usize>::new();
        for line in lines {
            let session = line.action.lead().session_id().into_owned();
            if line.action.evt == Some(Event::SessionBegin) {
                self.starting.insert(session.clone(), line.action.began);
                first_lines.insert(session, folded.len());
            } else if self.is_startup(&line.action, &session) {
                if let Some(&index) = first_lines.get(&session) {
                    let tool_count =
                        line.action.notes.into_iter().find(|note| matches!(note, Note::ToolCount(_)));
                    folded[index].startup_rows += 1;
                    folded[index].tool_count = tool_count.or(folded[index].tool_count.take());
                    continue;
                }
                first_lines.insert(session, folded.len());
            } else if line.action.is_tool() {
                self.starting.remove(&session);
            }
            folded.push(line);
        }
        folded
    }

    fn is_startup(&self, action: &Action, session: &String) -> bool {
        is_routine_request(action)
            && self.starting.get(session).is_some_and(|began| action.began - began <= STARTUP_MS)
    }
}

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
