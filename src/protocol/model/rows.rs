//! The fields of `tool_proposed` and `tool_result` rows, and those that a reply gives its `model_call` row.

use super::awaiting::Awaiting;
use super::history::History;
use super::reply::{Proposal, Reply, Usage};
use super::results::NewResult;
use crate::format::{Key, Reason, RowBuilder, Status};
use crate::json::{Scanner, Value, string};
use crate::protocol::output::{Fingerprint, Output, Payload};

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
    let taken = as_json.unwrap_or_else(|| take(scanner.scan(&quoted(text)).unwrap_or(Value::EMPTY_OBJECT)));
    (taken, is_incomplete)
}

/// Returns the row of a proposed call, and the fingerprint of its arguments.
pub fn proposal(call: &Proposal, scanner: &mut Scanner, out: &mut Output) -> (RowBuilder, Fingerprint) {
    let mut row = RowBuilder::new();
    row.summary.optional_text(Key::Tool, &call.name);
    row.summary.optional_text(Key::Namespace, &call.namespace);
    let (fingerprint, is_incomplete) = with_arguments(call, scanner, |value| {
        out.payload(Payload::Arguments { tool: None }, value, &mut row)
    });
    row.summary.flag_if(Key::Hosted, call.is_hosted).flag_if(Key::NeedsApproval, call.needs_approval);
    row.summary.flag_if(Key::Incomplete, is_incomplete);
    row.details.optional_text(Key::ToolUseId, &call.id);
    row.details.optional_text(Key::ItemId, &call.item_id);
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
    row.summary.optional_text(Key::Tool, &call.name);
    row.summary.optional_text(Key::Namespace, &call.namespace);
    with_arguments(call, scanner, |value| {
        if !call.is_incomplete && proposal.is_none_or(|proposal| proposal.arguments != out.fingerprint(value))
        {
            out.payload(Payload::Arguments { tool: None }, value, &mut row);
        }
    });
    if !call.is_incomplete {
        row.summary.text(Key::Status, if call.has_failed { Status::Error } else { Status::Ok }.word());
    }
    row.summary.flag(Key::Hosted, true).flag_if(Key::Incomplete, call.is_incomplete);
    row.details.optional_text(Key::ToolUseId, &call.approved_as);
    row.details.optional_text(Key::ItemId, &call.item_id);
    row.details.optional_number(Key::Proposal, proposal.map(|proposal| proposal.number));
    row
}

/// The `tool_result` of a function that the provider has run in place of the client.
pub fn providers_result(proposal: &Awaiting, has_failed: bool) -> RowBuilder {
    let mut row = RowBuilder::new();
    row.summary.optional_text(Key::Tool, &proposal.name);
    if has_failed {
        row.summary.text(Key::Status, Status::Error.word());
    }
    row.summary.flag(Key::Hosted, true);
    row.details.optional_text(Key::ToolUseId, &proposal.id);
    row.details.number(Key::Proposal, proposal.number);
    row
}

pub fn result(new: &NewResult, history: &History, out: &mut Output) -> RowBuilder {
    let result = &history.results[new.index];
    let mut row = RowBuilder::new();
    let proposed_name = new.proposal.as_ref().and_then(|proposal| proposal.name.clone());
    let name =
        proposed_name.or_else(|| result.name.clone()).or_else(|| history.call_of(new.index)?.name.clone());
    row.summary.optional_text(Key::Tool, &name);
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
    row.summary.optional_number(Key::ExitCode, result.exit_code);
    row.details.optional_text(Key::ToolUseId, &result.id);
    if let Some(proposal) = &new.proposal {
        row.details.number(Key::Proposal, proposal.number);
        if proposal.id.is_none() || proposal.id != result.id {
            row.details.text(Key::Pairing, "inferred");
        }
    }
    row
}

pub fn add_reply(reply: &Reply, row: &mut RowBuilder) {
    row.summary.optional_text(Key::StopReason, &reply.stop_reason);
    row.summary.optional_text(Key::Error, &reply.error);
    let Usage { input, output, cache_read, cache_write } = reply.usage;
    row.summary.optional_number(Key::InputTokens, input).optional_number(Key::OutputTokens, output);
    row.summary.optional_number(Key::CacheReadTokens, cache_read);
    row.summary.optional_number(Key::CacheWriteTokens, cache_write);
    let model = if reply.fallback_model.is_some() { &reply.fallback_model } else { &reply.model };
    row.details.optional_text(Key::ResponseModel, model);
    row.details.optional_text(Key::FallbackModel, &reply.fallback_model);
    row.details.optional_text(Key::ResponseId, &reply.id);
}
