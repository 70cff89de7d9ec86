//! A verdict on a terminal: a few lines for each ledger, and then the answers for all of them.

use std::fmt::Write;

use clap::builder::styling::Style;

use super::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use super::{fleet, wording};
use crate::audit::losses::Loss;
use crate::audit::sessions::SessionCounts;
use crate::audit::verdict::{Finding, Tone, Verdict};
use crate::audit::{Audited, LedgerReport};
use crate::english::counted;
use crate::format::time::Period;
use crate::ledger::read::{ChainVerdict, Judgement, ReadError};

/// Lists longer than this are cut, and say so. `--json` has more.
const SHOWN: usize = 30;

const CHAIN_ALONE: &str = "A chain alone cannot show that nothing was cut from the end, or rewritten";

/// A label for one ledger, such as `BROKEN`, and a short explanation. Without `complete`, the label for a ledger whose
/// sessions have findings is `INTACT`, since those do not decide the exit code.
pub fn headline(ledger: &LedgerReport, verdict: &Verdict, complete: bool) -> (&'static str, String) {
    let chain = match &ledger.read {
        _ if ledger.awaits_first_row && verdict.tone <= Tone::Calm => {
            return ("OK", "no row yet since it was rotated".into());
        }
        Ok(chain) => chain,
        Err(ReadError::Missing) if ledger.shows_removal() => return ("LOST", "the file is gone".into()),
        Err(error) => return ("COULD NOT LOOK", error.to_string()),
    };
    let rows = counted(chain.rows, "row");
    if chain.breaks > 0 {
        return ("BROKEN", format!("{} in {rows}", counted(chain.breaks, "break")));
    }
    if let Some(fault) = ledger.log.faults.first() {
        return ("BROKEN", format!("{rows}, {}", fault.headline()));
    }
    if let Some(failure) = ledger.evidence_failure() {
        return ("BROKEN", format!("{rows}, {}", failure.words()));
    }
    if ledger.pinning_stopped.is_some() && !ledger.shows_removal() {
        return ("NOT PINNED", format!("{rows}, chain intact, but pinning has stopped"));
    }
    let label = match verdict.judgement(complete) {
        Judgement::Bad => "INCOMPLETE",
        Judgement::Unsure => "COULD NOT VOUCH",
        Judgement::Good if verdict.tone > Tone::Calm => "INTACT",
        Judgement::Good => "OK",
    };
    let summary = match (verdict.chain.tone, verdict.missing.tone, verdict.tone) {
        (Tone::Good, Tone::Bad, _) => format!("{rows}, chain intact, but something is missing"),
        (Tone::Good, _, Tone::Unsure) => format!("{rows}, chain intact, but not all could be confirmed"),
        (Tone::Good, ..) => format!("{rows}, chain intact"),
        _ if chain.rows == 0 => "it is empty".into(),
        _ => format!(
            "no chain covers the first {}; the other {} hold",
            counted(chain.prechain, "row"),
            chain.chained
        ),
    };
    (label, summary)
}

pub fn style(tone: Tone) -> Style {
    match tone {
        Tone::Good => GOOD,
        Tone::Calm => BOLD,
        Tone::Unsure => UNSURE,
        Tone::Bad => BAD,
    }
}

/// `whole` is the verdict on all of `audited`.
pub fn text(audited: &Audited, whole: &Verdict, complete: bool) -> String {
    let mut out = String::new();
    // A fleet has too many logs to list those that are sound. Its table of machines stands for them.
    let is_listed = |(ledger, verdict): &(&LedgerReport, Verdict)| {
        ledger.collected.is_none() || verdict.tone > Tone::Calm
    };
    for (ledger, verdict) in audited.each().filter(is_listed) {
        let (label, summary) = headline(ledger, &verdict, complete);
        let _ = writeln!(
            out,
            "{} {}: {}",
            Paint(style(verdict.tone), label),
            safe(&if audited.ledgers.len() > 1 { ledger.title() } else { ledger.name() }),
            safe(&summary)
        );
        let is_news = |finding: &&Finding| finding.ledger.is_some() && !summary.starts_with(&finding.text);
        for line in listed(verdict.findings.iter().filter(is_news)).into_iter().chain(notes(ledger)) {
            let _ = writeln!(out, "  {}", safe(&line));
        }
    }
    if !audited.machines.is_empty() {
        out += &format!("\n{}", fleet::table(&audited.machines));
    }
    let _ = writeln!(out, "\n{}", Paint(style(whole.tone), &whole.headline));
    let of_all = whole.findings.iter().filter(|finding| finding.ledger.is_none());
    for line in if audited.machines.is_empty() {
        listed(of_all)
    } else {
        of_all.map(|finding| finding.text.clone()).collect()
    } {
        let _ = writeln!(out, "  {}", safe(&line));
    }
    for (question, answer) in whole.answers() {
        let style = if answer.tone > Tone::Calm { style(answer.tone) } else { Style::new() };
        let _ = writeln!(out, "  {:<12} {}", Paint(DIM, question), Paint(style, safe(&answer.text)));
    }
    let _ = writeln!(
        out,
        "  {:<12} {}",
        Paint(DIM, "Not covered"),
        whole.not_covered.join(&format!("\n{:15}", ""))
    );
    if whole.chain.tone == Tone::Good && audited.ledgers.iter().all(|ledger| ledger.evidence.is_none()) {
        let is_collected = audited.ledgers.iter().any(|ledger| ledger.is_roster);
        let remedy = if is_collected { "--vkey with the collector's key" } else { "`pin`" };
        let _ = writeln!(out, "{}", Paint(DIM, format_args!("{CHAIN_ALONE}; {remedy} closes that.")));
    }
    out
}

