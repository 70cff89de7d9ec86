//! Decides which closed segments a reader needs, and finds those that are missing or do not belong.
//!
//! It goes back from the active file, since each opening row says what must stand before it.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::path::{Path, PathBuf};

use super::report::{Expired, Numbers, SegmentFault};
use crate::format::expiry::Expiry;
use crate::format::segment::{FirstLine, Opening};
use crate::format::time::{Period, UnixMs};
use crate::ledger::collected::Label;
use crate::ledger::read::{Contents, ReadError, Source, declared_expiry};
use crate::ledger::{names, segments};
use crate::os::files;

/// A closed segment that is there, and is what its name says.
pub struct Closed {
    pub number: u64,
    pub opening: Option<Opening>,
    /// The opening row of the segment after it, unless that is missing.
    pub next: Option<Opening>,
}

#[derive(Default)]
pub struct SegmentPlan {
    /// Oldest first.
    pub closed: VecDeque<Closed>,
    pub faults: Vec<SegmentFault>,
    pub newest: u64,
    /// `None` unless the plan goes back as far as that.
    pub expired: Option<Expired>,
    /// As [`LogReport::uncollected`](super::LogReport::uncollected).
    pub uncollected: Option<Period>,
    /// What the log is known to have declared so far.
    expiry: Expiry,
}

impl SegmentPlan {
    /// `active` is the first line of the active file, and `listed` has the numbers of the segments beside it. It goes back for
    /// as long as `needs_earlier` says so of the oldest opening row so far.
    pub fn make(
        ledger: &Path,
        active: Option<FirstLine>,
        mut listed: BTreeSet<u64>,
        needs_earlier: impl Fn(&Opening) -> bool,
    ) -> Result<Self, ReadError> {
        let mut plan = Self { newest: active.as_ref().map_or(1, FirstLine::segment), ..Self::default() };
        let later = listed.split_off(&plan.newest);
        let later: BTreeSet<_> =
            later.into_iter().filter(|&number| is_after_active(ledger, number)).collect();
        let mut oldest = active.and_then(|first| first.opening);
        match (later.last(), &oldest) {
            (None, _) => {}
            (Some(&last), Some(opening)) => {
                let path = segments::find(ledger, last).unwrap_or_default();
                plan.faults.push(SegmentFault::AfterActive { path, active: opening.segment });
            }
            (Some(&last), None) => {
                oldest = plan.end_with_closed(ledger, last)?;
                listed = later;
            }
        }
        let label = Label::of(ledger);
        let declared =
            label.as_ref().map(|label| label.expired).or(oldest.as_ref().map(|newest| newest.expired));
        plan.expiry = declared.unwrap_or_default();
        while let Some(after) = oldest.take().filter(&needs_earlier) {
            if label.as_ref().is_some_and(|label| after.segment <= label.first_segment) {
                plan.uncollected = Some(after.earlier_period);
                break;
            }
            oldest = plan.add_before(ledger, after, &listed)?;
        }
        Ok(plan)
    }

    /// Takes out the closed segments after the last that has a row up to `until`. `None`, with nothing taken, if the active
    /// file has such a row, or is all there is to read.
    pub fn split_off_after(
        &mut self,
        until: UnixMs,
        ledger: &Path,
        active: &Opening,
    ) -> Option<VecDeque<Closed>> {
        // A call's row is written when it ends, however long ago it began. No opening row tells that of the active file.
        let has_earlier_row = || {
            let contents = Source::open_closed(ledger).and_then(Contents::of).ok();
            let own = contents.filter(|contents| contents.segment == active.segment);
            own.and_then(|contents| contents.period).is_none_or(|period| period.first <= until)
        };
        if self.closed.is_empty() || active.time <= until || has_earlier_row() {
            return None;
        }
        let is_needed = |closed: &Closed| match (&closed.next, &closed.opening) {
            (Some(next), _) => next.previous_period.first <= until,
            // Its period went missing with the next segment.
            (None, opening) => opening.as_ref().is_none_or(|opening| opening.time <= until),
        };
        let last = self.closed.iter().rposition(is_needed).unwrap_or(0);
        let last_number = self.closed[last].number;
        self.faults.retain(|fault| match fault {
            SegmentFault::Missing { numbers, period, .. } => {
                *numbers.0.start() < last_number || period.first <= until
            }
            _ => true,
        });
        Some(self.closed.split_off(last + 1))
    }

    /// For a log whose active file is lost: takes its last closed segment for its end. Returns that one's opening row.
    fn end_with_closed(&mut self, ledger: &Path, last: u64) -> Result<Option<Opening>, ReadError> {
        let since = period_of(ledger, last).map(|period| period.last);
        self.faults.push(SegmentFault::NoSuccessor { newest: last, since, is_replaced: ledger.exists() });
        self.newest = last + 1;
        let Some((_, Some(first))) = first_line(ledger, last)? else { return Ok(None) };
        if first.segment() != last {
            return Ok(None);
        }
        self.closed.push_front(Closed { number: last, opening: first.opening.clone(), next: None });
        Ok(first.opening)
    }

