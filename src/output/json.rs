//! What `verify --json` and `report --json` print.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::wording;
use super::{fleet, models, reconcile};
use crate::audit::losses::Loss;
use crate::audit::pack::{PackReport, Proven};
use crate::audit::sessions::Finding;
use crate::audit::verdict::{self, Verdict};
use crate::audit::{Audited, LedgerReport, Stray};
use crate::evidence::{EvidenceFailure, EvidenceReport, VouchedBy, Voucher};
use crate::format::{Seam, Status, time};
use crate::ledger::read::log::{LogReport, ReadFile, SegmentFault};
use crate::ledger::read::{ChainVerdict, Judgement, ReadError, VerifiedScope};
use crate::query::summary::Summary;
use crate::query::summary::calls::{CountedCall, Tool};
use crate::query::summary::changes::ToolChange;
use crate::query::summary::config_changes::ConfigChange;
use crate::query::summary::conversations::ConversationSummary;
use crate::query::summary::principals::Principal;
use crate::query::summary::sessions::ServerSummary;
use crate::query::who;

/// The field that counts the calls of each status, for each tool and in all.
const COUNTS: [(&str, Status); Status::COUNT] = [
    ("errors", Status::Error),
    ("unanswered", Status::Unanswered),
    ("cancelled", Status::Cancelled),
    ("succeeded", Status::Ok),
    ("input_required", Status::InputRequired),
    ("open_tasks", Status::Task),
    ("open_calls", Status::Open),
    ("outcome_unknown", Status::Unknown),
];

/// One object for each ledger, and one for each that the evidence names and that is not there. A fleet adds one
/// for each machine.
pub fn ledgers(audited: &Audited, complete: bool) -> Vec<Value> {
    let read = audited.each().map(|(found, verdict)| ledger(found, &verdict, complete));
    let lost = audited.strays.iter().filter_map(lost_ledger);
    read.chain(lost).chain(audited.machines.iter().map(fleet::report_json)).collect()
}

fn lost_ledger(stray: &Stray) -> Option<Value> {
    let Stray::Lost(unmatched) = stray else { return None };
    let mut object = chain_fields(&ChainVerdict::default(), VerifiedScope::Unreadable);
    object.extend(members(json!({
        "file": "",
        "ok": false,
        "chain_ok": null,
        "error": unmatched.owner.to_string(),
        "sessions": 0,
        "running": 0,
        "complete": false,
        "findings": [],
        "losses": [],
        "disagreements": null,
        "signer": null,
        "evidence": null,
    })));
    Some(object.into())
}

fn members(object: Value) -> Map<String, Value> {
    if let Value::Object(members) = object { members } else { Map::new() }
}

fn chain_fields(chain: &ChainVerdict, scope: VerifiedScope) -> Map<String, Value> {
    members(json!({
        "rows": chain.rows,
        "chained": chain.chained,
        "prechain": chain.prechain,
        "first_break": chain.first_breaks.first().map(ToString::to_string),
        "breaks": chain.breaks,
        "verified_scope": scope,
        "head": chain.head,
        "torn_lines": chain.torn,
    }))
}

fn ledger(ledger: &LedgerReport, own: &Verdict, complete: bool) -> Value {
    let mut object = match &ledger.read {
        Ok(chain) => chain_fields(chain, chain.scope()),
        Err(_) => chain_fields(&ChainVerdict::default(), VerifiedScope::Unreadable),
    };
    object.extend(members(json!({
        "file": ledger.path.to_string_lossy(),
        "machine": ledger.machine,
        "ok": own.judgement(complete),
        "chain_ok": ledger.chain(),
        "error": ledger.read.as_ref().err().filter(|_| !ledger.awaits_first_row).map(ReadError::to_string),
        "sessions": ledger.sessions.sessions,
        "running": ledger.sessions.running,
        "complete": own.missing.tone.judgement(),
        "findings": ledger.findings.iter().map(finding).collect::<Vec<_>>(),
        "losses": Value::from_iter(ledger.losses.iter().map(loss)),
        "disagreements": ledger.disagreements.as_ref().ok(),
        "signer": ledger.signer(),
        "evidence": ledger.evidence.as_ref().map(evidence),
        "first": ledger.dates.period.map(|(first, _)| time::utc(first)),
        "last": ledger.dates.period.map(|(_, last)| time::utc(last)),
        "copy_of": ledger.copy_of.as_ref().map(|original| original.to_string_lossy()),
        "verdict": verdict(own),
    })));
    if let Some((sha256, bytes)) = ledger.hash() {
        object.extend(members(json!({"sha256": sha256, "bytes": bytes})));
    }
    if ledger.log.is_segmented() {
        object.insert("segments".into(), segments(&ledger.log));
    }
    if let Some(report) = &ledger.pack {
        object.insert("pack".into(), pack(report, &ledger.log));
    }
    object.into()
}

