//! What every reading command begins with: the verdict on some ledgers, and their actions.

use super::error::RecordError;
use super::filter::Filter;
use super::locate;
use super::payloads::PayloadReader;
use super::pending;
use super::scan::{Input, Scan};
use super::source_row::{RowTrust, SourceRow};
use super::timeline::Timeline;
use crate::audit::coverage::Coverage;
use crate::audit::inputs::Inputs;
use crate::audit::{Audit, Audited, Disagreements, LedgerReport};
use crate::correlate::{Class, FactId, HORIZON_MS, Joining, Outline};
use crate::format::time::Period;
use crate::format::{Row, Status};

pub struct Record {
    pub audited: Audited,
    pub timeline: Timeline,
    /// The first row that was read of each ledger.
    first_rows: Vec<Option<FactId>>,
}

impl Record {
    /// How much more than a period is read on each side of it, to compare its actions with the model's side.
    pub const COMPARISON_MARGIN_MS: i64 = 24 * HORIZON_MS;

    /// Reads the files that can hold what `filter` asks for.
    pub fn open(
        audit: Audit,
        inputs: &Inputs,
        filter: &Filter,
        joining: Joining,
        payloads: &mut PayloadReader,
    ) -> Result<Self, RecordError> {
        let mut read = |located: Period| {
            let (period, margin) = (located.intersect(filter.period), audit.margin.max(HORIZON_MS));
            Self::read(&Audit { period, margin, ..audit.clone() }, inputs, joining, payloads, |_, _, _| {})
        };
        let located = locate::conversations(inputs, &filter.conversations);
        let record = read(located)?;
        // A task may end long after its conversation.
        let is_open_task =
            |action: Outline| action.status() == Some(Status::Task) && filter.accepts_fields(action);
        if located != Period::ALL && record.timeline.outlines().any(is_open_task) {
            return read(Period::between(located.since(), None));
        }
        Ok(record)
    }

    /// Reads the files that `audit` does, and shows `visit` each row of them, with the index of its ledger.
    pub fn read(
        audit: &Audit,
        inputs: &Inputs,
        joining: Joining,
        payloads: &mut PayloadReader,
        mut visit: impl FnMut(FactId, usize, Row) + Send,
    ) -> Result<Self, RecordError> {
        let mut scan = Scan::new(Input::all(&inputs.ledgers));
        let mut first_rows = vec![None; inputs.ledgers.len()];
        let mut audited = audit.run(inputs, |ledger, line| {
            if let Some((id, row)) = scan.add(ledger, line).zip(line.row) {
                first_rows[ledger].get_or_insert(id);
                visit(id, ledger, row);
            }
        });
        for (index, ledger) in audited.ledgers.iter().enumerate() {
            for row in ledger.open_sessions.iter().flat_map(|session| pending::rows_of(&ledger.path, session))
            {
                scan.add_held(index, &row);
            }
        }
        let timeline = Timeline::new(scan, joining, payloads)?;
        if matches!(joining, Joining::Calls | Joining::Requests) {
            audited.ledgers.iter_mut().for_each(|ledger| ledger.disagreements = Ok(Disagreements::default()));
            for (action, class) in
                timeline.classes().filter(|(action, _)| audit.period.contains(action.fact.began))
            {
                if let Ok(found) = &mut audited.ledgers[action.origin().ledger].disagreements {
                    found.unrecorded += u64::from(class == Class::Unrecorded);
                    found.unproposed += u64::from(class == Class::Unproposed);
                }
            }
        }
        Ok(Self { audited, timeline, first_rows })
    }

    /// Checks the ledgers in memory that does not grow with them. Only if a gateway has written to one are they read again, to
    /// compare the model's side, and then only for a pack or if `is_complete`.
    pub fn verify(audit: &Audit, inputs: &Inputs, is_complete: bool) -> Result<Audited, RecordError> {
        if is_complete && inputs.has_pipe() {
            return Ok(Self::compared(audit, inputs)?.audited);
        }
        let mut audited = audit.run(inputs, |_, _| {});
        let is_due =
            |ledger: &LedgerReport| ledger.disagreements.is_err() && (is_complete || ledger.pack.is_some());
        if audited.ledgers.iter().any(is_due) && !inputs.has_pipe() {
            Self::compare(audit, inputs, &mut audited)?;
        }
        Ok(audited)
    }

    fn compared(audit: &Audit, inputs: &Inputs) -> Result<Self, RecordError> {
        Self::read(audit, inputs, Joining::Calls, &mut PayloadReader::default(), |_, _, _| {})
    }

    /// Reads the ledgers again with a margin around the period, and gives `audited` what the model's side shows.
    pub(super) fn compare(
        audit: &Audit,
        inputs: &Inputs,
        audited: &mut Audited,
    ) -> Result<Timeline, RecordError> {
        let wider = Audit { period: audit.period, margin: Self::COMPARISON_MARGIN_MS, ..Audit::default() };
        let record = Self::compared(&wider, inputs)?;
        for (ledger, compared) in audited.ledgers.iter_mut().zip(record.audited.ledgers) {
            ledger.disagreements = compared.disagreements;
        }
        Ok(record.timeline)
    }

    pub fn ledger_of(&self, row: &SourceRow) -> &LedgerReport {
        &self.audited.ledgers[self.ledger_index(row)]
    }

    fn ledger_index(&self, row: &SourceRow) -> usize {
        self.timeline.facts.origin(&self.timeline.facts[row.id]).ledger
    }

    /// Whether the evidence that was given covers a row.
    pub fn coverage(&self, row: &SourceRow) -> Coverage<'_> {
        let ledger = self.ledger_of(row);
        let position =
            match self.first_rows[self.ledger_index(row)].filter(|_| row.trust != RowTrust::Pending) {
                // The row before a pack's period has no fact, so there the line's own number counts.
                Some(_) if ledger.pack.is_some() => row.line.number.min(ledger.rows()),
                Some(first) => u64::from(row.id - first) + 1,
                None => u64::MAX,
            };
        if self.audited.has_evidence { Coverage::at(position, ledger) } else { Coverage::NotAsked }
    }
}
