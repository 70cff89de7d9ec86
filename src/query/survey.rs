//! One pass over a set of ledgers that judges their chains, their sessions and their evidence.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::evidence::{Evidence, EvidenceReport};
use crate::ledger::read::complete::{Audit, FileTally, Finding};
use crate::ledger::read::{self, Judgement, Line, ReadError, Source, Verdict};

#[derive(Default)]
pub struct Survey<'a> {
    pub strict: bool,
    pub evidence: Option<&'a Evidence>,
    /// Grows as the files are read, for a progress bar.
    pub bytes_read: Arc<AtomicU64>,
}

/// All that was found of one ledger.
pub struct LedgerReport {
    pub path: PathBuf,
    pub verdict: Result<Verdict, ReadError>,
    pub tally: FileTally,
    pub findings: Vec<Finding>,
    pub evidence: Option<EvidenceReport>,
}

impl Survey<'_> {
    /// Shows each line, with the index of its file, to `visit`.
    pub fn run(&self, paths: &[PathBuf], mut visit: impl FnMut(usize, Line) + Send) -> Vec<LedgerReport> {
        let mut audit = Audit::default();
        let mut examine = |(index, path): (usize, &PathBuf)| {
            // Evidence is read first, so that a live ledger cannot be behind it.
            let mut check = self.evidence.map(|evidence| evidence.begin(path, paths.len() == 1));
            let source = Source::counting(path, self.bytes_read.clone());
            // After a rotation, a recorder that has had nothing to write yet has an in-flight file and no ledger.
            let open = source.as_ref().map_or_else(
                |_| crate::ledger::inflight::open_sessions(path),
                |source| source.open_sessions.clone(),
            );
            audit.begin_file(&open);
            let each = |line: Line| {
                audit.visit(line);
                check.iter_mut().for_each(|check| check.visit(line));
                visit(index, line);
            };
            let verdict = source
                .and_then(|mut source| read::walk(&mut source, read::ChainWalk::new(self.strict), each));
            audit.end_file(verdict.as_ref().ok());
            let evidence = check.filter(|_| verdict.is_ok()).map(|check| check.finish());
            LedgerReport {
                path: path.clone(),
                verdict,
                tally: FileTally::default(),
                findings: Vec::new(),
                evidence,
            }
        };
        let mut all: Vec<_> = paths.iter().enumerate().map(&mut examine).collect();
        let completeness = audit.finish();
        all.iter_mut().zip(completeness.files).for_each(|(examined, tally)| examined.tally = tally);
        completeness.findings.into_iter().for_each(|finding| all[finding.file].findings.push(finding));
        all
    }
}

impl LedgerReport {
    /// Whether the chain holds.
    pub fn chain(&self) -> Judgement {
        self.verdict.as_ref().map_or(Judgement::Unsure, Verdict::judgement)
    }

    /// Whether its sessions are complete.
    pub fn completeness(&self) -> Judgement {
        if self.verdict.is_ok() { self.tally.judgement() } else { Judgement::Unsure }
    }

    /// The worst of the chain, the evidence and, if `complete`, the sessions.
    pub fn judgement(&self, complete: bool) -> Judgement {
        let evidence = self.evidence.as_ref().map_or(Judgement::Good, EvidenceReport::judgement);
        let sessions = if complete { self.tally.judgement() } else { Judgement::Good };
        Judgement::worst([self.chain(), evidence, sessions])
    }
}
