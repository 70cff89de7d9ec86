//! Folds the routine start of an MCP session (its handshake, listings and probes) into one line of `log`.

use std::collections::HashMap;

use super::entry::Entry;
use super::note::Note;
use super::source_row::RowTrust;
use crate::format::time::UnixMs;
use crate::format::{Event, Status};
use crate::protocol::Recent;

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

pub struct StartupFolder {
    /// The sessions that have had only routine rows so far, with the time at which each began.
    starting: Recent<String, UnixMs>,
}

impl StartupFolder {
    pub fn new() -> Self {
        Self { starting: Recent::new(1000) }
    }

    /// Each session's routine rows go into the first of them that is among `entries`.
    pub fn fold(&mut self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut lines: Vec<Entry> = Vec::new();
        let mut first_lines = HashMap::<String, usize>::new();
        for entry in entries {
            if entry.evt == Some(Event::SessionBegin) {
                self.starting.insert(entry.session_key.clone(), entry.time);
                first_lines.insert(entry.session_key.clone(), lines.len());
            } else if self.is_startup(&entry) {
                if let Some(&index) = first_lines.get(&entry.session_key) {
                    add(&mut lines[index], entry);
                    continue;
                }
                first_lines.insert(entry.session_key.clone(), lines.len());
            } else if entry.is_tool() {
                self.starting.remove(&entry.session_key);
            }
            lines.push(entry);
        }
        lines
    }

    fn is_startup(&self, entry: &Entry) -> bool {
        let is_routine = match entry.evt {
            Some(Event::McpInitialize | Event::ToolsList) => true,
            Some(Event::McpRequest) => {
                entry.name.as_deref().is_some_and(|method| ROUTINE_METHODS.contains(&method))
            }
            _ => false,
        };
        is_routine
            && entry.trust == RowTrust::Sound
            && matches!(entry.status, None | Some(Status::Ok))
            && self.starting.get(&entry.session_key).is_some_and(|began| entry.time - began <= STARTUP_MS)
    }
}

/// Counts a row on the line, which keeps the number of tools that was listed last.
fn add(line: &mut Entry, row: Entry) {
    match line.notes.first_mut() {
        Some(Note::StartupRows(count)) => *count += 1,
        _ => line.notes.insert(0, Note::StartupRows(1)),
    }
    let is_tool_count = |note: &Note| matches!(note, Note::ToolCount(_));
    if let Some(count) = row.notes.into_iter().find(is_tool_count) {
        line.notes.retain(|note| !is_tool_count(note));
        line.notes.insert(1, count);
    }
}
