//! Keeps a fact of each row that goes by, and where to find the row again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::RecordError;
use super::row_store::RowStore;
use super::source_row::{RowTrust, SourceRow};
use crate::correlate::{FactId, Facts, Mark, Scope};
use crate::ledger::collected::machine_of;
use crate::ledger::folder_id;
use crate::ledger::read::Line;

/// The most memory that the facts and the positions of the rows may take. It is enough for 24 million rows.
const MOST_BYTES: usize = 2 << 30;

/// A ledger that is read.
#[derive(Clone)]
pub struct Input {
    pub path: Arc<Path>,
    scope: Scope,
    machine: Option<Arc<str>>,
}

impl Input {
    pub fn all(paths: &[PathBuf]) -> Vec<Self> {
        paths
            .iter()
            .map(|path| Self {
                path: path.as_path().into(),
                scope: Scope::new(&folder_id(path)),
                machine: machine_of(path).map(|name| name.as_str().into()),
            })
            .collect()
    }
}

pub struct Scan {
    pub ledgers: Vec<Input>,
    pub facts: Facts,
    pub rows: RowStore,
    most_bytes: usize,
    /// After a failure no more rows are taken.
    pub failure: Option<RecordError>,
}

impl Scan {
    pub fn new(ledgers: Vec<Input>) -> Self {
        let (mut facts, rows) = (Facts::default(), RowStore::new());
        facts.machines = ledgers.iter().map(|ledger| ledger.machine.clone()).collect();
        Self { ledgers, facts, rows, most_bytes: MOST_BYTES, failure: None }
    }

    /// Takes a line of the ledger with this index. Returns the id of its fact, unless it is no row.
    pub fn add(&mut self, ledger: usize, line: Line) -> Option<FactId> {
        self.add_marked(ledger, line, (!line.sound).then_some(Mark::Unsound))
    }

    /// Takes a row that is held in memory: one that is pending, or that an earlier scan has read.
    pub fn add_held(&mut self, ledger: usize, held: &SourceRow) -> Option<FactId> {
        let row = held.fields();
        let line = Line {
            id: held.line,
            offset: None,
            text: row.line,
            row: Some(row),
            sound: held.trust == RowTrust::Sound,
        };
        if held.trust == RowTrust::Pending {
            self.add_marked(ledger, line, Some(Mark::Pending))
        } else {
            self.add(ledger, line)
        }
    }

    fn add_marked(&mut self, ledger: usize, line: Line, trust: Option<Mark>) -> Option<FactId> {
        let row = line.row.filter(|_| self.failure.is_none())?;
        let (Input { path, scope, .. }, count) = (&self.ledgers[ledger], self.facts.len());
        let has_room = self.facts.bytes() + self.rows.bytes() < self.most_bytes;
        self.failure = if has_room && self.facts.add(row, ledger, *scope, trust).is_ok() {
            self.rows.add(path, line).err()
        } else {
            Some(RecordError::TooManyRows(count))
        };
        self.failure.is_none().then_some(count as FactId)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_on_memory_a_scan_fails_and_takes_no_more_rows() {
        let mut scan = Scan { most_bytes: 10_000, ..Scan::new(Input::all(&["ledger".into()])) };
        let row = SourceRow::of_text(br#"{"evt": "tool_call"}"#, Path::new("ledger")).unwrap();
        let taken = (0..1000).filter_map(|_| scan.add_held(0, &row)).count();
        assert!((100..120).contains(&taken), "{taken}");
        assert!(matches!(scan.failure, Some(RecordError::TooManyRows(count)) if count == taken));
    }
}