/// What a reader that lists rows says of their ledgers, beside its output.
pub fn warnings(ledger: &LedgerReport) -> Vec<String> {
    let (name, log) = (ledger.name(), &ledger.log);
    let is_period = log.period != Period::ALL;
    let chain = match &ledger.read {
        _ if ledger.awaits_first_row => None,
        Err(error) => Some(format!("{name}: {error}")),
        Ok(ChainVerdict { breaks: breaks @ 1.., first_breaks, .. }) => Some(format!(
            "{name} is BROKEN ({}; {} in all), so its rows cannot be trusted",
            first_breaks[0],
            counted(*breaks, "break")
        )),
        Ok(ChainVerdict { rows: 0, .. }) => Some(format!("{name} is empty")),
        Ok(chain) => (chain.prechain > 0)
            .then(|| format!("{name}: no chain covers the first {}", counted(chain.prechain, "row"))),
    };
    let extent = [
        ledger.overlaps.as_ref().map(|other| {
            format!("{name} overlaps {}, and the rows that both hold come twice", other.display())
        }),
        log.is_alone.then(|| format!("{name} is segment {} of a log, and was read alone", log.newest)),
        log.pack
            .as_ref()
            .filter(|_| is_period)
            .map(|pack| format!("{name} is a pack of the period from {}", pack.period)),
        wording::checked_segments(log).filter(|_| is_period).map(|checked| format!("{name}: {checked}")),
        log.expired.as_ref().filter(|_| log.asks_for_expired()).map(|expired| format!("{name}: {expired}")),
    ];
    let faults = log.faults.iter().map(|fault| format!("{name} is BROKEN: {fault}"));
    let losses = ledger
        .losses
        .iter()
        .filter(|loss| matches!(loss, Loss::Log(_)))
        .map(|loss| format!("{name}: {loss}"));
    let remarks = ledger.evidence.iter().flat_map(|evidence| evidence.remarks());
    let evidence = remarks
        .filter(|(judgement, _)| *judgement != Judgement::Good)
        .map(|(_, text)| format!("{}: {text}", ledger.title()));
    // The extent of each of a fleet's many logs would drown all else.
    let is_expired = log.asks_for_expired();
    let extent = extent.into_iter().flatten().filter(|_| {
        ledger.copy_of.is_none() && (is_expired || !(ledger.collected.is_some() || ledger.is_roster))
    });
    faults.chain(extent).chain(losses).chain(chain).chain(evidence).collect()
}

fn listed<'a>(mut findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let mut lines: Vec<_> = findings.by_ref().take(SHOWN).map(|finding| finding.text.clone()).collect();
    let rest = findings.count();
    lines.extend((rest > 0).then(|| format!("and {rest} more")));
    lines
}

/// What is known of a ledger that is no finding.
pub fn notes(ledger: &LedgerReport) -> Vec<String> {
    let mut notes = Vec::from_iter(wording::checked_segments(&ledger.log));
    notes.extend(ledger.pack.as_ref().map(wording::pack));
    notes.extend(ledger.evidence.iter().flat_map(|evidence| evidence.notes()));
    let SessionCounts { running, unended, begun_earlier, going_on, .. } = ledger.sessions;
    if begun_earlier > 0 {
        notes.push(format!("{} began before these rows", counted(begun_earlier, "session")));
    }
    if going_on > 0 {
        notes.push(format!("{} still open after the last of these rows", counted(going_on, "session")));
    }
    if running > unended {
        notes.push(format!("{} still running", counted(running - unended, "session")));
    }
    if unended > 0 && ledger.machine.is_some() {
        notes.push(format!("{} open when the machine was last heard from", counted(unended, "session")));
    } else if unended > 0 {
        notes.push(format!("{} still running, or killed without a word", counted(unended, "hook session")));
    }
    notes
}
