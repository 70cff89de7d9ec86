//! How to read a log, and how much of it.

use crate::format::segment::Opening;
use crate::format::time::Period;

#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// Rows from before the chain began count as breaks.
    pub strict: bool,
    pub hashes_files: bool,
    pub extent: Extent,
}

/// It is always whole files that are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The files that hold rows of this period, and any between them.
    Period(Period),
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
    pub(super) fn period(self) -> Period {
        if let Self::Period(period) = self { period } else { Period::ALL }
    }

    /// Whether any of it lies before the file that has this opening row.
    pub(super) fn begins_before(self, opening: &Opening) -> bool {
        match self {
            Self::Period(period) => period.first <= opening.earlier_period.last,
            Self::OneFile => false,
            Self::FromLeaf(index) => index < opening.before.tree.size(),
            Self::FromSegment(number) => number < opening.segment,
        }
    }
}
