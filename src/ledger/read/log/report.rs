//! Which files of a log were read, and what is wrong with how they fit together.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use crate::format::ChainValue;
use crate::format::pack::Manifest;
use crate::format::segment::LogId;
use crate::format::time::{self, Period, UnixMs};

#[derive(Clone, Debug, Default)]
pub struct LogReport {
    /// `None` for an empty ledger.
    pub id: Option<LogId>,
    /// What its pack says of it, if it is the file of rows in one.
    pub pack: Option<Manifest>,
    /// The files that were read to their end, oldest first.
    pub files: Vec<ReadFile>,
    /// The indexes in the log of the lines whose rows count. A pack's two outer rows do not.
    pub counted: Range<u64>,
    /// The number of the log's newest file. It is 1 for a ledger that has never been rotated.
    pub newest: u64,
    /// One file was read without the rest of its log.
    pub is_alone: bool,
    /// The log has rows before those that were read, or after them.
    pub is_cut_at_start: bool,
    pub is_cut_at_end: bool,
    /// The period that was asked about.
    pub period: Period,
    /// The segments that `prune` has removed, if the reading would have needed them.
    pub expired: Option<Expired>,
    /// The period of the segments that were gone before the log reached its collector, if the reading would have needed them.
    pub uncollected: Option<Period>,
    pub faults: Vec<SegmentFault>,
}

#[derive(Clone, Debug)]
pub struct Expired {
    pub numbers: Numbers,
    pub period: Period,
}

impl fmt::Display for Expired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let have = if self.numbers.is_one() { "has" } else { "have" };
        write!(f, "{}, which held {}, {have} expired, as the log declares", self.numbers, self.period)
    }
}

#[derive(Clone, Debug)]
pub struct ReadFile {
    pub path: PathBuf,
    pub segment: u64,
    /// The SHA-256 of what was read, and its length in bytes, if that was asked for.
    pub hash: Option<(String, u64)>,
    /// The last chain value of the segment before, by this file's opening row.
    pub follows: Option<ChainValue>,
    pub head: Option<ChainValue>,
}

impl LogReport {
    pub fn is_segmented(&self) -> bool {
        self.newest > 1 || self.is_alone
    }

    /// The numbers of the first file that was read and of the last.
    pub fn checked(&self) -> Option<Numbers> {
        Some(Numbers(self.files.first()?.segment..=self.files.last()?.segment))
    }

    /// Whether the log has segments before those that were read, other than any that have expired.
    pub fn skips_segments(&self) -> bool {
        let expired = self.expired.as_ref().map_or(0, |expired| *expired.numbers.0.end());
        self.files.first().is_some_and(|first| first.segment > expired + 1)
    }

    /// Whether the period that was asked about names a time that has expired. One with no start begins with what is left.
    pub fn asks_for_expired(&self) -> bool {
        self.expired.as_ref().is_some_and(|expired| match self.period.since() {
            Some(_) => self.period.overlaps(expired.period),
            None => expired.period.contains(self.period.last),
        })
    }

    /// Whether the files that were read leave out later ones. Evidence may have taken the reading past the period.
    pub fn stops_before_end(&self) -> bool {
        self.is_cut_at_end
            && (self.is_alone
                || self.pack.is_some()
                || self.files.last().is_some_and(|last| last.segment < self.newest))
    }

    /// Whether no segment is missing between those that were read.
    pub fn is_unbroken(&self) -> bool {
        self.files.windows(2).all(|pair| pair[0].segment + 1 == pair[1].segment)
    }
}

/// A run of segments, which prints as `segment 2` or `segments 2 to 4`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numbers(pub RangeInclusive<u64>);

impl Numbers {
    pub fn is_one(&self) -> bool {
        self.0.start() == self.0.end()
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = self.0.clone().into_inner();
        if self.is_one() { write!(f, "segment {first}") } else { write!(f, "segments {first} to {last}") }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SegmentFault {
    /// `misfits` says what the files with their names hold instead.
    #[error("{numbers}, which held {period}, {} missing{}", if numbers.is_one() { "is" } else { "are" }, instead(misfits))]
    Missing { numbers: Numbers, period: Period, misfits: Vec<String> },
    #[error(
        "segment {number}, which held {period}, does not end as the next one says: it was cut, added to or rewritten \
         (it has {has} rows, and had {had})"
    )]
    EndsOtherwise { number: u64, period: Period, has: u64, had: u64 },
    #[error(
        "segment {number} has rows of {period}, and the row that opens the next gives it another period: that row was changed"
    )]
    Misdated { number: u64, period: Period },
    /// The active file is missing, or begins a log of its own.
    #[error("what came after segment {newest}{} is missing: {}", from_then(*since), what_became_of_active(*is_replaced))]
    NoSuccessor { newest: u64, since: Option<UnixMs>, is_replaced: bool },
    #[error(
        "{} stands beside an active file that is only segment {active}: that file was put back from an earlier time, or \
         the other does not belong here",
        path.display()
    )]
    AfterActive { path: PathBuf, active: u64 },
    #[error("{0}; ask for a new pack")]
    Pack(String),
    #[error("it contradicts {} within the period from {period}: the two cannot be parts of one log; ask its owner for both histories", other.display())]
    Contradicts { other: PathBuf, period: Period },
}

impl SegmentFault {
    /// The word that JSON output uses.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Missing { .. } => "segment_missing",
            Self::EndsOtherwise { .. } => "segment_changed",
            Self::Misdated { .. } => "segment_misdated",
            Self::NoSuccessor { .. } => "active_missing",
            Self::AfterActive { .. } => "segment_after_active",
            Self::Pack(_) => "pack_changed",
            Self::Contradicts { .. } => "contradicts_another",
        }
    }

    pub fn headline(&self) -> &'static str {
        match self {
            Self::Missing { .. } => "a segment is missing",
            Self::EndsOtherwise { .. } => "a closed segment was changed",
            Self::Misdated { .. } => "an opening row was changed",
            Self::NoSuccessor { .. } => "the end of the log is missing",
            Self::AfterActive { .. } => "the active file is not the newest",
            Self::Pack(_) => "the pack was changed",
            Self::Contradicts { .. } => "two parts of one log contradict each other",
        }
    }

    pub fn period(&self) -> Option<Period> {
        match self {
            Self::Missing { period, .. }
            | Self::EndsOtherwise { period, .. }
            | Self::Contradicts { period, .. }
            | Self::Misdated { period, .. } => Some(*period),
            Self::NoSuccessor { .. } | Self::AfterActive { .. } | Self::Pack(_) => None,
        }
    }
}

fn instead(misfits: &[String]) -> String {
    match misfits {
        [] => "; restore from a backup".into(),
        [first, second, _, ..] => format!(": {first}; {second}; and so on"),
        _ => format!(": {}", misfits.join("; ")),
    }
}

fn from_then(since: Option<UnixMs>) -> String {
    since.map(|time| format!(", from {} on,", time::utc(time))).unwrap_or_default()
}

fn what_became_of_active(is_replaced: bool) -> &'static str {
    if is_replaced {
        "the active file does not open as the next segment. If another program renamed it, rename its segments to match"
    } else {
        "there is no active file; restore it from a backup"
    }
}
