//! `export --format otlp`: OpenTelemetry spans in OTLP/JSON, by the semantic conventions for MCP and generative AI.
//!
//! Ids are hashes of the row's place in its session, so a second export sends the same spans again.

mod attribute;
mod model;

use attribute::{boolean, integer, text};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::exported::Exported;
use super::wording;
use crate::delivery::request::{ARGUMENTS, CHANGES, PAYLOADS, RESULT};
use crate::format::{Compared, Event, Key, Seam, Status};

const KIND_CLIENT: u8 = 3;
const KIND_INTERNAL: u8 = 1;
const STATUS_ERROR: u8 = 2;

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

pub fn span(exported: &Exported) -> Value {
    let Exported { action, payloads, signer, is_verified, is_vouched_for } = exported;
    let [directory, repository, branch] = exported.place();
    let (compared, files_changed, commits_made) = exported.changes();
    let hash = |text: String| hex::encode(Sha256::digest(text));
    let session = action.lead().session_id();
    let own_trace = hash(format!("trace {session}"));
    let span_id = hash(format!("span {session} {:?} {}", action.seq(), action.written));
    let [traceparent, prompt_name, model_error] =
        [Key::Traceparent, Key::Name, Key::Error].map(|key| action.field(key));
    let parent = traceparent.as_deref().and_then(parent);
    let model_call = (action.evt == Some(Event::ModelCall)).then(|| action.lead().fields());
    let model = action.model();
    let is_mcp = !matches!(action.seam, Some(Seam::Hook | Seam::Gateway));
    let name = &*wording::name(action);
    let tool = action.is_tool().then_some(name);
    let method = match tool {
        Some(_) if is_mcp => "tools/call",
        Some(_) => "execute_tool",
        None => model_call.map(model::operation).unwrap_or(name),
    };
    let error = match action.status {
        Some(Status::Error) if model_call.is_some() => {
            model_error.as_deref().or(action.reason()).or(Some("_OTHER"))
        }
        // A row does not say whether an error was the tool's or the protocol's, nor its code.
        Some(Status::Error) => Some(if tool.is_some() { "tool_error" } else { "_OTHER" }),
        Some(status @ (Status::Unanswered | Status::Cancelled)) => Some(status.word()),
        _ => None,
    };
    let transport =
        action.seam.filter(|_| is_mcp).map(|seam| if seam == Seam::Http { "tcp" } else { "pipe" });
    let attributes = [
        text("mcp.method.name", is_mcp.then_some(method)),
        text("gen_ai.operation.name", tool.map(|_| "execute_tool")),
        text("gen_ai.tool.name", tool),
        text("gen_ai.tool.call.id", action.field(Key::ToolUseId).as_deref()),
        text(ARGUMENTS, payloads.as_ref().and_then(|kept| kept.arguments.as_deref())),
        text(RESULT, payloads.as_ref().and_then(|kept| kept.result.as_deref())),
        text(CHANGES, payloads.as_ref().and_then(|kept| kept.changes.as_deref())),
        text(PAYLOADS, payloads.as_ref().map(|kept| kept.state)),
        text("gen_ai.prompt.name", prompt_name.as_deref()),
        text("jsonrpc.request.id", action.field(Key::RpcId).as_deref().filter(|_| is_mcp)),
        text("error.type", error),
        text("mcp.protocol.version", action.protocol_version().as_deref()),
        text("network.transport", transport),
        text("gen_ai.conversation.id", action.conversation.as_deref()),
        text("gen_ai.agent.id", action.callers(Key::AgentId).as_deref()),
        text("gen_ai.agent.name", action.callers(Key::AgentType).as_deref()),
        text("gen_ai.request.model", model.as_deref()),
        text("vcs.ref.head.name", branch),
        text("arcaeon.directory", directory),
        text("arcaeon.repository", repository),
        text("arcaeon.machine", action.machine.as_deref()),
        text("arcaeon.principal", action.principal.as_deref()),
        text("arcaeon.turn_id", action.callers(Key::TurnId).as_deref()),
        text("arcaeon.permission_mode", action.callers(Key::PermissionMode).as_deref()),
        text("arcaeon.ledger", Some(&action.lead().ledger.to_string_lossy())),
        text("arcaeon.reason", action.reason()),
        text("arcaeon.server", Some(&action.server())),
        text("arcaeon.seam", action.seam.map(Seam::word)),
        text("arcaeon.session", Some(&action.field(Key::Session).unwrap_or_default())),
        text("arcaeon.status", action.status.map(Status::word)),
        text("arcaeon.args_digest", action.args_digest().as_deref()),
        text("arcaeon.result_digest", action.result_digest().as_deref()),
        text("arcaeon.chain", action.chain().as_deref()),
        text("arcaeon.class", action.class.map(|class| class.word())),
        text("arcaeon.compared", compared.map(Compared::word)),
        integer("arcaeon.files_changed", files_changed),
        integer("arcaeon.commits_made", commits_made),
        integer("arcaeon.seq", action.seq()),
        boolean("arcaeon.verified", Some(*is_verified)),
        boolean("arcaeon.vouched", *is_vouched_for),
        text("arcaeon.signer", *signer),
    ];
    let target = tool.or(prompt_name.as_deref()).or(model_call.and(model.as_deref()));
    let attributes = attributes.into_iter().chain(model_call.into_iter().flat_map(model::attributes));
    let start = u64::try_from(action.began).unwrap_or(0);
    let nanos = |ms: u64| ms.saturating_mul(1_000_000).to_string();
    let mut span = json!({
        "traceId": parent.map_or(&own_trace[..32], |(trace, _)| trace),
        "spanId": span_id[..16],
        "name": target.map_or_else(|| method.into(), |target| format!("{method} {target}")),
        "kind": if action.seam == Some(Seam::Hook) { KIND_INTERNAL } else { KIND_CLIENT },
        "startTimeUnixNano": nanos(start),
        "endTimeUnixNano": nanos(start.saturating_add(action.ms.unwrap_or(0))),
        "attributes": attributes.flatten().collect::<Vec<_>>(),
        "status": error.map_or(json!({}), |_| json!({"code": STATUS_ERROR})),
    });
    if let Some((_, parent)) = parent {
        span["parentSpanId"] = parent.into();
    }
    span
}
