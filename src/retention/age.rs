//! Whether the rows of a segment are as old as its closing, when some of them are dated after it.
//!
//! Either those rows had a clock that was ahead, or the closing had one that was behind. A clock that was behind has since
//! jumped forward by as much, or else it is still behind and measures ages rightly. So a row can be rightly dated after a
//! closing only by as much as the longest step between the closings that follow, and never after the present.

use std::collections::BTreeMap;
use std::path::Path;

use crate::format::Key;
use crate::format::segment::Opening;
use crate::format::time::UnixMs;
use crate::ledger::read::log::{Cursor, Extent};
use crate::ledger::read::{Line, Opener, ReadError};

/// The rows that are dated after a cutoff, in segments that were closed before it.
#[derive(Clone, Debug)]
pub struct LateRows {
    /// By segment: the earliest `ts` among them.
    earliest: BTreeMap<u64, UnixMs>,
    /// By segment: the latest that it can truly have been opened.
    opened_by: BTreeMap<u64, UnixMs>,
}

impl LateRows {
    /// Looks through the segments from number `first` up to the one that `end` opens. `openings` are the log's, oldest first.
    pub fn find(
        ledger: &Path,
        first: u64,
        end: &Opening,
        openings: &[Opening],
        cutoff: UnixMs,
        now: UnixMs,
    ) -> Result<Self, ReadError> {
        let mut earliest = BTreeMap::new();
        // Rows are dated to the second, and a period ends with the last millisecond of one.
        if end.earlier_period.last - 999 > cutoff {
            let opener = Opener::default();
            let mut log = Cursor::open(ledger, &opener, Extent::FromSegment(first).into())?;
            log.stop_before(end.segment);
            log.visit(&opener, |Line { id, row, .. }| {
                if let Some(segment) = id.segment
                    && let Some(ts) = row.and_then(|row| row.time(Key::Ts)).filter(|&ts| ts > cutoff)
                {
                    let known = earliest.entry(segment).or_insert(ts);
                    *known = ts.min(*known);
                }
            })?;
        }
        Ok(Self { earliest, opened_by: latest_true_times(openings, now) })
    }

    /// Whether a row before this opening row may be dated rightly, and so be too young to go.
    pub fn may_be_young_before(&self, opening: &Opening) -> bool {
        let opened_by = self.opened_by.get(&opening.segment).unwrap_or(&UnixMs::MAX);
        self.earliest.range(..opening.segment).any(|(_, ts)| ts <= opened_by)
    }
}

fn latest_true_times(openings: &[Opening], now: UnixMs) -> BTreeMap<u64, UnixMs> {
    let (mut next, mut longest_step) = (now, 0);
    let bound = |opening: &Opening| {
        longest_step = (next - opening.time).max(longest_step);
        next = opening.time;
        (opening.segment, now.min(opening.time + longest_step))
    };
    openings.iter().rev().filter(|opening| opening.time <= now).map(bound).collect()
}
