//! Whether the given evidence covers a row.

use super::ledger_report::LedgerReport;
use crate::evidence::VouchedBy;
use crate::ledger::read::Judgement;

pub enum Coverage<'a> {
    /// No evidence was given.
    NotAsked,
    Covered(Vec<&'a VouchedBy>),
    /// The evidence holds, and ends before the row.
    NotYet,
    /// The evidence could not be checked, or fails. With the reason.
    Doubted(Judgement, &'a str),
}

impl<'a> Coverage<'a> {
    /// `position` counts the rows that were read of the ledger, from 1.
    pub fn at(position: u64, ledger: &'a LedgerReport) -> Self {
        let Some(report) = &ledger.evidence else { return Self::NotYet };
        let covering = report.vouchers.iter().filter(|voucher| position <= voucher.rows);
        let covering: Vec<_> = covering.map(|voucher| &voucher.by).collect();
        match report.remarks().max_by_key(|(judgement, _)| *judgement) {
            Some((Judgement::Bad, why)) => Self::Doubted(Judgement::Bad, why),
            Some((Judgement::Unsure, why)) => Self::Doubted(Judgement::Unsure, why),
            _ if covering.is_empty() => Self::NotYet,
            _ => Self::Covered(covering),
        }
    }

    /// `None` if that is not known.
    pub fn is_vouched_for(&self) -> Option<bool> {
        match self {
            Self::Covered(_) => Some(true),
            Self::NotYet | Self::Doubted(Judgement::Bad, _) => Some(false),
            Self::NotAsked | Self::Doubted(..) => None,
        }
    }
}
