//! Removes a log's oldest segments, or only their sealed payloads, and says so in the log.
//!
//! The row comes first, then the payloads, and then the segments from the oldest on. A kill can leave a prune that is
//! declared and not done, which the next run completes, but never a gap that is not declared.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::age::LateRows;
use super::collected;
use super::needs::{self, Need};
use super::payloads::OldPayloads;
use crate::diagnostics::{CommandError, ErrorKind};
use crate::evidence::{ConsistencyProofs, ConsistencyProver};
use crate::format::expiry::Prune;
use crate::format::segment::Opening;
use crate::format::time::UnixMs;
use crate::format::{Age, PruneScope, Rows};
use crate::ledger::collected::Label;
use crate::ledger::read::log::{Cursor, Extent, Numbers, SegmentFault};
use crate::ledger::read::{Opener, ReadError, declared_expiry};
use crate::ledger::sealed::RewriteError;
use crate::ledger::write::rotate::{RotateError, RotationLock};
use crate::ledger::write::{Blocked, append_standalone};
use crate::ledger::{Location, names, pack, segments};
use crate::os::{clock, files};

const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Request {
    pub scope: PruneScope,
    /// Only segments with no row after this time go.
    pub cutoff: UnixMs,
    /// The age that this comes from, as the user gave it.
    pub older_than: String,
    pub force: bool,
    /// The settings name a collector, so only what that has acknowledged may go.
    pub has_collector: bool,
}

