//! `export --format otlp`: OpenTelemetry spans in OTLP/JSON, by the semantic conventions for MCP and generative AI.
//!
//! Ids are hashes of the row's place in its session, so a second export sends the same spans again.

mod attribute;
mod model;
mod request;

use attribute::{integer, text};
pub use request::{Batch, Resource};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::exported::Exported;
use super::wording;
use crate::format::{Seam, Status};
use crate::query::RowTrust;

const ARGUMENTS: &str = "gen_ai.tool.call.arguments";
const RESULT: &str = "gen_ai.tool.call.result";
const PAYLOADS: &str = "arcaeon.payloads";
const KIND_CLIENT: u8 = 3;
const KIND_INTERNAL: u8 = 1;
const STATUS_ERROR: u8 = 2;

/// Takes a span's arguments and result out, and notes that in the span. Returns whether it had any.
#[cfg(feature = "network")]
pub fn remove_payloads(span: &mut Value) -> bool {
    let Some(attributes) = span["attributes"].as_array_mut() else { return false };
    let has_key = |attribute: &Value, keys: &[&str]| keys.iter().any(|&key| attribute["key"] == key);
    let has_payloads = attributes.iter().any(|attribute| has_key(attribute, &[ARGUMENTS, RESULT]));
    if has_payloads {
        attributes.retain(|attribute| !has_key(attribute, &[ARGUMENTS, RESULT, PAYLOADS]));
        attributes.extend(text(PAYLOADS, Some("too_large_to_send")));
    }
    has_payloads
}

/// The trace and the parent span that a valid `traceparent` names.
fn parent(traceparent: &str) -> Option<(&str, &str)> {
    let is_id = |id: &str, len| {
        id.len() == len
            && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            && id.contains(|digit| digit != '0')
    };
    let mut parts = traceparent.split('-').skip(1);
    parts.next().zip(parts.next()).filter(|&(trace, span)| is_id(trace, 32) && is_id(span, 16))
}

pub fn span(Exported { entry, payloads }: &Exported) -> Value {
    let ids = &entry.ids;
    let who = &entry.who;
    let hash = |text: String| hex::encode(Sha256::digest(text));
    let own_trace = hash(format!("trace {}", entry.session_key));
    let span_id = hash(format!("span {} {:?} {}", entry.session_key, ids.seq, entry.written));
    let parent = ids.traceparent.as_deref().and_then(parent);
    let model_side = entry.model_side.as_deref();
    let is_mcp = !matches!(entry.seam, Some(Seam::Hook | Seam::Gateway));
    let name = wording::name(entry);
    let tool = entry.is_tool().then_some(name);
    let method = match tool {
        Some(_) if is_mcp => "tools/call",
        Some(_) => "execute_tool",
        None => model_side.map(model::operation).unwrap_or(name),
    };
    let error = match entry.status {
        Some(Status::Error) if model_side.is_some() => {
            model_side.and_then(|side| side.error.as_deref()).or(entry.reason()).or(Some("_OTHER"))
        }
        // A row does not say whether an error was the tool's or the protocol's, nor its code.
        Some(Status::Error) => Some(if tool.is_some() { "tool_error" } else { "_OTHER" }),
        Some(status @ (Status::Unanswered | Status::Cancelled)) => Some(status.word()),
        _ => None,
    };
    let transport = entry.seam.filter(|_| is_mcp).map(|seam| if seam == Seam::Http { "tcp" } else { "pipe" });
    let attributes = [
        text("mcp.method.name", is_mcp.then_some(method)),
        text("gen_ai.operation.name", tool.map(|_| "execute_tool")),
        text("gen_ai.tool.name", tool),
        text("gen_ai.tool.call.id", ids.tool_use_id.as_deref()),
        text(ARGUMENTS, payloads.as_ref().and_then(|kept| kept.arguments.as_deref())),
        text(RESULT, payloads.as_ref().and_then(|kept| kept.result.as_deref())),
        text(PAYLOADS, payloads.as_ref().map(|kept| kept.state)),
        text("gen_ai.prompt.name", ids.prompt_name.as_deref()),
        text("jsonrpc.request.id", ids.rpc_id.as_deref().filter(|_| is_mcp)),
        text("error.type", error),
        text("mcp.protocol.version", ids.protocol_version.as_deref()),
        text("network.transport", transport),
        text("gen_ai.conversation.id", who.conversation.as_deref()),
        text("gen_ai.agent.id", who.agent_id.as_deref()),
        text("gen_ai.agent.name", who.agent_type.as_deref()),
        text("gen_ai.request.model", who.model.as_deref()),
        text("arcaeon.principal", who.principal.as_deref()),
        text("arcaeon.turn_id", who.turn_id.as_deref()),
        text("arcaeon.permission_mode", who.permission_mode.as_deref()),
        text("arcaeon.ledger", Some(&entry.ledger.to_string_lossy())),
        text("arcaeon.reason", entry.reason()),
        text("arcaeon.server", Some(&entry.server)),
        text("arcaeon.seam", entry.seam.map(Seam::word)),
        text("arcaeon.session", Some(&entry.session)),
        text("arcaeon.status", entry.status.map(Status::word)),
        text("arcaeon.args_digest", ids.args_digest.as_deref()),
        text("arcaeon.result_digest", ids.result_digest.as_deref()),
        text("arcaeon.chain", ids.chain.as_deref()),
        text("arcaeon.class", entry.class.map(|class| class.word())),
        integer("arcaeon.seq", ids.seq),
        Some(json!({"key": "arcaeon.verified", "value": {"boolValue": entry.trust == RowTrust::Sound}})),
    ];
    let target = tool.or(ids.prompt_name.as_deref()).or(model_side.and(who.model.as_deref()));
    let attributes = attributes.into_iter().chain(model_side.into_iter().flat_map(model::attributes));
    let start = u64::try_from(entry.time).unwrap_or(0);
    let nanos = |ms: u64| ms.saturating_mul(1_000_000).to_string();
    let mut span = json!({
        "traceId": parent.map_or(&own_trace[..32], |(trace, _)| trace),
        "spanId": span_id[..16],
        "name": target.map_or_else(|| method.into(), |target| format!("{method} {target}")),
        "kind": if entry.seam == Some(Seam::Hook) { KIND_INTERNAL } else { KIND_CLIENT },
        "startTimeUnixNano": nanos(start),
        "endTimeUnixNano": nanos(start.saturating_add(entry.ms.unwrap_or(0))),
        "attributes": attributes.flatten().collect::<Vec<_>>(),
        "status": error.map_or(json!({}), |_| json!({"code": STATUS_ERROR})),
    });
    if let Some((_, parent)) = parent {
        span["parentSpanId"] = parent.into();
    }
    span
}
