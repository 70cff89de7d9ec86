//! Finds the run of a log's lines that a pack of a period must hold.

use super::error::PackError;
use crate::format::Key;
use crate::format::pack::{guards_end, guards_start};
use crate::format::time::Period;
use crate::ledger::read::log::Cursor;
use crate::ledger::read::{Line, Opener};

pub struct Run {
    /// The index in the log of its first line, and of the line after its last.
    pub start: u64,
    pub end: u64,
    /// What its first row and its last bear out.
    pub period: Period,
}

/// Rows are not strictly in order of time. So the run goes from the first row of the period to the last, whatever stands
/// between them, and on to the nearest row on each side that lies outside it.
#[derive(Default)]
struct Finder {
    period: Period,
    next_index: u64,
    start: u64,
    /// The run's last line, unless a row of the period comes after it.
    end_guard: Option<u64>,
    has_met_period: bool,
}

impl Finder {
    fn visit(&mut self, line: Line) {
        let index = self.next_index;
        self.next_index += 1;
        let Some(row) = line.row else { return };
        if !self.has_met_period && self.end_guard.is_none() && guards_start(row, self.period) {
            self.start = index;
        }
        if row.time(Key::Ts).is_some_and(|ts| self.period.contains(ts)) {
            self.has_met_period = true;
            self.end_guard = None;
        } else if guards_end(row, self.period) {
            self.end_guard.get_or_insert(index);
        }
    }
}

/// `log` has been opened for `period`, which is in whole seconds.
pub fn find(log: &mut Cursor, period: Period, opener: &Opener) -> Result<Run, PackError> {
    if let Some(expired) = log.report.expired.clone().filter(|_| log.report.asks_for_expired()) {
        return Err(PackError::Expired(expired.to_string()));
    }
    let first_index = log.start.tree.size();
    // With no start given, the pack of a pruned log begins where that log now does.
    let after_expired =
        log.openings().next().filter(|_| first_index > 0).map(|oldest| oldest.earlier_lifetime().last + 1);
    let since = period.since().or(after_expired);
    // A collector's copy may begin later than the period, and owes nothing before that.
    let since = since.max(after_expired.filter(|_| log.report.uncollected.is_some()));
    if let Some(expired) = log.report.expired.as_ref().filter(|_| since > Some(period.last)) {
        return Err(PackError::Expired(expired.to_string()));
    }

    let mut finder = Finder { period, next_index: first_index, start: first_index, ..Finder::default() };
    log.visit(opener, |line| finder.visit(line))?;
    if finder.end_guard.is_none() {
        log.visit_further(opener, (finder.next_index + 1, 0), |line| finder.visit(line))?;
    }
    let first_break = log.chain.first_breaks.first().map(ToString::to_string);
    if let Some(found) = log.report.faults.first().map(ToString::to_string).or(first_break) {
        return Err(PackError::Broken(found));
    }
    if log.chain.rows == 0 {
        return Err(PackError::Empty);
    }
    Ok(Run {
        start: finder.start,
        end: finder.end_guard.map_or(finder.next_index, |last| last + 1),
        period: Period::between(since, finder.end_guard.and(period.until())),
    })
}
