//! `report` for a terminal.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::table::{plain, table};
use super::terminal::{BAD, BOLD, DIM, Paint, UNSURE, safe};
use super::{models, reconcile, time, verdict, wording};
use crate::audit::sessions::Cause;
use crate::audit::verdict::Tone;
use crate::english::counted;
use crate::format::{Seam, Status};
use crate::query::summary::Summary;
use crate::query::summary::calls::Tool;
use crate::query::summary::changes::ToolChange;
use crate::query::summary::config_changes::{ConfigChange, ConfigChanges};
use crate::query::summary::conversations::ConversationSummary;
use crate::query::summary::principals::Principal;
use crate::query::summary::sessions::ServerSummary;
use crate::query::who;

const SHOWN_CONVERSATIONS: usize = 20;

pub fn text(summary: &Summary) -> String {
    let mut out = verdict::text(&summary.audited, &summary.verdict, false);
    out.extend(narrowing(summary).map(|words| format!("\n{}\n", safe(&words))));
    let mut loose_ends: String = loose_ends(summary).iter().map(|end| format!("  {end}\n")).collect();
    if loose_ends.is_empty() && summary.verdict.missing.tone != Tone::Good {
        loose_ends = format!("  missing: {}\n", summary.verdict.missing.text);
    }
    let if_any = [
        ("Conversations".into(), conversations(summary)),
        (config_changes_title(summary), config_changes(summary)),
        ("Principals".into(), principals(summary)),
        ("Models".into(), models::by_model(&summary.models)),
        ("Tokens by conversation".into(), models::by_conversation(&summary.models)),
        ("Reconciliation".into(), reconciliation(summary)),
    ];
    let sections = [
        ("Servers".into(), servers(summary)),
        (format!("Tools ({})", counted(summary.total(None), "call")), tools(summary)),
        ("Left open or unlogged".into(), loose_ends),
        ("Changes to tool definitions".into(), tool_changes(summary)),
    ];
    for (title, body) in if_any.into_iter().filter(|(_, body)| !body.is_empty()).chain(sections) {
        let _ = write!(out, "\n{}\n{}", Paint(BOLD, title), if body.is_empty() { "  none\n" } else { &body });
    }
    out
}

/// Says that filters were given, if any was beyond a period.
pub fn narrowing(summary: &Summary) -> Option<String> {
    Some(format!(
        "Only what matches is counted and listed: {}. The verdict is on all rows.",
        wording::filter(&summary.filter)?
    ))
}

