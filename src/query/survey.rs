//! One pass over a set of ledgers that judges their chains, their sessions and their evidence.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::evidence::{Evidence, EvidenceReport};
use crate::ledger::Location;
use crate::ledger::inflight::OpenSession;
use crate::ledger::read::complete::{Audit, FileTally, Finding};
use crate::ledger::read::{self, ChainVerdict, Judgement, Line, Opener, ReadError};

#[derive(Default)]
pub struct Survey<'a> {
    /// Rows from before the chain began count as breaks.
    pub strict: bool,
    pub evidence: Option<&'a Evidence>,
    /// Grows as the files are read, for a progress bar.
    pub bytes_read: Arc<AtomicU64>,
}

/// All that was found of one ledger.
pub struct LedgerReport {
    pub path: PathBuf,
    pub verdict: Result<ChainVerdict, ReadError>,
    pub tally: FileTally,
    pub findings: Vec<Finding>,
    pub evidence: Option<EvidenceReport>,
    pub open_sessions: Vec<OpenSession>,
}

impl Survey<'_> {
    /// Reads the ledgers one after another, and shows each line to `visit` with the index of its file.
    pub fn run(&self, paths: &[PathBuf], mut visit: impl FnMut(usize, Line) + Send) -> Vec<LedgerReport> {
        let mut audit = Audit::default();
        let opener = Opener::of(paths, self.bytes_read.clone());
        let mut reports = Vec::new();
        for (index, path) in paths.iter().enumerate() {
            reports.push(self.read(path, &opener, paths.len() == 1, &mut audit, |line| visit(index, line)));
        }
        // A session may go on in another file, so sessions are judged only now.
        let completeness = audit.finish();
        for (report, tally) in reports.iter_mut().zip(completeness.files) {
            report.tally = tally;
        }
        for finding in completeness.findings {
            reports[finding.file].findings.push(finding);
        }
        reports
    }

    fn read(
        &self,
        path: &Path,
        opener: &Opener,
        is_alone: bool,
        audit: &mut Audit,
        mut visit: impl FnMut(Line) + Send,
    ) -> LedgerReport {
        // The evidence is read first. A pin made after we had read a live ledger would make it look truncated.
        let mut check = self.evidence.map(|evidence| evidence.begin(path, is_alone));
        let source = opener.open(path, None);
        let open_sessions = match &source {
            Ok(source) => source.open_sessions.clone(),
            // After a rotation, a recorder that has had nothing to write yet has an in-flight file and no ledger.
            Err(_) => opener.inflight.open_sessions(&Location::new(path).path, None),
        };
        audit.begin_file(&open_sessions);
        let each = |line: Line| {
            audit.visit(line);
            if let Some(check) = &mut check {
                check.visit(line);
            }
            visit(line);
        };
        let verdict =
            source.and_then(|mut source| read::walk(&mut source, read::ChainWalk::new(self.strict), each));
        audit.end_file(verdict.as_ref().ok());
        let evidence = check.filter(|_| verdict.is_ok()).map(|check| check.finish());
        LedgerReport {
            path: path.into(),
            verdict,
            tally: FileTally::default(),
            findings: Vec::new(),
            evidence,
            open_sessions,
        }
    }
}

impl LedgerReport {
    /// Whether the chain holds.
    pub fn chain(&self) -> Judgement {
        self.verdict.as_ref().map_or(Judgement::Unsure, ChainVerdict::judgement)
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
