//! Each thing that an audit found, in words, filed under the question that it bears on.

use super::tone::Tone;
use crate::audit::ledger_report::{Disagreements, LedgerReport};
use crate::audit::losses::Loss;
use crate::audit::pack::PackReport;
use crate::audit::run::Stray;
use crate::english::counted;
use crate::format::time::{self, Period};
use crate::ledger::read::{BreakKind, ChainVerdict, Judgement, VerifiedScope};

/// In the order in which findings of one tone are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Chain,
    Evidence,
    Missing,
    /// With a noun for what could not be checked.
    Unchecked(&'static str),
    /// It bears on no answer.
    Remark,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub tone: Tone,
    pub topic: Topic,
    /// The name of its ledger, if it has one.
    pub ledger: Option<String>,
    pub text: String,
}

pub fn of_ledger(ledger: &LedgerReport) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut add = |tone, topic, text| found.push(Finding { tone, topic, ledger: Some(ledger.name()), text });
    match &ledger.read {
        _ if ledger.awaits_first_row => {}
        Ok(chain) => of_chain(chain, &mut add),
        Err(error) => add(Tone::Unsure, Topic::Unchecked("a file that cannot be read"), error.to_string()),
    }
    for fault in &ledger.log.faults {
        add(Tone::Bad, Topic::Missing, fault.to_string());
    }
    match ledger.log.expired.as_ref().or(ledger.pack.as_ref().and_then(|pack| pack.expired.as_ref())) {
        Some(expired) if ledger.log.asks_for_expired() => {
            let text = format!("{expired}, so that part of the period cannot be checked");
            add(Tone::Bad, Topic::Unchecked("a part of the period that has expired"), text);
        }
        Some(expired) => add(Tone::Calm, Topic::Unchecked("rows that have expired"), expired.to_string()),
        None => {}
    }
    if let Some(period) = ledger.log.uncollected.filter(|period| period.overlaps(ledger.log.period)) {
        // Only the roster tells whether the machine owed those rows.
        let tone = if ledger.collected.is_some() { Tone::Calm } else { Tone::Unsure };
        let text = format!("its first segments, which held {period}, are not in this copy");
        add(tone, Topic::Unchecked("rows from before a log was shipped"), text);
    }
    if ledger.log.is_alone && ledger.copy_of.is_none() {
        let text = format!(
            "segment {} was checked alone; give its ledger's path or folder to check the whole log",
            ledger.log.newest
        );
        add(Tone::Calm, Topic::Unchecked("the rest of a log, beside one segment"), text);
    }
    if let Some(pack) = &ledger.pack {
        of_pack(pack, ledger, &mut add);
    }
    if ledger.log.period != Period::ALL && ledger.read.is_ok() {
        let text = format!("only the period from {} was asked about", ledger.log.period);
        add(Tone::Calm, Topic::Unchecked("what lies outside the period"), text);
    }
    for (judgement, text) in ledger.evidence.iter().flat_map(|evidence| evidence.remarks()) {
        match judgement {
            Judgement::Bad => add(Tone::Bad, Topic::Evidence, text.into()),
            Judgement::Unsure => {
                add(Tone::Unsure, Topic::Unchecked("evidence that was asked for"), text.into())
            }
            Judgement::Good => {}
        }
    }
    if let Some((line, postdated)) = ledger.evidence.as_ref().and_then(|evidence| evidence.postdated) {
        add(Tone::Unsure, Topic::Unchecked("when rows were written"), format!("{line} {postdated}"));
    }
    for doubt in ledger.evidence.iter().flat_map(|evidence| &evidence.doubts_about_end) {
        add(Tone::Calm, Topic::Unchecked("what the log holds after a pack"), doubt.clone());
    }
    if let Some(error) = &ledger.pinning_stopped {
        add(Tone::Bad, Topic::Evidence, format!("pinning has stopped: {error}"));
    }
    for loss in &ledger.losses {
        match loss.judgement() {
            Judgement::Good if matches!(loss, Loss::Omitted(_)) => {
                add(Tone::Calm, Topic::Unchecked("a call that was still running"), loss.to_string())
            }
            Judgement::Good => {
                add(Tone::Calm, Topic::Unchecked("rows that the log declares lost"), loss.to_string())
            }
            judgement => add(judgement.into(), Topic::Missing, loss.to_string()),
        }
    }
    match ledger.disagreements {
        Ok(Disagreements { unrecorded, unproposed }) => {
            let findings = [
                (
                    unrecorded,
                    "unrecorded call",
                    "a result went back to the model, and no recorder saw the call",
                ),
                (unproposed, "unproposed call", "a call ran, and the model never asked for it"),
            ];
            for (count, noun, what) in findings.into_iter().filter(|&(count, ..)| count > 0) {
                add(
                    Tone::Bad,
                    Topic::Missing,
                    format!("{}: {what}; `reconcile` says which", counted(count, noun)),
                );
            }
        }
        Err(_) => {
            let text = "what the model asked for was not compared with what ran; give --complete, or run `reconcile`";
            add(Tone::Calm, Topic::Unchecked("the model's side"), text.into());
        }
    }
    if let Some(error) = &ledger.unreadable_note {
        add(Tone::Unsure, Topic::Unchecked("whether the log has lost rows"), error.to_string());
    }
    for finding in &ledger.findings {
        add(
            if finding.cause.is_certain() { Tone::Bad } else { Tone::Unsure },
            Topic::Missing,
            finding.to_string(),
        );
    }
    let unlisted = ledger.sessions.incomplete + ledger.sessions.unsure - ledger.findings.len() as u64;
    if unlisted > 0 {
        add(Tone::Unsure, Topic::Missing, format!("and {unlisted} more about sessions"));
    }
    if let Some(checkpoint) = &ledger.unchecked_checkpoint {
        let text =
            format!("the checkpoint {} was not checked; give its key with --vkey", checkpoint.display());
        add(Tone::Calm, Topic::Unchecked("a checkpoint whose key was not given"), text);
    }
    if let Some(original) = &ledger.copy_of {
        let text = format!("it is a copy: {} has all its rows, and they count once", original.display());
        add(Tone::Calm, Topic::Unchecked("the sessions and the pins of a copy"), text);
    }
    if let Some(other) = &ledger.overlaps {
        let text = format!(
            "it overlaps {}, and is no copy of it; the calls that both hold count twice",
            other.display()
        );
        add(Tone::Calm, Topic::Unchecked("whether two that overlap agree"), text);
    }
    if let Some(setback) = ledger.dates.first_setback {
        let others = match ledger.dates.setbacks - 1 {
            0 => String::new(),
            count => format!(" (and {count} more like it)"),
        };
        let text = format!(
            "{} is dated {}, but follows a row of {}{others}: a clock was wrong, or the row was written late",
            setback.line,
            time::utc(setback.time),
            time::utc(setback.previous)
        );
        add(Tone::Calm, Topic::Remark, text);
    }
    found
}

