//! Folds the routine start of an MCP session (its handshake, listings and probes) into one line of `watch`.

use std::collections::HashMap;

use crate::format::Event;
use crate::format::time::UnixMs;
use crate::output::listed::Listed;
use crate::output::startup::is_routine_request;
use crate::protocol::Recent;
use crate::query::{Action, Note};

/// A listing that comes later than this is news.
const STARTUP_MS: i64 = 60_000;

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
