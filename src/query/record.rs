//! What every reading command begins with: the verdict on some ledgers, and their actions.

use std::collections::BTreeSet;

use super::error::RecordError;
use super::filter::Filter;
use super::locate::{self, Reach};
use super::payloads::PayloadReader;
use super::pending;
use super::scan::{Input, Scan};
use super::search::Search;
use super::source_row::{RowTrust, SourceRow};
use super::timeline::Timeline;
use crate::audit::coverage::Coverage;
use crate::audit::inputs::Inputs;
use crate::audit::{Audit, Audited, Disagreements, LedgerReport};
use crate::correlate::{Class, FactId, HORIZON_MS, Joining, Outline};
use crate::format::time::Period;
use crate::format::{Event, Row, Seam, Status};
use crate::os::clock;

pub const DAY_MS: i64 = 24 * 3_600_000;
/// How far back a reader of the recent past looks, each time that it has not found enough. After these it reads all.
const RECENT_DAYS: [i64; 3] = [3, 16, 96];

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
        if filter.conversations.is_empty() {
            let here = filter.here.as_ref().filter(|_| filter.period.since().is_none());
            return read(here.map_or(Period::ALL, |here| locate::place(inputs, here)));
        }
        let located = locate::conversations(inputs, &filter.conversations);
        let record = read(located)?;
        let needed = located.join(Some(record.later_ends(inputs, filter)));
        if needed == located { Ok(record) } else { read(needed) }
    }

    /// When the rows were written that end the tasks and the sessions which the chosen actions leave open, unless those have been read.
    fn later_ends(&self, inputs: &Inputs, filter: &Filter) -> Period {
        if !self.audited.ledgers.iter().any(|ledger| ledger.log.is_cut_at_end) {
            return Period::NONE;
        }
        let mut unended = BTreeSet::new();
        for action in self.timeline.outlines().filter(|&action| filter.accepts_fields(action)) {
            // The end of a task may be written by any later session.
            if action.status() == Some(Status::Task) {
                return Period::between(Some(action.fact.began), None);
            }
            let session = action.facts.session(action.fact);
            unended.extend(
                (!session.has_ended && action.origin().seam == Some(Seam::Hook)).then_some(&session.names[0]),
            );
        }
        let texts = Vec::from_iter(unended.into_iter().cloned());
        let is_its_end = |row: Row| row.evt() == Some(Event::SessionEnd);
        locate::rows(inputs, &texts, Reach::EveryFile, |_, _| !texts.is_empty(), is_its_end)
    }

    /// Reads more and more of the past, until that `is_enough` for a filter that is narrowed to it. Returns the record and that filter's period.
    pub fn open_recent(
        audit: Audit,
        inputs: &Inputs,
        search: &mut Search,
        is_enough: impl Fn(&Timeline, &Filter) -> bool,
    ) -> Result<(Self, Period), RecordError> {
        let Search { filter, payloads, .. } = search;
        let starts = RECENT_DAYS.map(|days| clock::now().min(filter.period.last) - days * DAY_MS);
        let can_skip = inputs.has_segments() && !inputs.has_pipe();
        for first in starts.into_iter().filter(|&first| can_skip && first > filter.period.first) {
            let recent = Filter { period: Period { first, ..filter.period }, ..filter.clone() };
            let record = Self::open(audit.clone(), inputs, &recent, Joining::Requests, payloads)?;
            if is_enough(&record.timeline, &recent) {
                return Ok((record, recent.period));
            }
        }
        Ok((Self::open(audit, inputs, filter, Joining::Requests, payloads)?, filter.period))
    }

    /// How many calls a filter leaves out only because no hook says where they were made.
    pub fn calls_without_place(&self, filter: &Filter) -> u64 {
        let anywhere = Filter { here: None, ..filter.clone() };
        let lacks_place =
            |action: &Outline| action.is_call() && action.as_its_caller_saw_it().whereabouts().is_none();
        let all = filter.here.iter().flat_map(|_| self.timeline.outlines());
        all.filter(|action| lacks_place(action) && anywhere.accepts_fields(*action)).count() as u64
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
        let mut begun = pending::BegunCalls::read(&inputs.ledgers);
        let mut audited = audit.run(inputs, |ledger, line| {
            if let Some((id, row)) = scan.add(ledger, line).zip(line.row) {
                begun.note(row);
                first_rows[ledger].get_or_insert(id);
                visit(id, ledger, row);
            }
        });
        for (index, ledger) in audited.ledgers.iter().enumerate() {
            let rows =
                ledger.open_sessions.iter().flat_map(|session| pending::rows_of(&ledger.path, session));
            for row in rows.filter(|row| begun.note(row.fields())) {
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
        let position = match self.first_rows[self.ledger_index(row)]
            .filter(|_| row.trust != RowTrust::Pending)
        {
            // The row before a pack's period has no fact, nor have most of a roster's, so there the line's own number counts.
            Some(_) if ledger.pack.is_some() || ledger.is_roster => row.line.number.min(ledger.rows()),
            Some(first) => {
                u64::from(row.id - first) + 1 + ledger.collected.as_ref().map_or(0, |log| log.repeated_rows)
            }
            None => u64::MAX,
        };
        if self.audited.has_evidence { Coverage::at(position, ledger) } else { Coverage::NotAsked }
    }
}
