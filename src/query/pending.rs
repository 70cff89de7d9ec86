//! The rows that are only in in-flight files: open calls, and all that a killed recorder has left for recovery.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use foldhash::quality::FixedState;

use super::source_row::{RowTrust, SourceRow};
use crate::format::{Event, Key, Row};
use crate::ledger::begun::goes_on_as;
use crate::ledger::inflight::{self, Liveness, OpenSession};
use crate::ledger::{Location, names};
use crate::os::files::{self, FileVersion};
use crate::recorder::preview;

pub fn rows_of(ledger: &Path, session: &OpenSession) -> Vec<SourceRow> {
    let lines = preview(&Location::real_path(ledger), session);
    let rows = lines.split(|&byte| byte == b'\n').filter_map(|line| SourceRow::of_text(line, ledger));
    rows.map(|row| SourceRow { trust: RowTrust::Pending, ..row }).collect()
}

/// What the pending row of a call, or of a session's end, shares with the one that lands in the ledger.
pub fn landing_key(row: Row) -> Option<u64> {
    let evt = row.evt().filter(|evt| matches!(evt, Event::ToolCall | Event::SessionEnd))?;
    Some(FixedState::default().hash_one((row.session_id(), evt, row.raw(Key::Call))))
}

/// The calls that a collector has as begun, by their landing keys, each with whether a row stands for it already.
/// A machine that forks its log while a call runs ships that call to both logs, and its row to only one.
pub struct BegunCalls(HashMap<u64, (SourceRow, bool)>);

impl BegunCalls {
    pub fn read(ledgers: &[PathBuf]) -> Self {
        let rows = ledgers.iter().flat_map(|ledger| {
            inflight::shipped_sessions(ledger).flat_map(|session| rows_of(ledger, &session))
        });
        Self(rows.filter_map(|row| Some((landing_key(row.fields())?, (row, false)))).collect())
    }

    /// Notes a row. Returns false if it is that of a begun call which has a row already.
    pub fn note(&mut self, row: Row) -> bool {
        let found = (!self.0.is_empty()).then(|| self.0.get_mut(&landing_key(row)?)).flatten();
        !found.is_some_and(|(begun, has_row)| {
            goes_on_as(begun.fields(), row) && std::mem::replace(has_row, true)
        })
    }
}

/// The pending rows of a ledger that is followed, by the path of each in-flight file.
#[derive(Default)]
pub struct PendingRows(BTreeMap<PathBuf, InflightFile>);

/// What an in-flight file held when it was last read.
struct InflightFile {
    stamp: Option<FileVersion>,
    state: Option<Liveness>,
    rows: Vec<SourceRow>,
}

impl PendingRows {
    /// Reads the files that have changed. Returns whether the rows may have.
    pub fn refresh(&mut self, ledger: &Path) -> bool {
        let real_path = Location::new(ledger).path;
        let mut before = std::mem::take(&mut self.0);
        let mut has_changed = false;
        for found in inflight::find(&real_path) {
            let stamp = files::version(&found.path);
            // A kill changes no file, so the lock of a recorder with open calls must be tried.
            let has_died = |known: &InflightFile| {
                known.state == Some(Liveness::Running)
                    && !known.rows.is_empty()
                    && found.open_session(&real_path).map(|session| session.state) != known.state
            };
            let known = before.remove(&found.path).filter(|known| known.stamp == stamp && !has_died(known));
            has_changed |= known.is_none();
            let file = known.unwrap_or_else(|| {
                let session = found.open_session(&real_path);
                let rows = session.iter().flat_map(|session| rows_of(ledger, session)).collect();
                InflightFile { stamp, state: session.map(|session| session.state), rows }
            });
            self.0.insert(found.path, file);
        }
        let begun = names::begun(&real_path);
        if let stamp @ Some(_) = files::version(&begun) {
            let known = before.remove(&begun).filter(|known| known.stamp == stamp);
            has_changed |= known.is_none();
            let read =
                || inflight::shipped_sessions(&real_path).flat_map(|session| rows_of(ledger, &session));
            self.0.insert(
                begun,
                known.unwrap_or_else(|| InflightFile { stamp, state: None, rows: read().collect() }),
            );
        }
        has_changed || !before.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &SourceRow> {
        self.0.values().flat_map(|file| &file.rows)
    }
}
