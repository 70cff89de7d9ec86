//! What the evidence says of one ledger: who vouches for how much of it, and what is wrong.

use std::fmt;

use super::keys::Verifier;
use super::policy::Postdated;
use super::tracker::Divergence;
use crate::english::counted;
use crate::format::time::{self, UnixMs};
use crate::ledger::read::{Judgement, LineId};

/// How grave a remark about the evidence is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Note,
    Unsure,
    Failed(EvidenceFailure),
}

/// Only the greatest of a ledger's failures goes in its headline. So those that say what was done to the ledger
/// come last, and are not hidden by a lesser one such as a missing quorum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EvidenceFailure {
    PinningStopped,
    NoQuorum,
    Unsigned,
    BrokenPins,
    SharedKey,
    RolledBack,
    Rewritten,
    Truncated,
}

impl EvidenceFailure {
    pub fn words(self) -> &'static str {
        match self {
            Self::PinningStopped => "pinning has stopped",
            Self::NoQuorum => "the quorum of witnesses is not met",
            Self::Unsigned => "the checkpoint is not signed by the given key",
            Self::BrokenPins => "the pin file is broken",
            Self::SharedKey => "another file has the same signer",
            Self::RolledBack => "the checkpoint was rolled back",
            Self::Rewritten => "rewritten",
            Self::Truncated => "truncated",
        }
    }
}

/// Somebody who vouches for the first of the rows that were read.
#[derive(Clone, Debug)]
pub struct Voucher {
    pub by: VouchedBy,
    pub rows: u64,
    /// The `ts` of the last of those rows, which is the recorder's own claim.
    pub last_row_time: Option<UnixMs>,
    /// When the last pin was made, or the last witness cosigned. A checkpoint alone has no time.
    pub as_of: Option<UnixMs>,
}

#[derive(Clone, Debug)]
pub enum VouchedBy {
    Pins {
        namespace: String,
        count: usize,
    },
    Checkpoint {
        key: Box<Verifier>,
        /// The Merkle root, in base64 as the checkpoint has it.
        root: String,
        /// The witnesses that cosigned, by their names in the policy, if they make its quorum.
        cosigners: Vec<(String, Verifier)>,
    },
}

impl fmt::Display for VouchedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pins { namespace, count } => {
                write!(f, "{} of '{namespace}'", counted(*count as u64, "pin"))
            }
            Self::Checkpoint { key, cosigners, .. } => {
                let names: Vec<_> = cosigners.iter().map(|(name, _)| name.as_str()).collect();
                let and = if names.is_empty() { "" } else { " and cosigned by " };
                write!(f, "the checkpoint signed by {}{and}{}", key.name, names.join(", "))
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct EvidenceReport {
    remarks: Vec<(Level, String)>,
    pub(super) rows: u64,
    /// The log's rows before those that were read.
    pub(super) rows_before: u64,
    /// The name of the trusted key that signed the checkpoint, whether or not the rows match that.
    pub signer: Option<String>,
    pub vouchers: Vec<Voucher>,
    /// A witness has just confirmed that it has seen no later checkpoint.
    pub is_confirmed_newest: bool,
    /// Why a pack's last row may not be the log's last. An honest pack gets these too, as it ages.
    pub doubts_about_end: Vec<String>,
    /// The first row that is dated after its cosignature.
    pub postdated: Option<(LineId, Postdated)>,
}

impl EvidenceReport {
    pub(super) fn say(&mut self, level: Level, text: String) {
        self.remarks.push((level, text));
    }

    pub(super) fn diverges(&mut self, from: impl fmt::Display, divergence: Divergence) {
        let failure = match divergence {
            Divergence::Truncated { .. } => EvidenceFailure::Truncated,
            Divergence::Rewritten(_) => EvidenceFailure::Rewritten,
        };
        self.say(Level::Failed(failure), format!("compared with {from}, the ledger was {divergence}"));
    }

    fn worst(&self) -> Level {
        self.remarks.iter().map(|(level, _)| *level).max().unwrap_or(Level::Note)
    }

    pub fn judgement(&self) -> Judgement {
        self.worst().judgement()
    }

    /// The gravest failure, if there is one.
    pub fn failure(&self) -> Option<EvidenceFailure> {
        if let Level::Failed(failure) = self.worst() { Some(failure) } else { None }
    }

    /// What failed, what could not be checked, and (as `Good`) what the witnesses said.
    pub fn remarks(&self) -> impl Iterator<Item = (Judgement, &str)> {
        self.remarks.iter().map(|(level, text)| (level.judgement(), text.as_str()))
    }

    fn rows_of(&self, counts: fn(&VouchedBy) -> bool) -> u64 {
        self.vouchers.iter().find(|voucher| counts(&voucher.by)).map_or(0, |voucher| voucher.rows)
    }

    /// How many rows, from the first, a pin vouches for.
    pub fn pinned(&self) -> u64 {
        self.rows_of(|by| matches!(by, VouchedBy::Pins { .. }))
    }

    pub fn signed(&self) -> u64 {
        self.rows_of(|by| matches!(by, VouchedBy::Checkpoint { .. }))
    }

    pub fn witnessed(&self) -> u64 {
        self.rows_of(|by| matches!(by, VouchedBy::Checkpoint { cosigners, .. } if !cosigners.is_empty()))
    }

    /// The rows at the end that neither a pin nor a signature covers.
    pub fn unvouched(&self) -> u64 {
        self.rows - self.pinned().max(self.signed())
    }

    /// All that is no finding: who vouches, what the witnesses said, and how many rows are left over.
    pub fn notes(&self) -> Vec<String> {
        let said = self
            .remarks()
            .filter(|(judgement, _)| *judgement == Judgement::Good)
            .map(|(_, text)| text.into());
        let rest = (self.failure().is_none() && self.unvouched() > 0)
            .then(|| format!("{} at the end that nothing vouches for yet", counted(self.unvouched(), "row")));
        self.vouchers.iter().map(|voucher| self.words_for(voucher)).chain(said).chain(rest).collect()
    }

    fn words_for(&self, Voucher { by, rows, as_of, .. }: &Voucher) -> String {
        let as_of = as_of.map(|time| format!(", as of {}", time::utc(time))).unwrap_or_default();
        let of_these = if self.rows_before > 0 { " of these" } else { "" };
        format!("rows 1 to {rows}{of_these} match {by}{as_of}")
    }
}

impl Level {
    fn judgement(self) -> Judgement {
        match self {
            Self::Note => Judgement::Good,
            Self::Unsure => Judgement::Unsure,
            Self::Failed(_) => Judgement::Bad,
        }
    }
}
