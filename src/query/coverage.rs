//! Whether the given evidence covers particular rows.

use super::source_row::{RowTrust, SourceRow};
use crate::audit::inputs::Inputs;
use crate::audit::{Audit, LedgerReport};
use crate::evidence::{Evidence, VouchedBy};
use crate::ledger::read::Judgement;

pub enum Coverage {
    /// No evidence was given.
    NotAsked,
    Covered(Vec<VouchedBy>),
    /// The evidence holds, and ends before the row.
    NotYet,
    /// The evidence could not be checked, or fails. With the reason.
    Doubted(Judgement, String),
}

impl Coverage {
    /// One for each of `rows`. With evidence, this reads all the ledgers as `verify` does.
    pub fn of(rows: &[SourceRow], evidence: Option<&Evidence>, inputs: &Inputs) -> Vec<Self> {
        if evidence.is_none() {
            return rows.iter().map(|_| Self::NotAsked).collect();
        }
        let files: Vec<_> =
            rows.iter().map(|row| inputs.ledgers.iter().position(|path| *path == *row.ledger)).collect();
        // Evidence counts rows, and a ledger may have other lines too.
        let mut positions = vec![0; rows.len()];
        let audited = Audit { evidence, ..Audit::default() }.run(inputs, |file, line| {
            for ((row, own_file), position) in rows.iter().zip(&files).zip(&mut positions) {
                *position += u64::from(*own_file == Some(file) && line.row.is_some() && line.id <= row.line);
            }
        });
        let of_row = |((row, file), position): ((&SourceRow, Option<usize>), u64)| {
            let ledger = file.filter(|_| row.trust != RowTrust::Pending).map(|file| &audited.ledgers[file]);
            // The row before a pack's period is not shown to visitors, so there the line's own number counts.
            let position = |ledger: &LedgerReport| {
                if ledger.pack.is_some() { row.line.number.min(ledger.rows()) } else { position }
            };
            ledger.map_or(Self::NotYet, |ledger| Self::at(position(ledger), ledger))
        };
        rows.iter().zip(files).zip(positions).map(of_row).collect()
    }

    fn at(position: u64, ledger: &LedgerReport) -> Self {
        let Some(report) = &ledger.evidence else { return Self::NotYet };
        let covering = report.vouchers.iter().filter(|voucher| position <= voucher.rows);
        let covering: Vec<_> = covering.map(|voucher| voucher.by.clone()).collect();
        match report.remarks().max_by_key(|(judgement, _)| *judgement) {
            Some((Judgement::Bad, why)) => Self::Doubted(Judgement::Bad, why.into()),
            Some((Judgement::Unsure, why)) => Self::Doubted(Judgement::Unsure, why.into()),
            _ if covering.is_empty() => Self::NotYet,
            _ => Self::Covered(covering),
        }
    }

    pub fn judgement(&self) -> Judgement {
        if let Self::Doubted(judgement, _) = self { *judgement } else { Judgement::Good }
    }
}
