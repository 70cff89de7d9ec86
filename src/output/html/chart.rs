//! The page's chart: calls over time, and under them when a recorder was running.

use std::cmp::Reverse;

use crate::english::counted;
use crate::format::time::{Period, UnixMs};
use crate::query::summary::Summary;

/// A strip has no more pieces than this, since finer gaps would not show.
const FINEST: i64 = 1000;
const LISTED_GAPS: usize = 5;

pub struct Chart {
    pub bars: Vec<Bar>,
    pub tallest: u64,
    /// The time that one bar covers, as in "calls per hour".
    pub bucket: String,
    pub start: UnixMs,
    pub end: UnixMs,
    /// When any recorder was running.
    pub uptime: Vec<Period>,
    /// The longest times without a recorder that would fill a bar, in order.
    pub gaps: Vec<(UnixMs, UnixMs)>,
}

pub struct Bar {
    pub start: UnixMs,
    /// The calls that were ok, that failed, and the others.
    pub counts: [u64; 3],
    /// In percent of the chart.
    pub heights: [String; 3],
}

impl Chart {
    pub fn of(summary: &Summary) -> Self {
        let buckets = summary.calls.activity.bars();
        let seconds = summary.calls.activity.seconds_per_bucket();
        let tallest = buckets.iter().map(|(_, counts)| counts.iter().sum()).max().unwrap_or(0);
        let height = |count: u64| {
            format!("{:.2}", if count == 0 { 0.0 } else { (100.0 * count as f64 / tallest as f64).max(1.0) })
        };
        let uptime = Period::union(summary.uptimes.values().flatten().copied().collect(), 0);
        let spans = Period::union(uptime.clone(), seconds.max(60) * 1000);
        let mut gaps: Vec<_> = spans.windows(2).map(|pair| (pair[0].last, pair[1].first)).collect();
        gaps.sort_by_key(|(from, to)| Reverse(to - from));
        gaps.truncate(LISTED_GAPS);
        gaps.sort_unstable();
        Self {
            start: buckets.first().map_or(0, |&(start, _)| start),
            end: buckets.last().map_or(0, |&(start, _)| start) + seconds * 1000,
            bars: buckets
                .into_iter()
                .map(|(start, counts)| Bar { start, counts, heights: counts.map(height) })
                .collect(),
            tallest,
            bucket: bucket_name(seconds as u64),
            uptime,
            gaps,
        }
    }

    /// The left edge and the width of each piece of a strip, as CSS.
    pub fn strip(&self, uptime: &[Period]) -> Vec<String> {
        let length = self.end - self.start;
        let percent = |ms: i64| 100.0 * ms as f64 / length as f64;
        // Times are in whole seconds, so a session lasts to the end of its last one.
        let piece = |Period { first, last }| {
            format!("left:{:.2}%;width:{:.2}%", percent(first - self.start), percent(last - first + 1000))
        };
        Period::union(uptime.into(), length / FINEST).into_iter().map(piece).collect()
    }
}

fn bucket_name(seconds: u64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (unit, name) = units.into_iter().find(|(unit, _)| seconds >= *unit).unwrap_or((1, "second"));
    counted(seconds / unit, name).trim_start_matches("1 ").into()
}
