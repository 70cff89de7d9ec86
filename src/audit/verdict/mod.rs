//! The verdict on a ledger or a set of them: the one value behind the exit code, the terminal, JSON and the page.
//!
//! It answers four questions apart from each other. Is the chain intact? Is anything declared or found missing? Who
//! vouches, and up to where? What could not be checked? It is green only if all four answers are.

mod findings;
mod tone;
mod vouching;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub use findings::{Finding, Topic};
use serde::Serialize;
pub use tone::Tone;
use vouching::Vouching;

use super::ledger_report::LedgerReport;
use super::run::{Audited, Stray};
use crate::english::counted;
use crate::evidence::EvidenceFailure;
use crate::ledger::read::Judgement;
use crate::ledger::read::log::SegmentFault;

#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    pub tone: Tone,
    pub text: String,
}

pub struct Verdict {
    pub tone: Tone,
    pub headline: String,
    pub chain: Answer,
    pub missing: Answer,
    pub vouched: Answer,
    pub unchecked: Answer,
    /// What could have happened unseen.
    pub not_covered: Vec<&'static str>,
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub rows: u64,
    pub vouched_rows: u64,
    /// What is wrong with the first log whose segments do not fit together, if every file's own chain holds.
    segment_fault: Option<&'static str>,
    /// The worst finding about sessions, which only `--complete` lets decide the exit code.
    sessions: Judgement,
    /// The worst of those findings that decide it in any case.
    in_any_case: Judgement,
}

impl Audited {
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.ledgers, &Vec::from_iter(&self.strays))
    }

    /// Whether the rows that were read can be trusted, which is the exit code of a command that lists them.
    pub fn trust(&self) -> Judgement {
        Judgement::worst(self.ledgers.iter().map(LedgerReport::trust))
    }

    /// Each ledger with its own verdict. A single ledger's also has what else was not checked, but no other ledger's loss.
    pub fn each(&self) -> impl Iterator<Item = (&LedgerReport, Verdict)> {
        let is_own =
            |stray: &&Stray| self.ledgers.len() == 1 && !matches!(stray, Stray::Lost(_) | Stray::OfFleet(..));
        let strays: Vec<_> = self.strays.iter().filter(is_own).collect();
        self.ledgers.iter().map(move |ledger| (ledger, Verdict::of(std::slice::from_ref(ledger), &strays)))
    }
}

impl Verdict {
    fn of(ledgers: &[LedgerReport], strays: &[&Stray]) -> Self {
        let mut findings: Vec<_> = ledgers.iter().flat_map(findings::of_ledger).collect();
        findings.extend(strays.iter().copied().map(findings::of_stray));
        findings.sort_by_key(|finding| (Reverse(finding.tone), finding.topic));
        let vouching = Vouching::of(ledgers);
        let failure = ledgers.iter().filter_map(LedgerReport::evidence_failure).max();
        let has_pinning_stopped = ledgers.iter().any(|ledger| ledger.pinning_stopped.is_some());
        let failure = failure.or(has_pinning_stopped.then_some(EvidenceFailure::PinningStopped));
        let is_ledger_lost = strays.iter().any(|stray| matches!(stray, Stray::Lost(_)));
        let of_fleet =
            |stray: &&Stray| if let Stray::OfFleet(judgement, _) = stray { Some(*judgement) } else { None };
        let fleets = Judgement::worst(strays.iter().filter_map(of_fleet));
        let chain = chain_answer(ledgers, vouching.rows);
        let mut verdict = Self {
            tone: Tone::Good,
            headline: String::new(),
            missing: with_machines(missing_answer(ledgers, &chain, failure, is_ledger_lost), fleets),
            chain,
            vouched: vouched_answer(&vouching, failure, is_ledger_lost),
            unchecked: unchecked_answer(&findings),
            not_covered: vouching.not_covered(),
            findings,
            rows: vouching.rows,
            vouched_rows: vouching.vouched_rows,
            segment_fault: first_fault(ledgers).filter(|_| breaks(ledgers) == 0).map(SegmentFault::headline),
            sessions: Judgement::worst(ledgers.iter().map(LedgerReport::completeness)),
            in_any_case: Judgement::worst(ledgers.iter().map(LedgerReport::completeness_in_any_case))
                .max(fleets),
        };
        verdict.tone = verdict.answers().iter().map(|(_, answer)| answer.tone).fold(Tone::Good, Tone::max);
        verdict.headline = verdict.headline(ledgers.len(), failure);
        verdict
    }

