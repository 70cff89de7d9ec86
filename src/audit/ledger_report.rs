//! What an audit finds of one ledger.

use std::path::{Path, PathBuf};

use super::dates::Dates;
use super::fleet::{CollectedLog, ReadLog};
use super::losses::Loss;
use super::pack::PackReport;
use crate::audit::sessions::{DeclaredLoss, Finding, SessionCounts};
use crate::evidence::{EvidenceFailure, EvidenceReport, PinError};
use crate::format::MachineName;
use crate::format::merkle::Hash;
use crate::ledger::inflight::OpenSession;
use crate::ledger::log_note::UnreadableNote;
use crate::ledger::read::log::LogReport;
use crate::ledger::read::{ChainVerdict, Judgement, ReadError};

/// How many of a ledger's actions are findings, beside the model's side.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Disagreements {
    pub unrecorded: u64,
    pub unproposed: u64,
}

impl Disagreements {
    pub fn total(self) -> u64 {
        self.unrecorded + self.unproposed
    }
}

/// A gateway has written to the ledger, and its rows have not been set beside the calls.
pub struct NotCompared;

pub struct LedgerReport {
    pub path: PathBuf,
    /// Whose log it is, if it is a collector's copy.
    pub machine: Option<MachineName>,
    /// `None` unless the roster of a fleet that was given names it.
    pub collected: Option<CollectedLog>,
    /// It is the roster of a fleet that was given.
    pub is_roster: bool,
    pub read: Result<ChainVerdict, ReadError>,
    pub log: LogReport,
    pub pack: Option<PackReport>,
    /// The size and the root of its tree at each boundary of a pack of its log, if that was given too.
    pub roots: Vec<(u64, Hash)>,
    pub sessions: SessionCounts,
    pub findings: Vec<Finding>,
    pub losses: Vec<Loss>,
    pub disagreements: Result<Disagreements, NotCompared>,
    pub unreadable_note: Option<UnreadableNote>,
    pub evidence: Option<EvidenceReport>,
    pub pinning_stopped: Option<PinError>,
    pub open_sessions: Vec<OpenSession>,
    pub dates: Dates,
    /// A checkpoint that stands beside it, if no key was given.
    pub unchecked_checkpoint: Option<PathBuf>,
    /// A ledger that holds all its lines. Only the chain of a copy is checked, and its own checkpoint, and its rows do not count.
    pub copy_of: Option<PathBuf>,
    /// Another ledger that has some of the same part of its log, though neither holds all of the other.
    pub overlaps: Option<PathBuf>,
    /// The ledger is empty or absent only because it has just been rotated, and the old file was read too.
    pub awaits_first_row: bool,
}

impl LedgerReport {
    pub fn name(&self) -> String {
        if self.path == Path::new("-") { "standard input".into() } else { self.path.display().to_string() }
    }

    /// Its name with its machine or else its signer, who tells whose log it is even if it stands in another's folder.
    pub fn title(&self) -> String {
        self.machine
            .as_ref()
            .map(MachineName::as_str)
            .or(self.signer())
            .map_or_else(|| self.name(), |signer| format!("{signer} ({})", self.name()))
    }

    pub fn rows(&self) -> u64 {
        self.read.as_ref().map_or(0, |chain| chain.rows)
    }

    /// The SHA-256 of the file that its path names, and the length in bytes, if they were asked for.
    pub fn hash(&self) -> Option<&(String, u64)> {
        self.log.files.last().filter(|file| file.path == self.path)?.hash.as_ref()
    }

    /// Whether the chain holds, within each file and from each to the next.
    pub fn chain(&self) -> Judgement {
        match &self.read {
            _ if !self.log.faults.is_empty() => Judgement::Bad,
            _ if self.awaits_first_row => Judgement::Good,
            Ok(chain) => chain.judgement(),
            Err(_) => Judgement::Unsure,
        }
    }

    /// Whether all that a recorder saw is here.
    pub fn completeness(&self) -> Judgement {
        let model_side = if self.disagreement_count() > 0 { Judgement::Bad } else { Judgement::Good };
        Judgement::worst(
            self.losses.iter().map(Loss::judgement).chain([self.sessions.judgement(), model_side]),
        )
    }

    /// Whether rows are known to be lost or expired, or cannot be trusted. To find nothing in the others then shows nothing.
    pub fn lacks_rows(&self) -> bool {
        let has_lost_some =
            !self.losses.is_empty() || self.findings.iter().any(|found| found.cause.is_certain());
        has_lost_some || self.log.expired.is_some() || self.trust() != Judgement::Good
    }

    pub fn disagreement_count(&self) -> u64 {
        self.disagreements.as_ref().map_or(0, |found| found.total())
    }

    /// Whether the rows that were read are as they were written, as far as the chain and any evidence show.
    pub fn trust(&self) -> Judgement {
        self.chain().max(self.evidence.as_ref().map_or(Judgement::Good, EvidenceReport::judgement))
    }

    /// The name of the trusted key that signed its checkpoint.
    pub fn signer(&self) -> Option<&str> {
        self.evidence.as_ref()?.signer.as_deref()
    }

    /// Whether anything shows that rows were removed, beside the chain and the evidence.
    pub fn shows_removal(&self) -> bool {
        self.sessions.shows_removal || self.losses.iter().any(Loss::shows_removal)
    }

    /// The part of [`LedgerReport::completeness`] that counts even without `--complete`. Of a pack, that is all of it.
    pub fn completeness_in_any_case(&self) -> Judgement {
        match self.pack {
            _ if self.shows_removal() => Judgement::Bad,
            Some(_) => self.completeness(),
            None => Judgement::Good,
        }
    }

    pub(super) fn add_declared_loss(&mut self, declared: DeclaredLoss) {
        // The collector may hold the very rows that the machine has lost, and its roster says what is in doubt.
        if self.collected.is_some() {
            return self.losses.push(Loss::Acknowledged { rows: declared.rows, is_asked_for: false });
        }
        let period = self.log.pack.as_ref().map_or(self.log.period, |pack| pack.period);
        // The log's note tells of the same loss, and of any since.
        let is_noted = self.losses.iter().any(|loss| matches!(loss, Loss::Log(_)));
        if declared.is_acknowledged || !is_noted {
            self.losses.push(Loss::declared(declared, period));
        }
    }

    pub(super) fn as_log_of_fleet(&self) -> Option<ReadLog<'_>> {
        let collected = self.collected.as_ref().filter(|_| !matches!(self.read, Err(ReadError::Missing)))?;
        let pack = self.pack.as_ref().map(|pack| (pack.claimed, pack.first_segment));
        Some(ReadLog {
            collected,
            trust: self.trust(),
            rows: self.rows() - collected.repeated_rows.min(self.rows()),
            pack,
        })
    }

    pub fn evidence_failure(&self) -> Option<EvidenceFailure> {
        self.evidence.as_ref()?.failure()
    }
}
