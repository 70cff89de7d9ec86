//! Holds a closed segment against what the opening row of the next one says of it.

use super::report::SegmentFault;
use crate::format::segment::Opening;
use crate::format::time::{self, Period};
use crate::format::{ChainValue, Key};
use crate::ledger::read::{ChainVerdict, Line};

pub struct Succession {
    next: Opening,
    /// From the earliest `ts` so far to the latest.
    seen: Option<Period>,
    /// The last `ts` as text. Most rows share it with the row before, and so need no parsing.
    last_ts: Vec<u8>,
}

impl Succession {
    pub fn new(next: Opening) -> Self {
        Self { next, seen: None, last_ts: Vec::new() }
    }

    pub fn visit(&mut self, line: Line) {
        let Some(ts) = line.row.and_then(|row| row.word(Key::Ts)).filter(|ts| *ts != self.last_ts) else {
            return;
        };
        ts.clone_into(&mut self.last_ts);
        if let Some(time) = time::parse(ts) {
            self.seen = Some(Period::whole_seconds(time, time).join(self.seen));
        }
    }

    /// `opening` is the segment's own, and `verdict` is on all its lines.
    pub fn fault(&self, opening: Option<&Opening>, verdict: &ChainVerdict) -> Option<SegmentFault> {
        let Self { next, seen, .. } = self;
        let number = next.segment - 1;
        let (leaves_before, rows_before) =
            opening.map_or((0, 0), |opening| (opening.before.tree.size(), opening.before.rows));
        let had = next.before.rows.saturating_sub(rows_before);
        let ends_as_said = verdict.rows == had
            && leaves_before + verdict.leaves == next.before.tree.size()
            && verdict.head.clone().unwrap_or_else(ChainValue::genesis) == next.previous_chain;
        if !ends_as_said {
            return Some(SegmentFault::EndsOtherwise {
                number,
                period: next.previous_period,
                has: verdict.rows,
                had,
            });
        }
        // Readers and `prune` go by these periods, and so a false one could hide rows or have them removed.
        let all_earlier = next.previous_period.join(opening.map(|opening| opening.earlier_period));
        let is_dated_right =
            next.previous_period.join(*seen) == next.previous_period && next.earlier_period == all_earlier;
        (!is_dated_right)
            .then(|| SegmentFault::Misdated { number, period: seen.unwrap_or(next.previous_period) })
    }
}
