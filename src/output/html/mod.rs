//! `report --html`: one page that needs nothing else, and loads nothing. The template escapes all text.

use askama::Template;

use super::terminal::safe;
use super::time::duration;
use super::{report, table, verdict, wording};
use crate::english::counted;
use crate::format::time::{self, UnixMs};
use crate::format::{Seam, Status};
use crate::ledger::read::Judgement;
use crate::os::clock;
use crate::query::summary::Summary;
use crate::query::tally::Tool;
use crate::query::{LedgerReport, who};

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    summary: &'a Summary,
    banner: Banner,
    bars: Vec<Bar>,
    tallest: u64,
    made: UnixMs,
}

/// The judgement at the top of the page.
struct Banner {
    class: &'static str,
    title: &'static str,
    detail: String,
}

struct Bar {
    label: String,
    /// The calls that were ok, that failed, and the others.
    counts: [u64; 3],
    /// In percent of the chart.
    heights: [String; 3],
}

pub fn render(summary: &Summary) -> Result<String, askama::Error> {
    let buckets = summary.calls.activity.bars();
    let tallest = buckets.iter().map(|(_, counts)| counts.iter().sum()).max().unwrap_or(0);
    let height = |count: u64| {
        format!("{:.2}", if count == 0 { 0.0 } else { (100.0 * count as f64 / tallest as f64).max(1.0) })
    };
    let bars = buckets
        .into_iter()
        .map(|(start, counts)| Bar { label: utc(start), counts, heights: counts.map(height) })
        .collect();
    Page { summary, banner: banner(summary), bars, tallest, made: clock::now() }.render()
}

fn banner(summary: &Summary) -> Banner {
    let rows = summary.ledgers.iter().filter_map(|ledger| Some(ledger.verdict.as_ref().ok()?.rows)).sum();
    let checked = format!("{} in {}", counted(rows, "row"), counted(summary.ledgers.len() as u64, "ledger"));
    let (class, title, detail) = match (summary.judgement(), summary.completeness()) {
        (Judgement::Bad, _) => (
            "bad",
            "Broken: this record cannot be trusted",
            format!(
                "Of {checked}, not all are as they were written. The figures below include rows that failed the check."
            ),
        ),
        (Judgement::Unsure, _) => (
            "unsure",
            "Could not vouch for this record",
            format!("{checked} were read and no break was found, but not everything could be checked."),
        ),
        (_, Judgement::Bad) => (
            "unsure",
            "Intact, but incomplete",
            format!(
                "The chain holds for all {checked}, but something is known to be missing from the record."
            ),
        ),
        (_, Judgement::Unsure) => (
            "unsure",
            "Intact, but possibly incomplete",
            format!("The chain holds for all {checked}, but a recorder did not end cleanly."),
        ),
        _ => (
            "good",
            "Intact and complete",
            format!("The chain holds for all {checked}, and no session has a hole."),
        ),
    };
    Banner { class, title, detail }
}

fn utc(time: UnixMs) -> String {
    time::utc(time).replace('T', " ").replace('Z', "")
}

/// Helpers for the template, which passes some values by reference and some not.
impl Page<'_> {
    fn utc(&self, time: impl std::borrow::Borrow<UnixMs>) -> String {
        utc(*time.borrow())
    }

    /// Text from a ledger, made safe and kept short.
    fn shown(&self, text: &str) -> String {
        table::shorten(&safe(text), 300)
    }

    fn seam(&self, seam: &Option<Seam>) -> &'static str {
        seam.map_or("", Seam::word)
    }

    fn took(&self, ms: impl std::borrow::Borrow<Option<u64>>) -> String {
        ms.borrow().map_or("–".into(), duration)
    }

    fn number(&self, number: impl std::borrow::Borrow<u64>) -> String {
        let digits = number.borrow().to_string();
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        groups.join(",")
    }

    fn class(&self, judgement: Judgement) -> &'static str {
        match judgement {
            Judgement::Good => "good",
            Judgement::Unsure => "unsure",
            Judgement::Bad => "bad",
        }
    }

    fn status(&self, status: &Option<Status>) -> &'static str {
        status.map_or("unknown", Status::word)
    }

    /// The time that one bar covers, as in "calls per hour".
    fn bucket(&self) -> String {
        let seconds = self.summary.calls.activity.seconds_per_bucket() as u64;
        let (unit, name) = [(86_400, "day"), (3600, "hour"), (60, "minute")]
            .into_iter()
            .find(|(unit, _)| seconds >= *unit)
            .unwrap_or((1, "second"));
        counted(seconds / unit, name).trim_start_matches("1 ").into()
    }

    /// Each finding, with the name of its ledger.
    fn findings(&self) -> Vec<(String, String)> {
        let of = |ledger: &LedgerReport| {
            verdict::details(ledger, 100)
                .into_iter()
                .map(|detail| (verdict::name(ledger), detail))
                .collect::<Vec<_>>()
        };
        self.summary.ledgers.iter().flat_map(of).collect()
    }

    /// A tool's failed and unanswered calls, each with its class.
    fn troubles(&self, tool: &Tool) -> [(&'static str, String); 2] {
        [Status::Error, Status::Unanswered]
            .map(|status| tool.count(status))
            .map(|count| (if count == 0 { "quiet" } else { "alarm" }, self.number(count)))
    }

    fn has_principals(&self) -> bool {
        !self.summary.calls.principals.is_empty()
    }

    fn has_many_ledgers(&self) -> bool {
        self.summary.ledgers.len() > 1
    }

    /// Whether any ledger was checked by its chain alone.
    fn is_unvouched(&self) -> bool {
        self.summary.ledgers.iter().any(|ledger| ledger.evidence.is_none())
    }
}
