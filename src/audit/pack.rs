//! Checks that a pack is whole, and works out which period it proves.

use std::ops::RangeInclusive;
use std::path::Path;

use chrono::{FixedOffset, Local, NaiveTime, TimeZone};

use crate::evidence::{self, EvidenceReport};
use crate::format::expiry::Expiry;
use crate::format::pack::{self, Manifest};
use crate::format::segment::Opening;
use crate::format::time::{self, Period, UnixMs};
use crate::format::{Event, Key};
use crate::ledger::read::Line;
use crate::ledger::read::log::{Expired, Numbers, SegmentFault};
use crate::ledger::{self, names};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
/// The offsets from UTC that time zones have.
const ZONES: RangeInclusive<i64> = -12 * HOUR..=14 * HOUR;

/// Looks at a pack's first row and its last, as its lines go by.
pub struct PackCheck {
    pub manifest: Manifest,
    /// `None` before the first line.
    has_start_guard: Option<bool>,
    last_row_time: Option<UnixMs>,
    /// The segment that the first row opens, if it is an opening row.
    first_segment: Option<u64>,
    expiry: Expiry,
}

pub struct PackReport {
    /// The period that the pack says it holds.
    pub claimed: Period,
    pub lines: u64,
    /// How many of them, from the first, its checkpoint claims to cover.
    pub covered_lines: u64,
    /// `None` unless the given evidence bears out some of it.
    pub proven: Option<Proven>,
    /// What was pruned, if the pack begins just after that.
    pub expired: Option<Expired>,
    pub last_row_time: Option<UnixMs>,
    /// The segment that its first row opens, if that is an opening row.
    pub first_segment: Option<u64>,
    /// The period between it and an earlier pack of its log, if the log has rows there that no given pack holds.
    pub hole_before: Option<Period>,
    /// With the other packs of its log that were given, it falls short of the period that was asked about.
    pub falls_short: bool,
}

pub struct Proven {
    pub period: Period,
    /// It reaches the end that is claimed. Otherwise it ends just before the second of the last row that is vouched for.
    pub has_claimed_end: bool,
    pub by: String,
}

impl PackCheck {
    pub fn new(manifest: Manifest) -> Self {
        Self {
            expiry: manifest.expired.unwrap_or_default(),
            manifest,
            has_start_guard: None,
            last_row_time: None,
            first_segment: None,
        }
    }

    pub fn visit(&mut self, line: Line) {
        let period = self.manifest.period;
        if self.has_start_guard.is_none() {
            self.first_segment = Opening::parse(line.text).map(|opening| opening.segment);
        }
        if let Some(row) =
            line.row.filter(|row| row.evt() == Some(Event::Prune) && self.manifest.machine.is_none())
        {
            self.expiry.add(row, u64::MAX);
        }
        self.has_start_guard
            .get_or_insert_with(|| line.row.is_some_and(|row| pack::guards_start(row, period)));
        // Blank lines can only make the last one's number higher.
        if line.id.number >= self.manifest.lines {
            self.last_row_time = line.row.and_then(|row| row.time(Key::Ts));
        }
    }

    /// What is wrong with the pack whose rows are at `path`, apart from its length, its chain and its checkpoint.
    pub fn faults(&self, path: &Path) -> Vec<SegmentFault> {
        let Manifest { period, before, .. } = &self.manifest;
        let is_cut_at_start =
            before.tree.size() > 0 && (period.since().is_none() || self.has_start_guard != Some(true));
        let is_cut_at_end = period.until().is_some() && self.last_row_time <= period.until();
        let sums = ledger::pack::check_sums(path)
            .unwrap_or_else(|error| Some(format!("its files cannot be read: {error}")));
        let faults = [
            is_cut_at_start.then(|| "it was trimmed: its first row does not come before its period".into()),
            is_cut_at_end.then(|| "it was trimmed: its last row does not come after its period".into()),
            sums,
        ];
        faults.into_iter().flatten().map(SegmentFault::Pack).collect()
    }

    /// `evidence` is `None` unless some was given and nothing is wrong.
    pub fn finish(self, path: &Path, rows: u64, evidence: Option<&EvidenceReport>) -> PackReport {
        let Manifest { period, before, lines, .. } = self.manifest;
        let signed = evidence::read_checkpoint(&names::checkpoint(path))
            .ok()
            .flatten()
            .map_or(0, |checkpoint| checkpoint.size);
        let furthest =
            evidence.and_then(|evidence| evidence.vouchers.iter().max_by_key(|voucher| voucher.rows));
        let proven = furthest.and_then(|voucher| {
            let has_claimed_end = voucher.rows == rows && period.until().is_some();
            let last =
                if has_claimed_end { period.last } else { period.last.min(voucher.last_row_time? - 1) };
            Some(Proven { period: Period { last, ..period }, has_claimed_end, by: voucher.by.to_string() })
        });
        let Expiry { segments, period: expired, .. } = self.expiry;
        let expired = expired.filter(|_| self.first_segment == segments.checked_add(1));
        PackReport {
            expired: expired.map(|period| Expired { numbers: Numbers(1..=segments), period }),
            claimed: period,
            lines,
            covered_lines: signed.saturating_sub(before.tree.size()).min(lines),
            proven,
            last_row_time: self.last_row_time,
            first_segment: self.first_segment,
            hole_before: None,
            falls_short: false,
        }
    }
}

impl PackReport {
    pub fn held(&self) -> Period {
        self.proven.as_ref().map_or(self.claimed, |proven| proven.period)
    }

    /// Whether `packs`, which are of one log, answer together for all that was `asked`. An end that was not given asks nothing.
    pub fn cover(packs: &[&Self], asked: Period) -> bool {
        let joined = Period::union(packs.iter().map(|pack| pack.held()).collect(), 1);
        joined.iter().any(|period| {
            [asked.since(), asked.until()].into_iter().flatten().all(|time| period.contains(time))
        })
    }

    /// If the same dates, typed in two time zones, would explain why `asked` is not the pack's period: both zones, in words.
    pub fn other_zone(&self, asked: Period) -> Option<String> {
        let after = |period: Period| period.until().map(|last| last + 1);
        let ends = [
            ("--since", asked.since(), self.claimed.since(), 0),
            ("--until", after(asked), after(self.claimed), 1),
        ];
        ends.into_iter().find_map(|(flag, asked, claimed, back)| {
            let (asked, claimed) = (asked?, claimed?);
            let here = Local.timestamp_millis_opt(asked).single().filter(|at| at.time() == NaiveTime::MIN)?;
            let shift = Some(asked - claimed).filter(|shift| shift % (15 * MINUTE) == 0 && shift % (24 * HOUR) != 0)?;
            let offset = i64::from(here.offset().local_minus_utc()) * 1000 + shift;
            let there = FixedOffset::east_opt((offset / 1000).try_into().ok()?).filter(|_| ZONES.contains(&offset))?;
            Some(format!(
                "your dates were read in UTC{}, and the pack's days fit UTC{there}; give exact times, such as {flag} {}",
                here.offset(),
                time::utc(claimed - back)
            ))
        })
    }

    /// Which lines no checkpoint covers, in words. `None` if it covers all.
    pub fn uncovered(&self) -> Option<String> {
        let first = self.covered_lines + 1;
        match self.lines.checked_sub(first)? {
            0 => Some(format!("no checkpoint covers line {first}")),
            _ => Some(format!("no checkpoint covers lines {first} to {}", self.lines)),
        }
    }
}
