//! What `verify --json` and `report --json` print.

use serde_json::{Value, json};

use crate::evidence::EvidenceReport;
use crate::format::{Seam, Status, time};
use crate::ledger::read::complete::Finding;
use crate::ledger::read::{ReadError, Verdict, VerifiedScope};
use crate::query::LedgerReport;
use crate::query::summary::{ServerSummary, Summary};
use crate::query::tally::{CountedCall, Tool};

pub fn ledger(ledger: &LedgerReport, complete: bool) -> Value {
    let unread = Verdict::default();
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
        "failure": evidence.failure(),
        "pinned_rows": evidence.pinned,
        "signed_rows": evidence.signed,
        "witnessed_rows": evidence.witnessed,
        "unvouched_rows": evidence.unvouched(),
        "messages": evidence.lines(),
    })
}

pub fn report(summary: &Summary) -> Value {
    let counts = |mut object: Value, count: &dyn Fn(Status) -> u64| {
        let statuses =
            [("errors", Status::Error), ("unanswered", Status::Unanswered), ("cancelled", Status::Cancelled)];
        let interim = [
            ("succeeded", Status::Ok),
            ("input_required", Status::InputRequired),
            ("open_tasks", Status::Task),
        ];
        statuses.into_iter().chain(interim).for_each(|(name, status)| object[name] = count(status).into());
        object
    };
    let tool = |tool: &Tool| {
        let (p50, p95) = (tool.percentile(50), tool.percentile(95));
        let named = json!({"server": tool.server, "seam": tool.seam, "tool": tool.name, "calls": tool.calls, "p50_ms": p50, "p95_ms": p95});
        counts(named, &|status| tool.count(status))
    };
    let server = |(key, coverage): (&(String, Option<Seam>), &ServerSummary)| {
        let (first, last) = (time::utc(coverage.first), time::utc(coverage.last));
        json!({"server": key.0, "seam": key.1, "sessions": coverage.sessions, "calls": summary.calls_of(key), "first": first, "last": last})
    };
    let call = |call: &CountedCall| {
        let (tool, file) =
            (&summary.calls.tools[call.tool], summary.ledgers[call.file].path.to_string_lossy());
        json!({"server": tool.server, "tool": tool.name, "ts": time::utc(call.time), "file": file, "line": call.line})
    };
    let report = json!({
        "ok": summary.judgement(),
        "complete": summary.completeness(),
        "calls": summary.total(None),
        "sessions": summary.session_count(),
        "seen_by_hook_and_proxy": summary.calls.seen_twice,
        "declared": summary.declared,
        "ledgers": summary.ledgers.iter().map(|found| ledger(found, false)).collect::<Vec<_>>(),
        "servers": summary.servers.iter().map(server).collect::<Vec<_>>(),
        "tools": summary.tools().into_iter().map(tool).collect::<Vec<_>>(),
        "latest_unanswered": summary.calls.unanswered.iter().map(call).collect::<Vec<_>>(),
        "tool_changes": summary.tool_changes,
    });
    counts(report, &|status| summary.total(Some(status)))
}
