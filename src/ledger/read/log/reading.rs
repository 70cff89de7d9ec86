//! How to read a log, and how much of it.

use crate::format::segment::Opening;
use crate::format::time::{Period, UnixMs};

#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// Rows from before the chain began count as breaks.
    pub strict: bool,
    pub hashes_files: bool,
    pub extent: Extent,
    /// The files that hold rows up to this many milliseconds outside of a period are read too.
    pub margin: i64,
    /// How many leaves a checkpoint covers, and how many rows a pin does, if there is evidence. An opening row after both
    /// is not taken at its word: the segment before it is read too.
    pub vouched: Option<(u64, u64)>,
}

impl Reading {
    /// Whether the segment before the one that has this opening row must be read.
    pub(super) fn needs_earlier(self, opening: &Opening) -> bool {
        let is_unvouched =
            |(leaves, rows)| leaves <= opening.before.tree.size() && rows <= opening.before.rows;
        self.begins_before(opening) || self.vouched.is_some_and(is_unvouched)
    }

    /// Whether any of the extent lies before the file that has this opening row.
    fn begins_before(self, opening: &Opening) -> bool {
        match self.extent {
            Extent::Period(period) => period.widened(self.margin).first <= opening.earlier_period.last,
            Extent::Recent(since) => since <= opening.time,
            Extent::OneFile => false,
            Extent::FromLeaf(index) => index < opening.before.tree.size(),
            Extent::FromSegment(number) => number < opening.segment,
        }
    }
}

/// It is always whole files that are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The files that hold rows of this period, and any between them.
    Period(Period),
    /// The active file, and the segments that were closed at this time or later. Earlier ones must be there, and are not read.
    Recent(UnixMs),
    /// The file that is named, whatever stands beside it.
    OneFile,
    /// From the file that holds the leaf with this index, or would hold it.
    FromLeaf(u64),
    FromSegment(u64),
}

impl Default for Extent {
    fn default() -> Self {
        Self::Period(Period::ALL)
    }
}

impl From<Extent> for Reading {
    fn from(extent: Extent) -> Self {
        Self { extent, ..Self::default() }
    }
}

impl Extent {
    pub fn period(self) -> Period {
        if let Self::Period(period) = self { period } else { Period::ALL }
    }
}