pub fn pack(pack: &PackReport, log: &LogReport) -> Value {
    let proven = |proven: &Proven| json!({"since": proven.period.since().map(time::utc), "until": time::utc(proven.period.last), "by": proven.by});
    json!({
        "since": pack.claimed.since().map(time::utc),
        "until": pack.claimed.until().map(time::utc),
        "lines": pack.lines,
        "covered_lines": pack.covered_lines,
        "proven": pack.proven.as_ref().map(proven),
        "faults": Value::from_iter(log.faults.iter().map(SegmentFault::to_string)),
    })
}

fn segments(log: &LogReport) -> Value {
    let file = |file: &ReadFile| {
        let (sha256, bytes) = file.hash.clone().unzip();
        json!({"segment": file.segment, "file": file.path.to_string_lossy(), "sha256": sha256, "bytes": bytes})
    };
    let fault = |fault: &SegmentFault| json!({"cause": fault.code(), "period": fault.period(), "message": fault.to_string()});
    json!({
        "checked": Value::from_iter(log.files.iter().map(file)),
        "alone": log.is_alone,
        "expired": log.expired.as_ref().map(|expired| json!({"segments": expired.numbers.0.end(), "period": expired.period})),
        "faults": Value::from_iter(log.faults.iter().map(fault)),
    })
}

fn verdict(verdict: &Verdict) -> Value {
    let finding =
        |found: &verdict::Finding| json!({"tone": found.tone, "file": found.ledger, "text": found.text});
    json!({
        "tone": verdict.tone,
        "headline": verdict.headline,
        "chain": verdict.chain,
        "missing": verdict.missing,
        "vouched": verdict.vouched,
        "unchecked": verdict.unchecked,
        "not_covered": verdict.not_covered,
        "rows": verdict.rows,
        "vouched_rows": verdict.vouched_rows,
        "findings": Value::from_iter(verdict.findings.iter().map(finding)),
    })
}

fn finding(finding: &Finding) -> Value {
    json!({
        "session": finding.session,
        "server": finding.server,
        "line": finding.line.map(|line| line.number),
        "segment": finding.line.and_then(|line| line.segment),
        "cause": finding.cause.code(),
        "certain": finding.cause.is_certain(),
        "message": finding.cause.to_string(),
    })
}

pub fn loss(loss: &Loss) -> Value {
    let extent = loss.extent();
    json!({"cause": loss.code(), "rows": extent.count, "period": extent.period, "message": loss.to_string()})
}

fn evidence(evidence: &EvidenceReport) -> Value {
    let problems = evidence
        .remarks()
        .filter(|(judgement, _)| *judgement != Judgement::Good)
        .map(|(_, text)| text.into());
    json!({
        "ok": evidence.judgement(),
        "failure": evidence.failure().map(EvidenceFailure::words),
        "pinned_rows": evidence.pinned(),
        "signed_rows": evidence.signed(),
        "witnessed_rows": evidence.witnessed(),
        "unvouched_rows": evidence.unvouched(),
        "messages": Vec::<String>::from_iter(problems.chain(evidence.notes())),
        "vouchers": Value::from_iter(evidence.vouchers.iter().map(voucher)),
    })
}