    /// The four answers, each with a label for its question.
    pub fn answers(&self) -> [(&'static str, &Answer); 4] {
        [
            ("Chain", &self.chain),
            ("Missing", &self.missing),
            ("Vouched for", &self.vouched),
            ("Not checked", &self.unchecked),
        ]
    }

    /// What the exit code says. Findings about sessions count only if `complete`.
    pub fn judgement(&self, complete: bool) -> Judgement {
        Judgement::worst(
            [self.integrity(), self.in_any_case].into_iter().chain(complete.then_some(self.sessions)),
        )
    }

    /// Whether the rows that are there can be trusted, whatever else is missing.
    pub fn integrity(&self) -> Judgement {
        Judgement::worst([&self.chain, &self.vouched, &self.unchecked].map(|answer| answer.tone.judgement()))
    }

    fn headline(&self, ledgers: usize, failure: Option<EvidenceFailure>) -> String {
        let rows = counted(self.rows, "row");
        let unvouched = self.rows - self.vouched_rows;
        let (it, all_vouched) = match ledgers {
            1 => ("it", format!("Intact and vouched for up to row {}", self.rows)),
            _ => ("them", format!("Intact, with all {rows} vouched for")),
        };
        match (self.chain.tone, self.vouched.tone, self.missing.tone, self.unchecked.tone) {
            (Tone::Bad, ..) => {
                format!("Broken: {}", self.segment_fault.unwrap_or("rows are not as they were written"))
            }
            (_, Tone::Bad, ..) => match failure {
                Some(EvidenceFailure::PinningStopped) => "Pinning has stopped".into(),
                Some(failure) => format!("The evidence does not match: {}", failure.words()),
                None => "A ledger that the evidence names is missing".into(),
            },
            (_, _, _, Tone::Bad) => "The period reaches back to rows that have expired".into(),
            (Tone::Good, _, Tone::Bad, _) => "Chain intact, but something is missing".into(),
            (_, _, Tone::Bad, _) => "Something is missing".into(),
            (_, _, _, Tone::Unsure) => "Not everything could be checked".into(),
            (_, _, Tone::Unsure, _) => "Chain intact, but something may be missing".into(),
            _ if self.vouched_rows == 0 => format!("Chain intact; nothing vouches for {it}"),
            _ if unvouched > 0 => format!("Chain intact; nothing vouches for {unvouched} of {rows}"),
            (_, _, _, Tone::Calm) => format!("{all_vouched}, but not everything was checked"),
            _ => all_vouched,
        }
    }
}

fn breaks(ledgers: &[LedgerReport]) -> u64 {
    ledgers.iter().filter_map(|ledger| Some(ledger.read.as_ref().ok()?.breaks)).sum()
}

fn first_fault(ledgers: &[LedgerReport]) -> Option<&SegmentFault> {
    ledgers.iter().find_map(|ledger| ledger.log.faults.first())
}

fn chain_answer(ledgers: &[LedgerReport], rows: u64) -> Answer {
    let originals = ledgers.iter().filter(|ledger| ledger.copy_of.is_none()).count().max(1);
    let scope = format!("{} in {}", counted(rows, "row"), counted(originals as u64, "ledger"));
    let breaks = breaks(ledgers) + ledgers.iter().map(|ledger| ledger.log.faults.len() as u64).sum::<u64>();
    let judgement = Judgement::worst(ledgers.iter().map(LedgerReport::chain));
    let text = match judgement {
        Judgement::Good => format!("intact: {scope}"),
        Judgement::Unsure if rows == 0 => "no row was read".into(),
        Judgement::Unsure => format!("no break found in {scope}, but not all could be checked"),
        Judgement::Bad => format!("broken: {} among {scope}", counted(breaks, "break")),
    };
    Answer { tone: judgement.into(), text }
}

fn missing_answer(
    ledgers: &[LedgerReport],
    chain: &Answer,
    failure: Option<EvidenceFailure>,
    is_ledger_lost: bool,
) -> Answer {
    let sum = |count: fn(&LedgerReport) -> u64| ledgers.iter().map(count).sum::<u64>();
    let certain = sum(|ledger| ledger.sessions.incomplete);
    let possible = sum(|ledger| ledger.sessions.unsure);
    let losses = || ledgers.iter().flat_map(|ledger| &ledger.losses);
    let (tone, text) = if is_ledger_lost {
        (Tone::Bad, "a whole ledger, or more".into())
    } else if let Some(loss) = losses().find(|loss| loss.shows_removal()) {
        (Tone::Bad, loss.extent().to_string())
    } else if let Some(fault) = first_fault(ledgers) {
        let period = fault.period().map(|period| format!("rows of {period}"));
        (Tone::Bad, period.unwrap_or_else(|| "possibly anything".into()))
    } else if failure == Some(EvidenceFailure::Truncated) {
        (Tone::Bad, "rows that were vouched for".into())
    } else if ledgers.iter().any(|ledger| ledger.log.asks_for_expired()) {
        (Tone::Bad, "rows of the period, which have expired".into())
    } else if losses().any(|loss| loss.judgement() == Judgement::Bad) {
        (Tone::Bad, "rows that could not be recorded here".into())
    } else if certain > 0 {
        (Tone::Bad, format!("{} declared or found in sessions", counted(certain, "gap")))
    } else if let disagreements @ 1.. = sum(LedgerReport::disagreement_count) {
        (
            Tone::Bad,
            format!("the record and the model's side disagree on {}", counted(disagreements, "action")),
        )
    } else if chain.tone == Tone::Bad || failure >= Some(EvidenceFailure::RolledBack) {
        (Tone::Bad, "possibly anything, since not every row can be trusted".into())
    } else if losses().any(|loss| loss.judgement() == Judgement::Unsure) {
        (Tone::Unsure, "calls that had begun, and had no row yet".into())
    } else if possible > 0 {
        (Tone::Unsure, format!("perhaps the last moments of {}", counted(possible, "session")))
    } else if ledgers.iter().any(|ledger| ledger.read.is_err() && !ledger.awaits_first_row) {
        (Tone::Unsure, "unknown, since a file could not be read".into())
    } else if chain.tone == Tone::Unsure {
        (Tone::Calm, "nothing is declared, but not all could be checked".into())
    } else {
        let running = match sum(|ledger| ledger.sessions.running) {
            0 => String::new(),
            count => format!(" so far ({count} not ended)"),
        };
        let sessions = counted(sum(|ledger| ledger.sessions.sessions), "session");
        (Tone::Good, format!("within {sessions}, nothing missing{running}"))
    };
    Answer { tone, text }
}

/// `fleets` is the worst that the rosters show of their machines.
fn with_machines(missing: Answer, fleets: Judgement) -> Answer {
    let text = match fleets {
        _ if missing.tone >= fleets.into() => return missing,
        Judgement::Bad => "possibly rows of the machines with a finding",
        _ => "perhaps rows that the machines which are named never shipped",
    };
    Answer { tone: fleets.into(), text: text.into() }
}

fn vouched_answer(vouching: &Vouching, failure: Option<EvidenceFailure>, is_ledger_lost: bool) -> Answer {
    let problem = failure
        .map(EvidenceFailure::words)
        .or(is_ledger_lost.then_some("it names a ledger that is not here"));
    let (tone, text) = match (problem, vouching.words()) {
        (Some(problem), Some(rest)) => {
            (Tone::Bad, format!("the evidence fails ({problem}); it holds for {rest}"))
        }
        (Some(problem), None) => (Tone::Bad, format!("by nothing: the evidence fails ({problem})")),
        (None, Some(words)) if vouching.vouched_rows == vouching.rows => (Tone::Good, words),
        (None, Some(words)) => (Tone::Calm, words),
        (None, None) => (Tone::Calm, "by nothing: no pin or checkpoint was matched with any row".into()),
    };
    Answer { tone, text }
}

fn unchecked_answer(findings: &[Finding]) -> Answer {
    let mut tone = Tone::Good;
    let mut things = BTreeSet::new();
    for finding in findings {
        if let Topic::Unchecked(thing) = finding.topic {
            tone = tone.max(finding.tone);
            things.insert(thing);
        }
    }
    let text = if things.is_empty() {
        "nothing; all that was given was checked".into()
    } else {
        Vec::from_iter(things).join("; ")
    };
    Answer { tone, text }
}
