//! Times as rows spell them.

use std::fmt;

use chrono::{DateTime, SecondsFormat};
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970, UTC.
pub type UnixMs = i64;

/// Reads an RFC 3339 time.
pub fn parse(text: &[u8]) -> Option<UnixMs> {
    Some(DateTime::parse_from_rfc3339(std::str::from_utf8(text).ok()?).ok()?.timestamp_millis())
}

/// `2026-08-19T14:18:08Z`.
pub fn utc(time: UnixMs) -> String {
    DateTime::from_timestamp_millis(time).unwrap_or_default().format("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// `2026-08-19T14:18:08.123Z`.
pub fn utc_millis(time: UnixMs) -> String {
    DateTime::from_timestamp_millis(time).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// The last millisecond of the year 9999. A later time cannot be spelled in a row.
const LATEST: UnixMs = 253_402_300_799_999;

/// A span of time, with both its ends. JSON has it as a pair of times, in whole seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "[String; 2]", into = "[String; 2]")]
pub struct Period {
    pub first: UnixMs,
    pub last: UnixMs,
}

impl Period {
    pub const ALL: Self = Self { first: UnixMs::MIN, last: UnixMs::MAX };
    /// The empty period. Joining it to another period gives that period.
    pub const NONE: Self = Self { first: UnixMs::MAX, last: UnixMs::MIN };

    pub fn between(since: Option<UnixMs>, until: Option<UnixMs>) -> Self {
        Self { first: since.unwrap_or(UnixMs::MIN), last: until.unwrap_or(UnixMs::MAX) }
    }

    /// The period's start, unless it has none.
    pub fn since(self) -> Option<UnixMs> {
        Some(self.first).filter(|&first| first != UnixMs::MIN)
    }

    pub fn until(self) -> Option<UnixMs> {
        Some(self.last).filter(|&last| last != UnixMs::MAX)
    }

    pub fn contains(self, time: UnixMs) -> bool {
        (self.first..=self.last).contains(&time)
    }

    pub fn covers(self, other: Self) -> bool {
        self.contains(other.first) && self.contains(other.last)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    /// The periods in order. Those that overlap, or are at most `slack` apart, become one.
    pub fn union(mut periods: Vec<Self>, slack: i64) -> Vec<Self> {
        periods.sort_unstable_by_key(|period| period.first);
        periods.dedup_by(|next, kept| {
            let touches = next.first <= kept.last.saturating_add(slack);
            if touches {
                kept.last = kept.last.max(next.last);
            }
            touches
        });
        periods
    }

    pub fn intersect(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), last: self.last.min(other.last) }
    }

    /// This period with `margin` milliseconds more at each end that it has.
    pub fn widened(self, margin: i64) -> Self {
        Self { first: self.first.saturating_sub(margin), last: self.last.saturating_add(margin) }
    }

    /// The whole seconds that hold both times.
    pub fn whole_seconds(first: UnixMs, last: UnixMs) -> Self {
        let second = |time: UnixMs| time.clamp(0, LATEST) / 1000 * 1000;
        Self { first: second(first), last: second(last) + 999 }
    }

    /// This period, with each end that it has moved out to a whole second.
    pub fn in_whole_seconds(self) -> Self {
        let whole = Self::whole_seconds(self.first, self.last);
        Self::between(self.since().map(|_| whole.first), self.until().map(|_| whole.last))
    }

    /// The shortest period that holds this one and `other`, if there is another.
    pub fn join(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        })
    }
}

impl From<Period> for [String; 2] {
    fn from(period: Period) -> Self {
        [period.first, period.last].map(utc)
    }
}

impl TryFrom<[String; 2]> for Period {
    type Error = &'static str;

    fn try_from(texts: [String; 2]) -> Result<Self, Self::Error> {
        match texts.map(|text| parse(text.as_bytes())) {
            [Some(first), Some(last)] => Ok(Self::whole_seconds(first, last)),
            _ => Err("a period is two RFC 3339 times"),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.since().map_or_else(|| "the start".into(), utc);
        write!(f, "{first} to {}", self.until().map_or_else(|| "the end".into(), utc))
    }
}

impl Default for Period {
    fn default() -> Self {
        Self::ALL
    }
}

/// Spells times as JSON strings, working out the date only when the second changes.
#[derive(Default)]
pub struct TimeFormatter {
    second: Option<i64>,
    /// The opening quote and the time to the second, without its `Z`.
    stem: Vec<u8>,
}

impl TimeFormatter {
    pub fn write_seconds(&mut self, time: UnixMs, out: &mut Vec<u8>) {
        out.extend_from_slice(self.stem(time));
        out.extend_from_slice(b"Z\"");
    }

    pub fn write_millis(&mut self, time: UnixMs, out: &mut Vec<u8>) {
        let digit = |unit: i64| b'0' + (time.rem_euclid(1000) / unit % 10) as u8;
        out.extend_from_slice(self.stem(time));
        out.extend_from_slice(&[b'.', digit(100), digit(10), digit(1), b'Z', b'"']);
    }

    fn stem(&mut self, time: UnixMs) -> &[u8] {
        let second = Some(time.div_euclid(1000));
        if self.second != second {
            self.second = second;
            self.stem = format!("\"{}", utc(time).trim_end_matches('Z')).into_bytes();
        }
        &self.stem
    }
}
