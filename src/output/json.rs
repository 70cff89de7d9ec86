//! What `verify --json` and `report --json` print.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::wording;
use crate::evidence::{EvidenceFailure, EvidenceReport};
use crate::format::{Seam, Status, time};
use crate::ledger::read::complete::Finding;
use crate::ledger::read::{ChainVerdict, ReadError, VerifiedScope};
use crate::query::changes::ToolChange;
use crate::query::conversations::Conversation;
use crate::query::principals::Principal;
use crate::query::sessions::ServerSummary;
use crate::query::summary::Summary;
use crate::query::tally::{CountedCall, Tool};
use crate::query::{LedgerReport, who};

/// The field that counts the calls of each status, for each tool and in all.
const COUNTS: [(&str, Status); Status::COUNT] = [
    ("errors", Status::Error),
    ("unanswered", Status::Unanswered),
    ("cancelled", Status::Cancelled),
    ("succeeded", Status::Ok),
    ("input_required", Status::InputRequired),
    ("open_tasks", Status::Task),
    ("open_calls", Status::Open),
];

pub fn ledger(ledger: &LedgerReport, complete: bool) -> Value {
    let unread = ChainVerdict::default();
    let verdict = ledger.verdict.as_ref().unwrap_or(&unread);
    json!({
        "file": ledger.path.to_string_lossy(),
        "ok": ledger.judgement(complete),
        "chain_ok": ledger.chain(),
        "rows": verdict.rows,
        "chained": verdict.chained,
        "prechain": verdict.prechain,
        "first_break": verdict.first_breaks.first().map(ToString::to_string),
        "breaks": verdict.breaks,
        "verified_scope": if ledger.verdict.is_ok() { verdict.scope() } else { VerifiedScope::Unreadable },
        "error": ledger.verdict.as_ref().err().map(ReadError::to_string),
        "head": verdict.head,
        "torn_lines": verdict.torn,
        "sessions": ledger.tally.sessions,
        "running": ledger.tally.running,
        "complete": ledger.completeness(),
        "findings": ledger.findings.iter().map(finding).collect::<Vec<_>>(),
        "evidence": ledger.evidence.as_ref().map(evidence),
    })
}

fn finding(finding: &Finding) -> Value {
    json!({
        "session": finding.session,
        "server": finding.server,
        "line": finding.line,
        "cause": finding.cause.code(),
        "certain": finding.cause.is_certain(),
        "message": finding.cause.to_string(),
    })
}

fn evidence(evidence: &EvidenceReport) -> Value {
    json!({
        "ok": evidence.judgement(),
        "failure": evidence.failure().map(EvidenceFailure::words),
        "pinned_rows": evidence.pinned,
        "signed_rows": evidence.signed,
        "witnessed_rows": evidence.witnessed,
        "unvouched_rows": evidence.unvouched(),
        "messages": evidence.lines(),
    })
}

pub fn report(summary: &Summary) -> Value {
    let mut report = json!({
        "ok": summary.judgement(),
        "complete": summary.completeness(),
        "calls": summary.total(None),
        "sessions": summary.session_count(),
        "seen_by_hook_and_proxy": summary.calls.seen_twice,
        "joined_by_inference": summary.calls.joined_by_inference,
        "conversation_count": summary.conversation_count,
        "conversations": Value::from_iter(summary.conversations.iter().map(|found| conversation(summary, found))),
        "principals": Value::from_iter(summary.principals().into_iter().map(|found| principal(summary, found))),
        "latest_open": Value::from_iter(summary.calls.open.iter().map(|found| call(summary, found))),
        "declared": summary.declared,
        "ledgers": Value::from_iter(summary.ledgers.iter().map(|found| ledger(found, false))),
        "servers": Value::from_iter(summary.servers.iter().map(|(key, found)| server(key, found))),
        "tools": Value::from_iter(summary.tools().into_iter().map(tool)),
        "latest_unanswered": Value::from_iter(summary.calls.unanswered.iter().map(|found| call(summary, found))),
        "tool_changes": Value::from_iter(summary.tool_changes.iter().map(tool_change)),
    });
    for (name, status) in COUNTS {
        report[name] = summary.total(Some(status)).into();
    }
    report
}

fn files(summary: &Summary, files: &BTreeSet<usize>) -> Value {
    files.iter().map(|&file| summary.ledgers[file].path.to_string_lossy()).collect()
}

fn conversation(summary: &Summary, conversation: &Conversation) -> Value {
    json!({
        "conversation": who::short(&conversation.id),
        "harness_session_digest": conversation.id,
        "harness": conversation.harness,
        "first": time::utc(conversation.first),
        "last": time::utc(conversation.last),
        "prompts": conversation.prompts,
        "calls": conversation.calls,
        "subagents": conversation.subagents.len(),
        "models": conversation.models,
        "principals": conversation.principals,
        "files": files(summary, &conversation.files),
    })
}

fn principal(summary: &Summary, principal: &Principal) -> Value {
    json!({"principal": principal.name, "calls": principal.calls, "files": files(summary, &principal.files)})
}

fn server(key: &(String, Option<Seam>), server: &ServerSummary) -> Value {
    json!({
        "server": key.0,
        "seam": key.1,
        "sessions": server.sessions,
        "calls": server.calls,
        "first": time::utc(server.first),
        "last": time::utc(server.last),
    })
}

fn tool(tool: &Tool) -> Value {
    let mut object = json!({
        "server": tool.server,
        "seam": tool.seam,
        "tool": tool.name,
        "calls": tool.calls,
        "p50_ms": tool.percentile(50),
        "p95_ms": tool.percentile(95),
    });
    for (name, status) in COUNTS {
        object[name] = tool.count(status).into();
    }
    object
}

fn call(summary: &Summary, call: &CountedCall) -> Value {
    let tool = &summary.calls.tools[call.tool];
    json!({
        "server": tool.server,
        "tool": tool.name,
        "ts": time::utc(call.time),
        "file": summary.ledgers[call.file].path.to_string_lossy(),
        "line": call.line,
        "principal": summary.principal_of(call),
    })
}

fn tool_change(change: &ToolChange) -> Value {
    json!({
        "server": change.server,
        "tool": change.tool,
        "change": wording::change(change.change),
        "ts": time::utc(change.time),
        "digest_before": change.digest_before,
        "digest_after": change.digest_after,
    })
}