impl Request {
    pub fn new(scope: PruneScope, age: &Age) -> Self {
        let cutoff = clock::now().saturating_sub(age.millis);
        Self { scope, cutoff, older_than: age.text.clone(), force: false, has_collector: false }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PruneError {
    #[error("{0}. Pruning would hide that; run verify for details, and give --force to prune all the same")]
    Damaged(String),
    #[error("{0}; run verify for details")]
    NoActiveFile(SegmentFault),
    #[error("it is only a part of a log; give the ledger's own path")]
    NotALog,
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error("the prune cannot be written to it: {0}")]
    Undeclared(#[from] Blocked),
    #[error("the prune cannot be written to its collector's roster: {0}")]
    Roster(io::Error),
    #[error(transparent)]
    Busy(#[from] RotateError),
    #[error(transparent)]
    SideFile(#[from] RewriteError),
    #[error("{0}; run this again to finish")]
    Io(#[from] io::Error),
}

impl CommandError for PruneError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Damaged(_) | Self::NoActiveFile(_) => ErrorKind::Finding,
            _ => ErrorKind::CouldNotLook,
        }
    }
}

#[derive(Default)]
pub struct PrunePlan {
    pub removal: Option<Removal>,
    /// A segment that is old enough, and must stay all the same.
    pub kept: Option<(u64, Need)>,
}

pub struct Removal {
    ledger: PathBuf,
    pub row: Prune,
    /// The rows in those segments.
    pub rows: u64,
    payloads: OldPayloads,
    proofs: Option<ConsistencyProofs>,
}

impl PrunePlan {
    /// Reads the segments that would go, and changes nothing. Those up to number `gone` are left out of it.
    pub fn make(path: &Path, request: &Request, gone: u64, opener: &Opener) -> Result<Self, PruneError> {
        let ledger = Location::real_path(path);
        let payloads = OldPayloads::new(&ledger);
        let is_whole = request.scope == PruneScope::Segments;
        let gone = if is_whole { gone } else { gone.max(payloads.done_through()) };
        let log = Cursor::open(&ledger, opener, Extent::FromSegment(gone.saturating_add(1)).into())?;
        if log.report.is_alone || pack::is_rows(&ledger) {
            return Err(PruneError::NotALog);
        }
        if let Some(fault) = log.report.faults.iter().find(|fault| fault.period().is_none()) {
            return Err(PruneError::NoActiveFile(fault.clone()));
        }
        let first =
            log.report.expired.as_ref().map_or(gone, |expired| *expired.numbers.0.end()).saturating_add(1);
        let first = first.max(Label::of(&ledger).map_or(1, |label| label.first_segment));
        let is_old = |opening: &&Opening| {
            opening.segment > first && opening.earlier_lifetime().last - 999 <= request.cutoff
        };
        let openings: Vec<_> = log.openings().cloned().collect();
        let ends: Vec<_> = openings.iter().filter(is_old).cloned().collect();
        let Some(last_end) = ends.last() else { return Ok(Self::default()) };
        let mut needs = if is_whole { needs::of(&ledger) } else { Vec::new() };
        let late = LateRows::find(&ledger, first, last_end, &openings, request.cutoff, clock::now())?;
        needs.push(Need::Age(late));
        needs.extend(needs::of_shipping(&ledger, request.has_collector, request.cutoff));
        let is_binding = |need: &&Need| !(request.force && need.when_forced().is_some());
        let objection = |end: &Opening| needs.iter().filter(is_binding).find(|need| !need.allows(end));
        let end = ends.iter().rfind(|end| objection(end).is_none());
        let first_kept = end.map_or(first, |end| end.segment);
        let next_end = ends.iter().find(|end| end.segment > first_kept);
        let kept = next_end.and_then(objection).map(|need| (first_kept, need.clone()));
        let Some(end) = end.filter(|_| is_whole || payloads.has_side_files()) else {
            return Ok(Self { removal: None, kept });
        };

        let row = Prune {
            scope: request.scope,
            segments: first..=end.segment - 1,
            period: end.earlier_lifetime(),
            older_than: request.older_than.clone(),
            forced: needs.iter().find(|need| !need.allows(end)).and_then(Need::when_forced).map(String::from),
        };
        let mut removal = Removal { ledger, row, rows: 0, payloads, proofs: None };
        if let Some(damage) = removal.read(log, end, opener)? {
            if !request.force {
                return Err(PruneError::Damaged(damage));
            }
            removal.row.forced = Some("the segments were damaged".into());
        }
        Ok(Self { removal: Some(removal), kept })
    }
}

impl Removal {
    /// Reads the segments before `end`. Returns the first thing that is wrong with them.
    fn read(&mut self, mut log: Cursor, end: &Opening, opener: &Opener) -> Result<Option<String>, ReadError> {
        let is_whole = self.row.scope == PruneScope::Segments;
        let mut prover = is_whole
            .then(|| ConsistencyProver::new(&self.ledger, &log.start.tree, &end.before.tree))
            .flatten();
        log.stop_before(end.segment);
        log.visit(opener, |line| {
            if let Some(prover) = &mut prover {
                prover.push(line.text);
            }
            if let Some(row) = line.row {
                self.payloads.add_old_row(row);
            }
        })?;
        self.payloads.spare_those_named_later(&self.ledger, end.segment)?;
        self.rows = log.chain.rows;
        let needs_proof = prover.is_some();
        self.proofs = prover.and_then(ConsistencyProver::finish);

        let is_within = |fault: &&SegmentFault| match fault {
            SegmentFault::Missing { numbers, .. } => *numbers.0.start() < end.segment,
            _ => true,
        };
        let fault = log.report.faults.iter().find(is_within).map(ToString::to_string);
        let first_break =
            log.chain.first_breaks.first().map(|found| format!("the chain is broken ({found})"));
        let diverges =
            (needs_proof && self.proofs.is_none()).then(|| "the segments do not match the checkpoint".into());
        Ok(fault.or(first_break).or(diverges).filter(|_| is_whole))
    }

    pub fn segments(&self) -> Numbers {
        Numbers(self.row.segments.clone())
    }

    /// The number of sessions that lose sealed payloads.
    pub fn sessions_with_payloads(&self) -> u64 {
        self.payloads.session_count()
    }

    /// All is on disk on return.
    pub fn carry_out(&self) -> Result<(), PruneError> {
        let location = Location::new(&self.ledger);
        let _lock = RotationLock::take(&location, LOCK_TIMEOUT)?;
        let last = *self.row.segments.end();
        if let Some(proofs) = &self.proofs {
            proofs.write(&self.ledger)?;
        }
        if let Some(label) = Label::of(&self.ledger) {
            collected::declare(&self.ledger, label, &self.row, false).map_err(PruneError::Roster)?;
        } else if declared_expiry(&self.ledger).through(self.row.scope) < last {
            let mut rows = Rows::default();
            self.row.add_row(clock::now(), &mut rows);
            append_standalone(&location, &rows)?;
        }
        self.payloads.remove(last)?;
        if self.row.scope == PruneScope::Segments {
            for number in segments::list(&self.ledger).into_iter().take_while(|&number| number <= last) {
                let plain = names::segment(&self.ledger, number);
                // The segment goes last, so that a run after a kill still finds what stands with it.
                for path in [names::checkpoint(&plain), names::gzipped(&plain), plain] {
                    files::remove(&path)?;
                }
            }
            files::sync_name(&self.ledger);
        }
        Ok(())
    }
}