fn voucher(voucher: &Voucher) -> Value {
    let mut object = match &voucher.by {
        VouchedBy::Pins { namespace, .. } => json!({"kind": "pins", "namespace": namespace}),
        VouchedBy::Checkpoint { key, root, cosigners } => {
            let witnesses = Value::from_iter(cosigners.iter().map(|(_, key)| key.fingerprint()));
            json!({"kind": "checkpoint", "key": key.fingerprint(), "root": root, "witnesses": witnesses})
        }
    };
    object["rows"] = voucher.rows.into();
    object["last_row_ts"] = voucher.last_row_time.map(time::utc).into();
    object["as_of"] = voucher.as_of.map(time::utc).into();
    object
}

pub fn report(summary: &Summary) -> Value {
    let mut report = json!({
        "ok": summary.verdict.judgement(false),
        "complete": summary.verdict.missing.tone.judgement(),
        "verdict": verdict(&summary.verdict),
        "since": summary.asked.since().map(time::utc),
        "until": summary.asked.until().map(time::utc),
        "filters": wording::filter(&summary.filter),
        "calls": summary.total(None),
        "sessions": summary.session_count(),
        "seen_by_hook_and_proxy": summary.calls.seen_twice,
        "joined_by_inference": summary.calls.joined_by_inference,
        "conversation_count": summary.conversation_count,
        "conversations": Value::from_iter(summary.conversations.iter().map(|found| conversation(summary, found))),
        "principals": Value::from_iter(summary.principals().into_iter().map(|found| principal(summary, found))),
        "latest_open": Value::from_iter(summary.calls.open.iter().map(|found| call(summary, found))),
        "declared": summary.declared,
        "machines": Value::from_iter(summary.audited.machines.iter().map(fleet::report_json)),
        "ledgers": Value::from_iter(summary.audited.each().map(|(found, own)| ledger(found, &own, false))),
        "servers": Value::from_iter(summary.servers.iter().map(|(key, found)| server(key, found))),
        "tools": Value::from_iter(summary.tools().into_iter().map(tool)),
        "latest_unanswered": Value::from_iter(summary.calls.unanswered.iter().map(|found| call(summary, found))),
        "tool_changes": Value::from_iter(summary.tool_changes.iter().map(tool_change)),
        "config_change_count": summary.config_changes.count,
        "config_changes": Value::from_iter(summary.config_changes.latest.iter().map(config_change)),
        "reconciliation": summary.reconciliation.as_ref().map(reconcile::json),
    });
    models::add_json(&summary.models, &mut report);
    for (name, status) in COUNTS {
        report[name] = summary.total(Some(status)).into();
    }
    report
}

fn files(summary: &Summary, files: &BTreeSet<usize>) -> Value {
    files.iter().map(|&file| summary.audited.ledgers[file].path.to_string_lossy()).collect()
}

fn conversation(summary: &Summary, conversation: &ConversationSummary) -> Value {
    json!({
        "conversation": who::short(&conversation.id),
        "harness_session_digest": conversation.id,
        "harness": conversation.harness,
        "first": time::utc(conversation.first),
        "last": time::utc(conversation.last),
        "prompts": conversation.prompts,
        "calls": conversation.calls,
        "failures": conversation.failures,
        "directory": conversation.place.as_ref().map(|place| &place.directory),
        "branch": conversation.place.as_ref().and_then(|place| place.branch.as_ref()),
        "subagents": conversation.subagents.len(),
        "models": conversation.models,
        "principals": conversation.principals,
        "machines": summary.machines_of(&conversation.files),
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
    let ledger = &summary.audited.ledgers[call.file].path;
    json!({
        "server": tool.server,
        "tool": tool.name,
        "ts": time::utc(call.time),
        "file": call.line.map_or_else(|| ledger.clone(), |line| line.file(ledger)).to_string_lossy(),
        "line": call.line.map(|line| line.number),
        "principal": summary.principal_of(call),
        "machine": summary.audited.ledgers[call.file].machine,
    })
}

fn config_change(change: &ConfigChange) -> Value {
    json!({
        "harness": change.harness,
        "conversation": change.conversation,
        "source": change.source,
        "file_path": change.file_path,
        "ts": time::utc(change.time),
    })
}

fn tool_change(change: &ToolChange) -> Value {
    json!({
        "file": change.file.to_string_lossy(),
        "server": change.server,
        "tool": change.tool,
        "change": wording::change(change.change),
        "ts": time::utc(change.time),
        "digest_before": change.digest_before,
        "digest_after": change.digest_after,
    })
}