/// The names of some of the ledgers, in one cell.
pub fn ledger_names(summary: &Summary, files: &BTreeSet<usize>) -> String {
    let names: Vec<_> = files.iter().take(3).map(|&file| summary.audited.ledgers[file].title()).collect();
    let more = files.len() - names.len();
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

pub fn joined(names: &BTreeSet<String>) -> String {
    names.iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}

fn conversations(summary: &Summary) -> String {
    let row = |conversation: &ConversationSummary| {
        [
            plain(who::short(&conversation.id)),
            plain(wording::on_machine(
                conversation.harness.clone(),
                summary.machines_of(&conversation.files).first().map(String::as_str),
            )),
            plain(time::local(conversation.first)),
            plain(conversation.prompts),
            plain(conversation.calls),
            plain(conversation.subagents.len()),
            plain(joined(&conversation.models)),
            plain(joined(&conversation.principals)),
        ]
    };
    let rows: Vec<_> = summary.conversations.iter().take(SHOWN_CONVERSATIONS).map(row).collect();
    let has_principals = summary.conversations.iter().any(|conversation| !conversation.principals.is_empty());
    let principal = if has_principals { "principal" } else { "" };
    let mut out =
        table(["id", "harness", "began", ">prompts", ">calls", ">subagents", "model", principal], &rows);
    let earlier = summary.conversation_count - rows.len() as u64;
    if earlier > 0 {
        out += &format!("  and {earlier} earlier; --json and --html list more\n");
    }
    out
}

fn reconciliation(summary: &Summary) -> String {
    match &summary.reconciliation {
        Some(found) if found.finding_count() > 0 => {
            reconcile::counts(found) + "  `reconcile` lists the findings\n"
        }
        Some(found) => reconcile::counts(found),
        None => String::new(),
    }
}

fn principals(summary: &Summary) -> String {
    let row = |principal: &Principal| {
        [plain(&principal.name), plain(principal.calls), plain(ledger_names(summary, &principal.files))]
    };
    let rows: Vec<_> = summary.principals().into_iter().map(row).collect();
    table(["principal", ">calls", "ledger"], &rows)
}

fn servers(summary: &Summary) -> String {
    let row = |(key, found): (&(String, Option<Seam>), &ServerSummary)| {
        let (server, seam) = key;
        [
            plain(server),
            plain(seam.map_or("", Seam::word)),
            plain(found.sessions),
            plain(found.calls),
            plain(time::local(found.first)),
            plain(time::local(found.last)),
        ]
    };
    let rows: Vec<_> = summary.servers.iter().map(row).collect();
    table(["server", "seam", ">sessions", ">calls", "first", "last"], &rows)
}

fn tools(summary: &Summary) -> String {
    let trouble = |count: u64| (if count > 0 { BAD } else { DIM }, count.to_string());
    let took = |ms: Option<u64>| plain(ms.map_or("-".into(), time::duration));
    let row = |tool: &Tool| {
        [
            plain(&tool.server),
            plain(wording::short_seam(tool.seam)),
            plain(&tool.name),
            plain(tool.calls),
            trouble(tool.count(Status::Error)),
            trouble(tool.count(Status::Unanswered)),
            took(tool.percentile(50)),
            took(tool.percentile(95)),
        ]
    };
    let rows: Vec<_> = summary.tools().into_iter().map(row).collect();
    let mut out =
        table(["server", "seam", "tool", ">calls", ">failed", ">unanswered", ">p50", ">p95"], &rows);
    if let Some(remark) = unknown_outcomes(summary) {
        out += &format!("  {remark}\n");
    }
    if summary.calls.seen_twice > 0 {
        let calls = counted(summary.calls.seen_twice, "call");
        out += &format!("  {calls} seen by both a hook and a proxy, counted once");
        out += &match summary.calls.joined_by_inference {
            0 => "\n".into(),
            inferred => format!(" ({inferred} by inference)\n"),
        };
    }
    out
}

/// Says that the counts of failures may be too low, if they may.
pub fn unknown_outcomes(summary: &Summary) -> Option<String> {
    let count = summary.total(Some(Status::Unknown));
    (count > 0)
        .then(|| format!("{} may have failed or succeeded: the harness did not say", counted(count, "call")))
}

fn tool_changes(summary: &Summary) -> String {
    let row = |change: &ToolChange| {
        [
            plain(time::local(change.time)),
            plain(&change.server),
            (UNSURE, wording::change(change.change).into()),
            plain(&change.tool),
            plain(change.file.to_string_lossy()),
        ]
    };
    let rows: Vec<_> = summary.tool_changes.iter().map(row).collect();
    table(["when", "server", "change", "tool", "ledger"], &rows)
}

pub fn config_changes_title(summary: &Summary) -> String {
    let ConfigChanges { count, latest } = &summary.config_changes;
    let title = "Changes to a harness's settings";
    if *count > latest.len() as u64 {
        format!("{title} (the latest {} of {count})", latest.len())
    } else {
        title.into()
    }
}

fn config_changes(summary: &Summary) -> String {
    let row = |change: &ConfigChange| {
        [
            plain(time::local(change.time)),
            plain(&change.harness),
            plain(&change.conversation),
            plain(&change.source),
            plain(change.file_path.as_deref().unwrap_or_default()),
        ]
    };
    let rows: Vec<_> = summary.config_changes.latest.iter().map(row).collect();
    table(["when", "harness", "conversation", "source", "file"], &rows)
}

/// What was left open or unseen, in words.
pub fn loose_ends(summary: &Summary) -> Vec<String> {
    let declared = summary.declared;
    let sessions_with = |is_cause: fn(&Cause) -> bool| {
        let findings = summary.audited.ledgers.iter().flat_map(|ledger| &ledger.findings);
        findings
            .filter(|finding| is_cause(&finding.cause))
            .map(|finding| &finding.session)
            .collect::<BTreeSet<_>>()
            .len() as u64
    };
    let waiting = sessions_with(|cause| matches!(cause, Cause::AwaitingRecovery(_)));
    let unended = sessions_with(|cause| matches!(cause, Cause::NoEnd | Cause::Abandoned));
    let holed = sessions_with(|cause| {
        matches!(cause, Cause::Gap { .. } | Cause::NoBegin | Cause::Counts { .. } | Cause::Replaced)
    });
    let counts = [
        (summary.total(Some(Status::Open)), "call", "still open"),
        (summary.total(Some(Status::Unanswered)), "call", "left unanswered"),
        (summary.total(Some(Status::Cancelled)), "call", "cancelled"),
        (summary.total(Some(Status::Task)), "task", "whose end was never seen"),
        (declared.killed_sessions, "session", "whose recorder was killed"),
        (unended, "session", "whose end was never recorded"),
        (holed, "session", "with rows missing"),
        (waiting, "session", "with rows that await recovery, which `log` shows and these figures lack"),
        (declared.oversize_frames_unlogged, "oversize frame", "unlogged"),
        (declared.unparsed_client_frames, "client frame", "not understood"),
        (declared.unparsed_server_frames, "line", "from servers that held no message"),
        (declared.rows_unlogged, "row", "unlogged"),
        (declared.forgotten, "request", "given up at a limit"),
        (declared.payloads_unstored, "sealed payload", "not stored"),
    ];
    let words = |(count, noun, what)| format!("{} {what}", counted(count, noun));
    counts.into_iter().filter(|&(count, ..)| count > 0).map(words).collect()
}
