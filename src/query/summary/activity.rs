//! Calls over time, in buckets that grow coarser as the span does.

use std::collections::BTreeMap;

use crate::format::Status;
use crate::format::time::UnixMs;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The widths that a bucket can have, in seconds. Each divides the next, so buckets merge exactly.
const STEPS: [i64; 15] = [
    1,
    5,
    15,
    MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    DAY,
    7 * DAY,
    28 * DAY,
    364 * DAY,
    3640 * DAY,
    72_800 * DAY,
];
const MOST_BUCKETS: i64 = 100;

#[derive(Default)]
pub struct Activity {
    /// An index of `STEPS`.
    step: usize,
    /// By the bucket's first second: calls that were ok, that failed, and others.
    buckets: BTreeMap<i64, [u64; 3]>,
}

impl Activity {
    pub fn seconds_per_bucket(&self) -> i64 {
        STEPS[self.step]
    }

    pub fn add(&mut self, time: UnixMs, status: Option<Status>) {
        let class = match status {
            Some(Status::Ok) => 0,
            Some(Status::Error) => 1,
            _ => 2,
        };
        self.update(time, |counts| counts[class] += 1);
    }

    /// Widens the span to a time at which there may have been no call.
    pub fn cover(&mut self, time: UnixMs) {
        self.update(time, |_| {});
    }

    fn update(&mut self, time: UnixMs, change: impl FnOnce(&mut [u64; 3])) {
        let second = time.div_euclid(1000);
        let width = self.seconds_per_bucket();
        let bucket = self.buckets.entry(second - second.rem_euclid(width)).or_default();
        let is_new = *bucket == [0; 3];
        change(bucket);
        while is_new && self.span() >= MOST_BUCKETS * self.seconds_per_bucket() && self.step + 1 < STEPS.len()
        {
            self.step += 1;
            for (second, counts) in std::mem::take(&mut self.buckets) {
                let merged = self.buckets.entry(second - second.rem_euclid(STEPS[self.step])).or_default();
                for (sum, count) in merged.iter_mut().zip(counts) {
                    *sum += count;
                }
            }
        }
    }

    /// The seconds from the first bucket to the last.
    fn span(&self) -> i64 {
        self.buckets
            .keys()
            .next()
            .zip(self.buckets.keys().next_back())
            .map_or(0, |(first, last)| last - first)
    }

    /// Each bucket's start and counts, the empty ones too.
    pub fn bars(&self) -> Vec<(UnixMs, [u64; 3])> {
        let Some(&first) = self.buckets.keys().next() else { return Vec::new() };
        let seconds = (first..=first + self.span()).step_by(self.seconds_per_bucket() as usize);
        seconds
            .map(|second| (second * 1000, self.buckets.get(&second).copied().unwrap_or_default()))
            .collect()
    }
}
