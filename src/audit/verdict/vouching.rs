//! Who vouches for a set of ledgers, up to where, and what even that leaves open.

use std::collections::BTreeSet;

use crate::audit::ledger_report::LedgerReport;
use crate::english::counted;
use crate::evidence::{EvidenceReport, Voucher};
use crate::format::time;
use crate::ledger::names;

/// Vouchers past this many are counted, not named.
const NAMED: usize = 3;

pub struct Vouching<'a> {
    pub rows: u64,
    pub vouched_rows: u64,
    ledgers: usize,
    has_pack: bool,
    has_fleet: bool,
    has_payloads: bool,
    /// The evidence of each ledger that something vouches for, and that has not failed.
    sound: Vec<&'a EvidenceReport>,
}

impl<'a> Vouching<'a> {
    pub fn of(ledgers: &'a [LedgerReport]) -> Self {
        let counted = || ledgers.iter().filter(|ledger| ledger.copy_of.is_none() || ledgers.len() == 1);
        let evidence = counted().filter_map(|ledger| ledger.evidence.as_ref());
        let sound: Vec<_> =
            evidence.filter(|found| found.failure().is_none() && !found.vouchers.is_empty()).collect();
        Self {
            rows: counted().map(LedgerReport::rows).sum(),
            vouched_rows: sound.iter().filter_map(|found| furthest(found)).map(|voucher| voucher.rows).sum(),
            ledgers: counted().filter(|ledger| !ledger.awaits_first_row).count(),
            has_pack: ledgers.iter().any(|ledger| ledger.pack.is_some()),
            has_payloads: ledgers.iter().any(|ledger| names::sealed_folder(&ledger.path).exists()),
            has_fleet: ledgers.iter().any(|ledger| ledger.is_roster || ledger.machine.is_some()),
            sound,
        }
    }

    /// `None` if nothing vouches for any row.
    pub fn words(&self) -> Option<String> {
        let furthest: Vec<_> = self.sound.iter().filter_map(|found| furthest(found)).collect();
        let dated = |time| format!(" ({})", time::utc(time));
        if let ([voucher], 1) = (&furthest[..], self.ledgers) {
            let dated = voucher.last_row_time.map(dated).unwrap_or_default();
            let as_of = voucher.as_of.map(|time| format!(", as of {}", time::utc(time))).unwrap_or_default();
            return Some(format!(
                "up to row {} of {}{dated}, by {}{as_of}",
                voucher.rows, self.rows, voucher.by
            ));
        }
        let names: BTreeSet<_> = furthest.iter().map(|voucher| voucher.by.to_string()).collect();
        let mut by = names.iter().take(NAMED).cloned().reduce(|list, name| list + "; " + &name)?;
        if names.len() > NAMED {
            by += &format!("; and {} more", names.len() - NAMED);
        }
        let earliest = furthest.iter().filter_map(|voucher| voucher.last_row_time).min();
        Some(format!(
            "{} of {}, in {} of {}{}, by {by}",
            self.vouched_rows,
            counted(self.rows, "row"),
            furthest.len(),
            counted(self.ledgers as u64, "ledger"),
            earliest.map(|time| format!(", each up to {} or later", time::utc(time))).unwrap_or_default(),
        ))
    }

    /// What could have happened unseen, even if every check has passed.
    pub fn not_covered(&self) -> Vec<&'static str> {
        let unconfirmed = || self.sound.iter().filter(|found| !found.is_confirmed_newest);
        let has_unvouched_ledger = self.sound.len() < self.ledgers;
        let limits = [
            (has_unvouched_ledger, "a cut, a rewrite or the deletion of a ledger that nothing vouches for"),
            (!self.sound.is_empty(), "a cut or a rewrite of rows after the last vouched one"),
            (
                unconfirmed().any(|found| found.pinned() == 0),
                "an older ledger put back with its older checkpoint",
            ),
            (
                unconfirmed().any(|found| found.pinned() > 0),
                "an older ledger put back with its older pin file",
            ),
            (self.ledgers > 1 && !self.sound.is_empty() && !self.has_fleet, "ledgers trading file names"),
            (
                self.has_fleet,
                "rows that a machine left out or made up before it shipped them, and machines that never enrolled",
            ),
            (self.has_payloads, "sealed payloads that are gone or damaged; `export --payloads` opens each"),
            (self.has_pack, "rows before the first pack's period, or after the last one's"),
            (self.has_pack, "rows that were written late or dated wrongly, and so stand outside a pack"),
            (true, "calls that went around the recorder"),
        ];
        limits.into_iter().filter_map(|(applies, limit)| applies.then_some(limit)).collect()
    }
}

/// The voucher that covers the most rows. Of equals it is the checkpoint, which comes last.
fn furthest(evidence: &EvidenceReport) -> Option<&Voucher> {
    evidence.vouchers.iter().max_by_key(|voucher| voucher.rows)
}
