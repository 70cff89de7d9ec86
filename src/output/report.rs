//! `report` for a terminal.

use std::fmt::Write;

use super::table::{plain, table};
use super::{time, verdict, wording};
use crate::english::counted;
use crate::format::{Seam, Status};
use crate::ledger::read::complete::Cause;
use crate::query::changes::ToolChange;
use crate::query::summary::{ServerSummary, Summary};
use crate::query::tally::Tool;
use crate::terminal::{BAD, BOLD, DIM, Paint, UNSURE};

pub fn text(summary: &Summary) -> String {
    let mut out: String = summary.ledgers.iter().map(|ledger| verdict::text(ledger, false)).collect();
    out += &verdict::caveat(&summary.ledgers);
    let mut section = |title: &str, is_empty: bool, body: String| {
        let _ = write!(out, "\n{}\n{}", Paint(BOLD, title), if is_empty { "  none\n" } else { &body });
    };
    let seam = |seam: Option<Seam>| plain(seam.map_or("", Seam::word));
    let trouble = |count: u64| (if count > 0 { BAD } else { DIM }, count.to_string());

    let server = |(key, found): (&(String, _), &ServerSummary)| {
        let (first, last) = (time::local(found.first), time::local(found.last));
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

    let tool = |tool: &Tool| {
        let [p50, p95] =
            [50, 95].map(|percent| plain(tool.percentile(percent).map_or("-".into(), time::duration)));
        let [errors, unanswered] =
            [Status::Error, Status::Unanswered].map(|status| trouble(tool.count(status)));
        [
            plain(&tool.server),
            plain(wording::short_seam(tool.seam)),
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

    let ends = loose_ends(summary);
    section("Left open or unlogged", ends.is_empty(), ends.iter().map(|end| format!("  {end}\n")).collect());

    let change = |change: &ToolChange| {
        [
            plain(time::local(change.time)),
            plain(&change.server),
            (UNSURE, wording::change(change.change).into()),
            plain(&change.tool),
        ]
    };
    let rows: Vec<_> = summary.tool_changes.iter().map(change).collect();
    section(
        "Changes to tool definitions",
        rows.is_empty(),
        table(["when", "server", "change", "tool"], &rows),
    );
    out
}

/// What was left open or unseen, in words.
pub fn loose_ends(summary: &Summary) -> Vec<String> {
    let declared = summary.declared;
    let findings = summary.ledgers.iter().flat_map(|ledger| &ledger.findings);
    let waiting =
        findings.filter(|finding| matches!(finding.cause, Cause::AwaitingRecovery(_))).count() as u64;
    let counts = [
        (summary.total(Some(Status::Unanswered)), "call", "left unanswered"),
        (summary.total(Some(Status::Cancelled)), "call", "cancelled"),
        (summary.total(Some(Status::Task)), "task", "whose end was never seen"),
        (declared.killed_sessions, "session", "whose recorder was killed"),
        (waiting, "session", "with rows that await recovery, which `log` shows and these figures lack"),
        (declared.oversize_frames_unlogged, "oversize frame", "unlogged"),
        (declared.unparsed_client_frames, "client frame", "not understood"),
        (declared.unparsed_server_frames, "line", "from servers that held no message"),
        (declared.rows_unlogged, "row", "unlogged"),
    ];
    let words = |(count, noun, what)| format!("{} {what}", counted(count, noun));
    counts.into_iter().filter(|&(count, ..)| count > 0).map(words).collect()
}
