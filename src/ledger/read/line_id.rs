//! Where a line stands in a log.

use std::cmp::Ordering;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::ledger::{Location, names, segments};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineId {
    /// The closed segment that holds it. `None` for the file that the ledger's own path names.
    pub segment: Option<u64>,
    /// From 1 in each file, counting blank lines too.
    pub number: u64,
}

impl LineId {
    pub fn file(self, ledger: &Path) -> PathBuf {
        let Some(number) = self.segment else { return ledger.into() };
        let ledger = Location::real_path(ledger);
        segments::find(&ledger, number).unwrap_or_else(|| names::segment(&ledger, number))
    }
}

impl Ord for LineId {
    fn cmp(&self, other: &Self) -> Ordering {
        let place = |line: &Self| (line.segment.unwrap_or(u64::MAX), line.number);
        place(self).cmp(&place(other))
    }
}

impl PartialOrd for LineId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for LineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.number)?;
        self.segment.map_or(Ok(()), |segment| write!(f, " of segment {segment}"))
    }
}
