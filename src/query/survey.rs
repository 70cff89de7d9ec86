//! One pass over a set of ledgers that judges their chains, their sessions and their evidence.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::evidence::{Evidence, EvidenceReport};
use crate::ledger::read::complete::{Audit, FileTally, Finding};
use crate::ledger::read::{self, Judgement, Line, ReadError, Source, Verdict, VerifiedScope};
use crate::output::ReadProgress;

pub struct Survey<'a> {
    pub strict: bool,
    pub evidence: Option<&'a Evidence>,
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
        let (mut audit, progress) = (Audit::default(), ReadProgress::over(paths));
        let mut examine = |(index, path): (usize, &PathBuf)| {
            // Evidence is read first, so that a live ledger cannot be behind it.
            let mut check = self.evidence.map(|evidence| evidence.begin(path, paths.len() == 1));
            let source = Source::counting(path, progress.read.clone());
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
    pub fn name(&self) -> String {
        if self.path == Path::new("-") { "standard input".into() } else { self.path.display().to_string() }
    }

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

    pub fn to_json(&self, complete: bool) -> serde_json::Value {
        let unread = Verdict::default();
        let verdict = self.verdict.as_ref().unwrap_or(&unread);
        json!({
            "file": self.path.to_string_lossy(),
            "ok": self.judgement(complete),
            "chain_ok": self.chain(),
            "rows": verdict.rows,
            "chained": verdict.chained,
            "prechain": verdict.prechain,
            "first_break": verdict.first_breaks.first().map(ToString::to_string),
            "breaks": verdict.breaks,
            "verified_scope": if self.verdict.is_ok() { verdict.scope() } else { VerifiedScope::Unreadable },
            "error": self.verdict.as_ref().err().map(ReadError::to_string),
            "head": verdict.head,
            "torn_lines": verdict.torn,
            "sessions": self.tally.sessions,
            "running": self.tally.running,
            "complete": self.completeness(),
            "findings": self.findings.iter().map(Finding::to_json).collect::<Vec<_>>(),
            "evidence": self.evidence.as_ref().map(EvidenceReport::to_json),
        })
    }

    /// The verdict in one word, and in a few more.
    pub fn headline(&self, complete: bool) -> (&'static str, String) {
        use crate::english::counted;
        let verdict = match &self.verdict {
            Ok(verdict) => verdict,
            Err(error) => return ("COULD NOT LOOK", error.to_string()),
        };
        let rows = counted(verdict.rows, "row");
        let failed = self.evidence.as_ref().and_then(EvidenceReport::failure);
        match (verdict.judgement(), failed, self.judgement(complete)) {
            (Judgement::Bad, ..) => ("BROKEN", format!("{} in {rows}", counted(verdict.breaks, "break"))),
            (_, Some(failed), _) => ("BROKEN", format!("{rows}, {failed}")),
            (_, _, Judgement::Bad) => {
                ("INCOMPLETE", format!("{rows}, chain intact, but something is missing"))
            }
            (Judgement::Unsure, ..) if verdict.rows == 0 => ("COULD NOT VOUCH", "it is empty".into()),
            (Judgement::Unsure, ..) => {
                let (unchained, rest) = (counted(verdict.prechain, "row"), verdict.chained);
                ("COULD NOT VOUCH", format!("no chain covers the first {unchained}; the other {rest} hold"))
            }
            (_, _, Judgement::Unsure) => {
                ("COULD NOT VOUCH", format!("{rows}, chain intact, but not all could be confirmed"))
            }
            _ => ("OK", format!("{rows}, chain intact")),
        }
    }

    /// What was found, a line for each thing, with no more than `most` about sessions.
    pub fn details(&self, most: usize) -> Vec<String> {
        let Ok(verdict) = &self.verdict else { return Vec::new() };
        let explain = |found: &read::Break| match found.kind == read::BreakKind::Mismatch {
            true => {
                format!("{found} (this row was changed, or a row just before it was removed, added or moved)")
            }
            false => found.to_string(),
        };
        let mut details: Vec<_> = verdict.first_breaks.iter().map(explain).collect();
        let unlisted = verdict.breaks - details.len() as u64;
        details.extend((unlisted > 0).then(|| format!("and {unlisted} more")));
        details.extend(
            verdict
                .first_torn
                .iter()
                .map(|line| format!("line {line}: torn by an interrupted write, as the next row declares")),
        );
        details.extend(self.findings.iter().take(most).map(ToString::to_string));
        let unlisted = (self.tally.incomplete + self.tally.unsure).saturating_sub(most as u64);
        details.extend((unlisted > 0).then(|| format!("and {unlisted} more about sessions")));
        details
    }
}
