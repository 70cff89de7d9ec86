//! At a collector: the sessions and the calls that a machine has begun, and whose last rows have not come.
//!
//! This stands in for the machine's in-flight files. A call stays here until its row comes, whatever else the machine says, so a
//! job that dies leaves the call that was running.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::names;
use crate::format::shipment::{LONGEST_BEGUN_CALL, MOST_OPEN_SESSIONS};
use crate::format::time::UnixMs;
use crate::format::{Event, Key, OwnedRow, Row, Status};
use crate::json::Scanner;
use crate::os::files;

/// Further calls are not kept as begun. Their rows are kept all the same.
const MOST_BYTES: usize = 1 << 20;
const LONGEST_SESSION_ID: usize = 64;

/// The open sessions of one log, by their ids.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Begun(pub BTreeMap<String, BegunSession>);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BegunSession {
    /// By the call's number: its row as far as that is known.
    pub calls: BTreeMap<u64, String>,
    /// The session has ended, or its in-flight file is gone. It stays only for calls that never got a row.
    pub is_over: bool,
}

/// The id of a call's session, and the call's number there.
pub fn call_key(row: Row<'_>) -> Option<(&str, u64)> {
    let number = row.number(Key::Call).filter(|_| row.evt() == Some(Event::ToolCall))?;
    Some((std::str::from_utf8(row.session_id()?).ok()?, number))
}

/// Whether `row` tells of the call what its `begun` row did, given that both have one session and number.
pub fn goes_on_as(begun: Row, row: Row) -> bool {
    let agree_on = |key| begun.raw(key) == row.raw(key);
    // What a killed recorder has left in its spool gets another sealed digest each time that it is read.
    agree_on(Key::Tool) && (agree_on(Key::ArgsDigest) || begun.status() != Some(Status::Open))
}

impl Begun {
    pub fn read(ledger: &Path) -> io::Result<Self> {
        Ok(files::read_json(&names::begun(ledger))?.unwrap_or_default())
    }

    pub fn write(&self, ledger: &Path) -> io::Result<()> {
        files::replace_json(&names::begun(ledger), self)
    }

    /// The bytes of the calls' rows.
    pub fn size(&self) -> usize {
        self.0.values().flat_map(|session| session.calls.values()).map(String::len).sum()
    }

    /// `None` past the limits.
    pub fn open(&mut self, id: &str) -> Option<&mut BegunSession> {
        let has_room = self.0.len() < MOST_OPEN_SESSIONS && id.len() <= LONGEST_SESSION_ID;
        (has_room || self.0.contains_key(id)).then(|| self.0.entry(id.into()).or_default())
    }

    /// Keeps the rows of calls that have begun. One that is here already stays as it is. Returns whether any was new.
    pub fn add_calls(&mut self, lines: &[String]) -> bool {
        let (mut size, mut has_new, mut scanner) = (self.size(), false, Scanner::default());
        for line in lines.iter().filter(|line| line.len() <= LONGEST_BEGUN_CALL && !line.contains('\n')) {
            let row = OwnedRow::parse(line.as_bytes(), &mut scanner).filter(|_| size < MOST_BYTES);
            if let Some((id, number)) = row.as_ref().and_then(|row| call_key(row.get()))
                && let Some(session) = self.open(id).filter(|session| !session.calls.contains_key(&number))
            {
                session.calls.insert(number, line.clone());
                size += line.len();
                has_new = true;
            }
        }
        has_new
    }

    /// Forgets a call whose row has come. Returns whether it had been kept as begun.
    pub fn land(&mut self, row: Row) -> bool {
        let Some((session, number)) =
            call_key(row).and_then(|(id, number)| Some((self.0.get_mut(id)?, number)))
        else {
            return false;
        };
        let begun = session
            .calls
            .get(&number)
            .and_then(|line| OwnedRow::parse(line.as_bytes(), &mut Scanner::default()));
        begun.is_some_and(|begun| goes_on_as(begun.get(), row)) && session.calls.remove(&number).is_some()
    }

    /// Notes that a session is over. Returns when each of its calls began that are left without a row.
    pub fn end(&mut self, id: &str) -> Vec<UnixMs> {
        let Some(session) = self.0.get_mut(id) else { return Vec::new() };
        let was_over = std::mem::replace(&mut session.is_over, true);
        let began = |line: &String| OwnedRow::parse(line.as_bytes(), &mut Scanner::default())?.get().began();
        let left =
            session.calls.values().filter(|_| !was_over).map(|line| began(line).unwrap_or(0)).collect();
        if session.calls.is_empty() {
            self.0.remove(id);
        }
        left
    }
}
