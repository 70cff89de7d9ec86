//! The joined actions of some ledgers, in order of time.

use std::collections::BTreeMap;

use super::action::Action;
use super::error::RecordError;
use super::payloads::PayloadReader;
use super::row_store::RowStore;
use super::scan::Scan;
use super::source_row::{RowTrust, SourceRow};
use crate::correlate::{
    Class, Correlation, FactId, Facts, Joining, Mark, OpenedArguments, Outline, correlate,
};
use crate::format::time::UnixMs;
use crate::ledger::read::LineId;

/// A batch of actions ends at this many, or once their rows have this many bytes.
const BATCH_ACTIONS: usize = 500;
const BATCH_BYTES: u64 = 1 << 20;

pub struct Timeline {
    pub facts: Facts,
    rows: RowStore,
    correlation: Correlation,
    ledgers: usize,
}

impl Timeline {
    /// If `payloads` has a key, it settles the inferences that sealed rows leave ambiguous.
    pub(super) fn new(
        scan: Scan,
        joining: Joining,
        payloads: &mut PayloadReader,
    ) -> Result<Self, RecordError> {
        let Scan { ledgers, facts, rows, failure, .. } = scan;
        failure.map_or(Ok(()), Err)?;
        let correlation = correlate(&facts, joining, &OpenedArguments::default());
        let mut timeline = Self { facts, rows, correlation, ledgers: ledgers.len() };
        let mut opened = OpenedArguments::default();
        // Settling some rows can free others, which then compete in their turn.
        for _ in 0..2 {
            let mut contested = std::mem::take(&mut timeline.correlation.contested);
            contested.retain(|row| !opened.contains_key(row));
            if !payloads.has_key() || contested.is_empty() {
                break;
            }
            for some in contested.chunks(BATCH_ACTIONS) {
                opened.extend(
                    timeline.read(some)?.iter().filter_map(|row| Some((row.id, payloads.ran_with(row)?))),
                );
            }
            timeline.correlation = Correlation::default();
            timeline.correlation = correlate(&timeline.facts, joining, &opened);
        }
        Ok(timeline)
    }

    /// Each action, ledger after ledger.
    pub fn outlines(&self) -> impl DoubleEndedIterator<Item = Outline<'_>> {
        self.correlation.actions(&self.facts)
    }

    /// The actions that could be compared with the model's side, in no order.
    pub fn classes(&self) -> impl Iterator<Item = (Outline<'_>, Class)> {
        self.correlation.classes().map(|(lead, class)| (self.outline(lead), class))
    }

    pub fn outline(&self, lead: FactId) -> Outline<'_> {
        self.correlation.outline(&self.facts, lead)
    }

    /// The leads of the actions that `choose` gives. Ledgers are merged by time, and each keeps its own order.
    pub fn select<'a>(&'a self, choose: impl Fn(Outline<'a>) -> Option<Outline<'a>>) -> Vec<FactId> {
        if self.ledgers == 1 {
            return self.outlines().filter_map(choose).map(|chosen| chosen.lead).collect();
        }
        let mut clocks = vec![UnixMs::MIN; self.ledgers];
        let timed = |action: Outline<'a>| {
            let clock = &mut clocks[action.origin().ledger];
            *clock = action.fact.written.max(*clock);
            Some((*clock, choose(action)?.lead))
        };
        let mut chosen: Vec<_> = self.outlines().filter_map(timed).collect();
        chosen.sort_by_key(|&(time, _)| time);
        chosen.into_iter().map(|(_, lead)| lead).collect()
    }

    /// Where a row stands in its ledger. `None` for one that is pending.
    pub fn line(&self, row: FactId) -> Option<LineId> {
        (!self.facts[row].has(Mark::Pending)).then(|| self.rows.line(row))
    }

    /// About how many bytes the rows of an action have.
    pub fn bytes_of(&self, action: Outline) -> u64 {
        action.rows().map(|link| self.rows.len(link.row)).sum()
    }

    /// Cuts a list of actions into batches that are small enough to load.
    pub fn batches<'a>(&'a self, mut leads: &'a [FactId]) -> impl Iterator<Item = &'a [FactId]> + Send {
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let has_room = |&&lead: &&FactId| {
                let before = bytes;
                bytes += self.bytes_of(self.outline(lead));
                before < BATCH_BYTES
            };
            let count = leads.iter().take(BATCH_ACTIONS).take_while(has_room).count();
            leads.split_off(..count).filter(|batch| !batch.is_empty())
        })
    }

    /// Reads rows again, which must be given in order and each once.
    pub(super) fn read(&self, ids: &[FactId]) -> Result<Vec<SourceRow>, RecordError> {
        let source_row = |(row, &id): (_, &FactId)| {
            let (fact, line) = (&self.facts[id], self.rows.line(id));
            let trust = if fact.has(Mark::Unsound) { RowTrust::Unsound { line } } else { RowTrust::Sound };
            let trust = if fact.has(Mark::Pending) { RowTrust::Pending } else { trust };
            SourceRow::new(row, id, self.rows.ledger(id).clone(), line, trust)
        };
        Ok(self.rows.read(ids)?.into_iter().zip(ids).map(source_row).collect())
    }

    /// The last of these rows in each ledger that has any, with the index of that ledger.
    pub fn last_of_each_ledger(&self, rows: &[FactId]) -> Result<Vec<(usize, SourceRow)>, RecordError> {
        let last: BTreeMap<_, _> =
            rows.iter().map(|&row| (self.facts.origin(&self.facts[row]).ledger, row)).collect();
        last.into_iter().map(|(ledger, row)| Ok((ledger, self.read(&[row])?.remove(0)))).collect()
    }

    /// Reads the rows of some actions again, and makes the actions of them.
    pub fn load(&self, leads: &[FactId]) -> Result<Vec<Action>, RecordError> {
        let outlines = || leads.iter().map(|&lead| self.outline(lead));
        let mut wanted: Vec<_> = outlines().flat_map(Action::rows_needed).collect();
        wanted.sort_unstable();
        // A row that several actions need, such as a script's proposal, is copied for all but the last of them.
        let (ids, mut uses): (Vec<_>, Vec<_>) =
            wanted.chunk_by(FactId::eq).map(|same| (same[0], same.len())).unzip();
        let mut rows: Vec<_> = self.read(&ids)?.into_iter().map(Some).collect();
        let mut take = |id| {
            let at = ids.binary_search(&id).ok()?;
            uses[at] -= 1;
            if uses[at] == 0 { rows[at].take() } else { rows[at].clone() }
        };
        let action =
            |outline| Action::new(outline, Action::rows_needed(outline).filter_map(&mut take).collect());
        Ok(outlines().map(action).collect())
    }
}
