//! What a ledger lacks outside of its sessions.

use std::fmt;

use crate::english::counted;
use crate::format::time::Period;
use crate::ledger::missed::{self, Marker, Total};

#[derive(Clone, Debug)]
pub enum Loss {
    /// Markers tell of it, and the ledger does not yet.
    Undeclared(Total),
}

impl Loss {
    /// The losses that these markers tell of within a period.
    pub fn undeclared(mut markers: Vec<Marker>, period: Period) -> impl Iterator<Item = Self> {
        markers.retain(|marker| period.contains(marker.time));
        missed::totals(markers).into_iter().map(Self::Undeclared)
    }

    /// The word that JSON output uses.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Undeclared(_) => "not_recorded",
        }
    }

    /// How many rows are known to be missing.
    pub fn rows(&self) -> u64 {
        match self {
            Self::Undeclared(total) => total.rows,
        }
    }

    pub fn period(&self) -> Period {
        match self {
            Self::Undeclared(total) => total.period,
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undeclared(Total { source, rows, is_diverted, period, .. }) => {
                let lost = (*rows > 0).then(|| format!("{} could not be recorded", counted(*rows, "row")));
                let diverted = is_diverted.then(|| "rows went to the default ledger".into());
                let what = Vec::from_iter(lost.into_iter().chain(diverted)).join(", and ");
                let next = "the next session declares that, once this ledger can be written";
                write!(f, "{}: {what}, from {period}; {next}", source.server)
            }
        }
    }
}
