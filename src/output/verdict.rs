//! What was found of one ledger, in words.

use std::path::Path;

use clap::builder::styling::Style;

use super::terminal::{BAD, DIM, GOOD, Paint, UNSURE, safe};
use crate::english::counted;
use crate::evidence::EvidenceReport;
use crate::ledger::read::complete::FileTally;
use crate::ledger::read::{BreakKind, Judgement};
use crate::query::LedgerReport;

/// Lists longer than this are cut, and say so. `--json` has more.
const SHOWN: usize = 20;

pub const CHAIN_ALONE: &str =
    "A chain alone cannot show that nothing was cut from the end, or that the file was not rewritten whole.";

pub fn name(ledger: &LedgerReport) -> String {
    if ledger.path == Path::new("-") { "standard input".into() } else { ledger.path.display().to_string() }
}

/// The verdict as a label, such as `BROKEN`, and a short explanation. With `complete`, sessions count too.
pub fn headline(ledger: &LedgerReport, complete: bool) -> (&'static str, String) {
    let verdict = match &ledger.verdict {
        Ok(verdict) => verdict,
        Err(error) => return ("COULD NOT LOOK", error.to_string()),
    };
    let rows = counted(verdict.rows, "row");
    let failed = ledger.evidence.as_ref().and_then(EvidenceReport::failure);
    match (verdict.judgement(), failed, ledger.judgement(complete)) {
        (Judgement::Bad, ..) => ("BROKEN", format!("{} in {rows}", counted(verdict.breaks, "break"))),
        (_, Some(failed), _) => ("BROKEN", format!("{rows}, {}", failed.words())),
        (_, _, Judgement::Bad) => ("INCOMPLETE", format!("{rows}, chain intact, but something is missing")),
        (Judgement::Unsure, ..) if verdict.rows == 0 => ("COULD NOT VOUCH", "it is empty".into()),
        (Judgement::Unsure, ..) => {
            let unchained = counted(verdict.prechain, "row");
            let rest = verdict.chained;
            ("COULD NOT VOUCH", format!("no chain covers the first {unchained}; the other {rest} hold"))
        }
        (_, _, Judgement::Unsure) => {
            ("COULD NOT VOUCH", format!("{rows}, chain intact, but not all could be confirmed"))
        }
        _ => ("OK", format!("{rows}, chain intact")),
    }
}

/// What was found, a line for each thing, with no more than `most` about sessions.
pub fn details(ledger: &LedgerReport, most: usize) -> Vec<String> {
    let Ok(verdict) = &ledger.verdict else { return Vec::new() };
    let mut details = Vec::new();
    for found in &verdict.first_breaks {
        details.push(if found.kind == BreakKind::Mismatch {
            format!("{found} (this row was changed, or a row just before it was removed, added or moved)")
        } else {
            found.to_string()
        });
    }
    let unlisted = verdict.breaks - details.len() as u64;
    if unlisted > 0 {
        details.push(format!("and {unlisted} more"));
    }
    for line in &verdict.first_torn {
        details.push(format!("line {line}: torn by an interrupted write, as the next row declares"));
    }
    details.extend(ledger.findings.iter().take(most).map(ToString::to_string));
    let unlisted = (ledger.tally.incomplete + ledger.tally.unsure).saturating_sub(most as u64);
    if unlisted > 0 {
        details.push(format!("and {unlisted} more about sessions"));
    }
    details
}

pub fn style(judgement: Judgement) -> Style {
    match judgement {
        Judgement::Good => GOOD,
        Judgement::Unsure => UNSURE,
        Judgement::Bad => BAD,
    }
}

/// One ledger's verdict, and under it all that was found.
pub fn text(ledger: &LedgerReport, complete: bool) -> String {
    let (word, summary) = headline(ledger, complete);
    let mut details = details(ledger, SHOWN);
    details.extend(ledger.evidence.iter().flat_map(|evidence| evidence.lines()));
    if complete && ledger.findings.is_empty() && ledger.chain() == Judgement::Good {
        details.push(format!("{}, nothing missing", counted(ledger.tally.sessions, "session")));
    }
    let FileTally { running, unended, .. } = ledger.tally;
    if running > unended {
        details.push(format!("{} still running", counted(running - unended, "session")));
    }
    if unended > 0 {
        details.push(format!("{} still running, or killed without a word", counted(unended, "hook session")));
    }
    let details: String = details.iter().map(|detail| format!("  {}\n", safe(detail))).collect();
    format!(
        "{} {}: {}\n{details}",
        Paint(style(ledger.judgement(complete)), word),
        safe(&name(ledger)),
        safe(&summary)
    )
}

/// A warning of what a chain cannot show, if any ledger passed without evidence. Otherwise nothing.
pub fn caveat(ledgers: &[LedgerReport]) -> String {
    let unvouched =
        ledgers.iter().any(|ledger| ledger.chain() == Judgement::Good && ledger.evidence.is_none());
    if unvouched {
        format!("{}\n", Paint(DIM, format_args!("{CHAIN_ALONE} `pin` closes that.")))
    } else {
        String::new()
    }
}
