//! Verdicts, tables and `report` for a terminal.

use std::fmt::Write;

use clap::builder::styling::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::english::counted;
use crate::format::{Seam, Status};
use crate::ledger::read::Judgement;
use crate::query::summary::Summary;
use crate::query::{LedgerReport, when};
use crate::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};

/// Lists longer than this are cut, and say so. `--json` has more.
const SHOWN: usize = 20;
const WIDEST_CELL: usize = 60;

pub const CHAIN_ALONE: &str =
    "A chain alone cannot show that nothing was cut from the end, or that the file was not rewritten whole.";

pub fn width(text: &str) -> usize {
    text.width()
}

/// `text` in at most `columns` columns.
pub fn shorten(text: &str, columns: usize) -> String {
    if width(text) <= columns {
        return text.into();
    }
    let mut used = 0;
    let fits = |char: &char| {
        used += char.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// `text` in exactly `columns` columns.
pub fn pad(text: &str, columns: usize) -> String {
    let text = shorten(text, columns);
    let spaces = columns.saturating_sub(width(&text));
    text + &" ".repeat(spaces)
}

pub fn verdict_style(judgement: Judgement) -> Style {
    match judgement {
        Judgement::Good => GOOD,
        Judgement::Unsure => UNSURE,
        Judgement::Bad => BAD,
    }
}

/// An indented table. A heading that starts with `>` is that of a column of numbers.
pub fn table<const N: usize>(headings: [&str; N], rows: &[[(Style, String); N]]) -> String {
    let heading = headings.map(|heading| (DIM, heading.trim_start_matches('>').to_owned()));
    let all = || [&heading].into_iter().chain(rows);
    let widths: [usize; N] = std::array::from_fn(|column| {
        all().map(|row| width(&safe(&row[column].1))).max().unwrap_or(0).min(WIDEST_CELL)
    });
    let mut out = String::new();
    for row in all() {
        for (column, (style, text)) in row.iter().enumerate() {
            let cell = match headings[column].starts_with('>') {
                true => format!("{text:>0$}", widths[column]),
                false if column + 1 == N => safe(text).into_owned(),
                false => pad(&safe(text), widths[column]),
            };
            let _ = write!(out, "  {}", Paint(*style, cell));
        }
        out.push('\n');
    }
    out
}

pub fn plain(text: impl ToString) -> (Style, String) {
    (Style::new(), text.to_string())
}

/// One ledger's verdict, and under it all that was found.
pub fn verdict(ledger: &LedgerReport, complete: bool) -> String {
    let (word, summary) = ledger.headline(complete);
    let mut details = ledger.details(SHOWN);
    details.extend(ledger.evidence.iter().flat_map(|evidence| evidence.lines()));
    if complete && ledger.findings.is_empty() && ledger.chain() == Judgement::Good {
        details.push(format!("{}, nothing missing", counted(ledger.tally.sessions, "session")));
    }
    details.extend(
        (ledger.tally.running > 0)
            .then(|| format!("{} still running", counted(ledger.tally.running, "session"))),
    );
    let details: String = details.iter().map(|detail| format!("  {}\n", safe(detail))).collect();
    format!(
        "{} {}: {}\n{details}",
        Paint(verdict_style(ledger.judgement(complete)), word),
        safe(&ledger.name()),
        safe(&summary)
    )
}

/// What a reader must not take for proven, if any ledger passed on its chain alone.
pub fn caveat(ledgers: &[LedgerReport]) -> String {
    let unvouched =
        ledgers.iter().any(|ledger| ledger.chain() == Judgement::Good && ledger.evidence.is_none());
    if unvouched {
        format!("{}\n", Paint(DIM, format_args!("{CHAIN_ALONE} `pin` closes that.")))
    } else {
        String::new()
    }
}

pub fn report(summary: &Summary) -> String {
    let mut out: String = summary.ledgers.iter().map(|ledger| verdict(ledger, false)).collect();
    out += &caveat(&summary.ledgers);
    let mut section = |title: &str, is_empty: bool, body: String| {
        let _ = write!(out, "\n{}\n{}", Paint(BOLD, title), if is_empty { "  none\n" } else { &body });
    };
    let seam = |seam: Option<Seam>| plain(seam.map_or("", Seam::word));
    let trouble = |count: u64| (if count > 0 { BAD } else { DIM }, count.to_string());

    let server = |(key, found): (&(String, _), &crate::query::summary::ServerSummary)| {
        let (first, last) = (when::local(found.first), when::local(found.last));
        [
            plain(&key.0),
            seam(key.1),
            plain(found.sessions),
            plain(summary.calls_of(key)),
            plain(first),
            plain(last),
        ]
    };
    let rows: Vec<_> = summary.servers.iter().map(server).collect();
    section(
        "Servers",
        rows.is_empty(),
        table(["server", "seam", ">sessions", ">calls", "first", "last"], &rows),
    );

    let tool = |tool: &crate::query::tally::Tool| {
        let [p50, p95] =
            [50, 95].map(|percent| plain(tool.percentile(percent).map_or("-".into(), when::duration)));
        let [errors, unanswered] =
            [Status::Error, Status::Unanswered].map(|status| trouble(tool.count(status)));
        [
            plain(&tool.server),
            plain(super::timeline::tier(tool.seam)),
            plain(&tool.name),
            plain(tool.calls),
            errors,
            unanswered,
            p50,
            p95,
        ]
    };
    let rows: Vec<_> = summary.tools().into_iter().map(tool).collect();
    let mut tools =
        table(["server", "seam", "tool", ">calls", ">failed", ">unanswered", ">p50", ">p95"], &rows);
    if summary.calls.seen_twice > 0 {
        tools += &format!(
            "  {} seen by both a hook and a proxy, counted once\n",
            counted(summary.calls.seen_twice, "call")
        );
    }
    section(&format!("Tools ({})", counted(summary.total(None), "call")), rows.is_empty(), tools);

    let ends = summary.loose_ends();
    section("Left open or unlogged", ends.is_empty(), ends.iter().map(|end| format!("  {end}\n")).collect());

    let change = |change: &crate::query::changes::ToolChange| {
        let time = crate::format::time::parse(change.ts.as_bytes()).unwrap_or(0);
        [plain(when::local(time)), plain(&change.server), (UNSURE, change.change.into()), plain(&change.tool)]
    };
    let rows: Vec<_> = summary.tool_changes.iter().map(change).collect();
    section(
        "Changes to tool definitions",
        rows.is_empty(),
        table(["when", "server", "change", "tool"], &rows),
    );
    out
}
