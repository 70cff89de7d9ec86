//! The fields of `tool_proposed` and `tool_result` rows, and those that a reply gives its `model_call` row.

use super::awaiting::Awaiting;
use super::history::History;
use super::reply::{Proposal, Reply};
use super::results::NewResult;
use crate::format::{Fields, Key, Reason, RowBuilder, Status};
use crate::json::{Scanner, Value, string};
use crate::protocol::output::{Fingerprint, Output, Payload};

pub fn add_text(fields: &mut Fields, key: Key, text: &Option<String>) {
    if let Some(text) = text {
        fields.text(key, text);
    }
}

pub fn add_flags(fields: &mut Fields, flags: impl IntoIterator<Item = (Key, bool)>) {
    for (key, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
        fields.flag(key, true);
    }
}

/// Bytes as the text of a JSON string.
fn quoted(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    string::quote(&string::visible(bytes), &mut text);
    text
}

/// Gives `take` the arguments of a call. Those that are no JSON become a string, and are never repaired. Also returns
/// whether the call is incomplete.
fn with_arguments<T>(call: &Proposal, scanner: &mut Scanner, mut take: impl FnMut(Value) -> T) -> (T, bool) {
    let text = match (call.arguments.trim_ascii(), &call.initial_arguments[..]) {
        _ if call.is_free_text || call.is_incomplete => &call.arguments[..],
        ([], []) => b"{}",
        ([], initial) => initial,
        _ => &call.arguments[..],
    };
    let as_json = (!call.is_free_text).then(|| scanner.scan(text).ok().map(&mut take)).flatten();
    let is_incomplete = call.is_incomplete || (as_json.is_none() && !call.is_free_text);
    (
        as_json.unwrap_or_else(|| take(scanner.scan(&quoted(text)).unwrap_or(Value::EMPTY_OBJECT))),
        is_incomplete,
    )
}

/// Also returns the fingerprint of the arguments.
pub fn proposal(call: &Proposal, scanner: &mut Scanner, out: &mut Output) -> (RowBuilder, Fingerprint) {
    let mut row = RowBuilder::new();
    add_text(&mut row.summary, Key::Tool, &call.name);
    add_text(&mut row.summary, Key::Namespace, &call.namespace);
    let (fingerprint, is_incomplete) = with_arguments(call, scanner, |value| {
        out.payload(Payload::Arguments { tool: None }, value, &mut row)
    });
    add_flags(
        &mut row.summary,
        [
            (Key::Hosted, call.is_hosted),
            (Key::NeedsApproval, call.needs_approval),
            (Key::Incomplete, is_incomplete),
        ],
    );
    add_text(&mut row.details, Key::ToolUseId, &call.id);
    add_text(&mut row.details, Key::ItemId, &call.item_id);
    (row, fingerprint)
}

/// The `tool_result` of a call that the provider ran after an approval. The row has the arguments unless they are known to be
/// those of the `proposal`.
pub fn approved_call(
    call: &Proposal,
    proposal: Option<&Awaiting>,
    scanner: &mut Scanner,
    out: &mut Output,
) -> RowBuilder {
    let mut row = RowBuilder::new();
    add_text(&mut row.summary, Key::Tool, &call.name);
    add_text(&mut row.summary, Key::Namespace, &call.namespace);
    with_arguments(call, scanner, |value| {
        if !call.is_incomplete && proposal.is_none_or(|proposal| proposal.arguments != out.fingerprint(value))
        {
            out.payload(Payload::Arguments { tool: None }, value, &mut row);
        }
    });
    if !call.is_incomplete {
        row.summary.text(Key::Status, if call.has_failed { Status::Error } else { Status::Ok }.word());
    }
    add_flags(&mut row.summary, [(Key::Hosted, true), (Key::Incomplete, call.is_incomplete)]);
    add_text(&mut row.details, Key::ToolUseId, &call.approved_as);
    add_text(&mut row.details, Key::ItemId, &call.item_id);
    if let Some(proposal) = proposal {
        row.details.number(Key::Proposal, proposal.number);
    }
    row
}

/// The `tool_result` of a function that the provider has run in place of the client.
pub fn providers_result(proposal: &Awaiting, has_failed: bool) -> RowBuilder {
    let mut row = RowBuilder::new();
    add_text(&mut row.summary, Key::Tool, &proposal.name);
    if has_failed {
        row.summary.text(Key::Status, Status::Error.word());
    }
    row.summary.flag(Key::Hosted, true);
    add_text(&mut row.details, Key::ToolUseId, &proposal.id);
    row.details.number(Key::Proposal, proposal.number);
    row
}

pub fn result(new: &NewResult, history: &History, out: &mut Output) -> RowBuilder {
    let result = &history.results[new.index];
    let mut row = RowBuilder::new();
    let proposed_name = new.proposal.as_ref().and_then(|proposal| proposal.name.clone());
    let name =
        proposed_name.or_else(|| result.name.clone()).or_else(|| history.call_of(new.index)?.name.clone());
    add_text(&mut row.summary, Key::Tool, &name);
    if let Some(content) = result.content {
        out.payload(Payload::Result, content, &mut row);
    }
    if let Some(is_error) = result.is_error {
        row.summary.text(Key::Status, if is_error { Status::Error } else { Status::Ok }.word());
    }
    if result.is_denial {
        row.summary
            .text(Key::Status, Status::Cancelled.word())
            .text(Key::Reason, &Reason::PermissionDenied.to_string());
    }
    if let Some(code) = result.exit_code {
        row.summary.number(Key::ExitCode, code);
    }
    add_text(&mut row.details, Key::ToolUseId, &result.id);
    if let Some(proposal) = &new.proposal {
        row.details.number(Key::Proposal, proposal.number);
        if proposal.id.is_none() || proposal.id != result.id {
            row.details.text(Key::Pairing, "inferred");
        }
    }
    row
}

pub fn add_reply(reply: &Reply, row: &mut RowBuilder) {
    add_text(&mut row.summary, Key::StopReason, &reply.stop_reason);
    add_text(&mut row.summary, Key::Error, &reply.error);
    let usage = reply.usage;
    for (key, count) in [
        (Key::InputTokens, usage.input),
        (Key::OutputTokens, usage.output),
        (Key::CacheReadTokens, usage.cache_read),
        (Key::CacheWriteTokens, usage.cache_write),
    ] {
        if let Some(count) = count {
            row.summary.number(key, count);
        }
    }
    add_text(
        &mut row.details,
        Key::ResponseModel,
        if reply.fallback_model.is_some() { &reply.fallback_model } else { &reply.model },
    );
    add_text(&mut row.details, Key::FallbackModel, &reply.fallback_model);
    add_text(&mut row.details, Key::ResponseId, &reply.id);
}