fn of_pack(pack: &PackReport, ledger: &LedgerReport, add: &mut impl FnMut(Tone, Topic, String)) {
    if let Some(uncovered) = pack.uncovered() {
        add(
            Tone::Calm,
            Topic::Remark,
            format!("{uncovered}; have the ledger pinned first, and packed again"),
        );
    }
    if let Some(hole) = pack.hole_before {
        let text = format!(
            "no pack that was given holds the period from {hole}, just before this one; ask for a pack of it"
        );
        add(Tone::Calm, Topic::Unchecked("a period between two packs"), text);
    }
    let is_unfailed = ledger.chain() != Judgement::Bad && ledger.evidence_failure().is_none();
    if is_unfailed && ledger.evidence.is_some() && pack.proven.is_none() {
        add(
            Tone::Unsure,
            Topic::Unchecked("evidence that was asked for"),
            "the evidence proves no part of this pack".into(),
        );
    } else if pack.falls_short {
        let asked = ledger.log.period;
        let advice = pack.other_zone(asked).unwrap_or_else(|| "ask for a pack of the rest".into());
        let text = format!(
            "the period that was asked about, {asked}, reaches beyond what this pack proves, {}; {advice}",
            pack.held()
        );
        add(Tone::Unsure, Topic::Unchecked("a part of the period that is not in the pack"), text);
    }
}

fn of_chain(chain: &ChainVerdict, add: &mut impl FnMut(Tone, Topic, String)) {
    for found in &chain.first_breaks {
        let hint = " (this row was changed, or a row just before it was removed, added or moved)";
        add(
            Tone::Bad,
            Topic::Chain,
            format!("{found}{}", if found.kind == BreakKind::Mismatch { hint } else { "" }),
        );
    }
    let unlisted = chain.breaks - chain.first_breaks.len() as u64;
    if unlisted > 0 {
        add(Tone::Bad, Topic::Chain, format!("and {unlisted} more"));
    }
    for line in &chain.first_torn {
        add(
            Tone::Calm,
            Topic::Remark,
            format!("{line}: torn by an interrupted write, as the next row declares"),
        );
    }
    match chain.scope() {
        VerifiedScope::Empty => add(Tone::Unsure, Topic::Unchecked("an empty file"), "it is empty".into()),
        VerifiedScope::BoundedPrechainSkipped => {
            let text = format!("no chain covers the first {}", counted(chain.prechain, "row"));
            add(Tone::Unsure, Topic::Unchecked("rows that have no chain"), text);
        }
        VerifiedScope::Full | VerifiedScope::Unreadable => {}
    }
}

pub fn of_stray(stray: &Stray) -> Finding {
    let (tone, topic, text) = match stray {
        Stray::Lost(unmatched) => (
            Tone::Bad,
            Topic::Evidence,
            format!(
                "{}: a ledger was deleted, replaced or left out; give it too, or check one file at a time",
                unmatched.owner
            ),
        ),
        Stray::Unasked(unmatched) => (
            Tone::Calm,
            Topic::Unchecked("evidence of a ledger that was not given"),
            unmatched.owner.to_string(),
        ),
        Stray::OfFleet(Judgement::Good, text) => (Tone::Calm, Topic::Remark, text.clone()),
        Stray::OfFleet(Judgement::Unsure, text) => {
            (Tone::Unsure, Topic::Unchecked("a machine's part of the period"), text.clone())
        }
        Stray::OfFleet(Judgement::Bad, text) => (Tone::Bad, Topic::Missing, text.clone()),
        Stray::LeftOut(path) => (
            Tone::Calm,
            Topic::Unchecked("a file that was left out"),
            format!("{} was left out, as no ledger or as a link; name it to have it checked", path.display()),
        ),
        Stray::Checkpoint(path) => (
            Tone::Calm,
            Topic::Unchecked("a checkpoint without its ledger"),
            format!("the checkpoint {} has no ledger beside it", path.display()),
        ),
    };
    Finding { tone, topic, ledger: None, text }
}