    /// Adds the nearest good segment before the one that `after` opens. Returns its opening row.
    fn add_before(
        &mut self,
        ledger: &Path,
        after: Opening,
        listed: &BTreeSet<u64>,
    ) -> Result<Option<Opening>, ReadError> {
        let wanted = after.segment - 1;
        if segments::find(ledger, wanted).is_none() && self.expiry.segments < wanted {
            // A prune since the last rotation is declared only in the active file.
            self.expiry =
                std::cmp::max_by_key(self.expiry, declared_expiry(ledger), |expiry| expiry.segments);
        }
        let expired = self.expiry.segments.min(wanted);
        let mut misfits = Vec::new();
        // The segment just before may have been closed since the folder was listed.
        let earlier = listed.range(..wanted).rev().copied().take_while(|&number| number > expired);
        for number in [wanted].into_iter().chain(earlier) {
            let Some((path, first)) = first_line(ledger, number)? else { continue };
            match check_fit(first, number, &after) {
                Err(why) => misfits.insert(0, format!("{} {why}", path.display())),
                Ok(opening) => {
                    if number < wanted {
                        self.add_gap(ledger, number, &after, misfits);
                    }
                    let next = (number == wanted).then_some(after);
                    self.closed.push_front(Closed { number, opening: opening.clone(), next });
                    return Ok(opening);
                }
            }
        }
        if expired < wanted {
            self.add_gap(ledger, expired, &after, misfits);
        }
        let period = self.expiry.period.filter(|_| expired < wanted).unwrap_or(after.earlier_lifetime());
        self.expired = (expired > 0).then_some(Expired { numbers: Numbers(1..=expired), period });
        Ok(None)
    }

    /// Notes that the segments between number `before` and the one that `after` opens are not there.
    fn add_gap(&mut self, ledger: &Path, before: u64, after: &Opening, misfits: Vec<String>) {
        let numbers = Numbers(before + 1..=after.segment - 1);
        let period = if numbers.is_one() {
            after.previous_period
        } else {
            let before_gap =
                if before == self.expiry.segments { self.expiry.period } else { period_of(ledger, before) };
            let first = before_gap.map_or(after.earlier_period.first, |period| period.last);
            Period::whole_seconds(first, after.earlier_period.last)
        };
        self.faults.insert(0, SegmentFault::Missing { numbers, period, misfits });
    }
}

/// The opening row of a file that is segment `number` of the same log as `after`. Otherwise, what is wrong with the file.
fn check_fit(first: Option<FirstLine>, number: u64, after: &Opening) -> Result<Option<Opening>, String> {
    match first {
        None => Err("is empty or damaged".into()),
        Some(first) if first.log != after.log => {
            Err("is another log's, or its first line was changed".into())
        }
        Some(first) if first.segment() != number => Err(format!("holds segment {}", first.segment())),
        Some(first) => Ok(first.opening),
    }
}

/// A closed segment's file and its first line. `None` if there is no such file.
fn first_line(ledger: &Path, number: u64) -> Result<Option<(PathBuf, Option<FirstLine>)>, ReadError> {
    let Some(path) = segments::find(ledger, number) else { return Ok(None) };
    match Source::open_closed(&path).and_then(|mut source| source.first_line()) {
        Ok(first) => Ok(Some((path, first))),
        Err(error) if error.is_damaged_gzip() => Ok(Some((path, None))),
        // It has just been gzipped or pruned.
        Err(_) if !path.exists() => first_line(ledger, number),
        Err(error) => Err(ReadError::InSegment(path, error.into())),
    }
}

/// Reads all of a closed segment, for when the row that gives its period is lost.
fn period_of(ledger: &Path, number: u64) -> Option<Period> {
    let source = Source::open_closed(&segments::find(ledger, number)?).ok()?;
    Contents::of(source).ok()?.period
}

/// Whether a segment whose number is not below the active file's is truly out of place. It may instead belong to a rotation
/// that is under way, was killed, or has finished since the active file was opened. Those are ruled out in that order.
fn is_after_active(ledger: &Path, number: u64) -> bool {
    let segment = names::segment(ledger, number);
    let is_unfinished = names::next_segment(ledger).exists();
    let active = File::open(ledger).ok();
    let active_number = active.as_ref().map_or(0, segments::number);
    let is_same_file = active.is_some_and(|active| files::still_named(&active, &segment));
    let is_excused = number < active_number || (number == active_number && (is_unfinished || is_same_file));
    !is_excused && segments::find(ledger, number).is_some()
}
