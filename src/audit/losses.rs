//! What a ledger lacks outside of its sessions.

use std::fmt;

use crate::audit::sessions::DeclaredLoss;
use crate::english::counted;
use crate::format::LostRows;
use crate::format::pack::{Omission, OmissionState};
use crate::format::time::Period;
use crate::ledger::missed::{self, Marker, Total};
use crate::ledger::read::Judgement;

#[derive(Clone, Debug)]
pub enum Loss {
    /// Markers tell of rows that could not be recorded, and the ledger does not yet.
    Undeclared(Total),
    /// Rows are gone from the log, and the user has yet to acknowledge that.
    Log(LostRows),
    /// The log declares that rows are gone. Like rows that have expired, they matter only to a period that `is_asked_for` them.
    Acknowledged { rows: LostRows, is_asked_for: bool },
    /// A pack says that it leaves this out.
    Omitted(Omission),
}

impl Loss {
    /// The losses that these markers tell of within a period.
    pub fn undeclared(mut markers: Vec<Marker>, period: Period) -> impl Iterator<Item = Self> {
        markers.retain(|marker| period.contains(marker.time));
        missed::totals(markers).into_iter().map(Self::Undeclared)
    }

    /// A loss that the rows of this period declare. If the period has an end, an acknowledgement may lie beyond what was read.
    pub fn declared(DeclaredLoss { rows, is_acknowledged, .. }: DeclaredLoss, period: Period) -> Self {
        if !is_acknowledged && period.until().is_none() {
            return Self::Log(rows);
        }
        let is_asked_for = match period.since() {
            Some(_) => period.overlaps(rows.period),
            None => rows.period.contains(period.last),
        };
        Self::Acknowledged { rows, is_asked_for }
    }

    /// Whether it shows that rows were removed, which fails a check even without `--complete`.
    pub fn shows_removal(&self) -> bool {
        matches!(self, Self::Log(_) | Self::Acknowledged { is_asked_for: true, .. })
    }

    /// What it means for the completeness of the record.
    pub fn judgement(&self) -> Judgement {
        match self {
            Self::Acknowledged { is_asked_for: false, .. } => Judgement::Good,
            Self::Omitted(Omission { state: OmissionState::Running, .. }) => Judgement::Good,
            Self::Omitted(Omission { state: OmissionState::Pending, .. }) => Judgement::Unsure,
            _ => Judgement::Bad,
        }
    }

    /// The word that JSON output uses.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Undeclared(_) => "not_recorded",
            Self::Omitted(_) => "not_in_pack",
            Self::Log(_) => "log_lost",
            Self::Acknowledged { .. } => "log_lost_declared",
        }
    }

    /// At least how many rows are missing, and of which period.
    pub fn extent(&self) -> LostRows {
        match self {
            Self::Undeclared(total) => LostRows { count: total.rows, period: total.period },
            Self::Omitted(omission) => LostRows { count: omission.rows, period: omission.period },
            Self::Log(rows) | Self::Acknowledged { rows, .. } => *rows,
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
            Self::Omitted(omission) => write!(f, "when this pack was made, {}", omission.message),
            Self::Log(rows) => write!(
                f,
                "the log has lost {rows}: it was deleted, cut or put back from a backup. Once you know why, run `arcaeon-adapter status --acknowledge`"
            ),
            Self::Acknowledged { rows, .. } => write!(f, "the log declares that it lost {rows}"),
        }
    }
}
