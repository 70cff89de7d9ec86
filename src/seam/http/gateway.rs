//! The proxy in front of a model API. Of the headers, only a subagent's kind and id are recorded, and the digest of a session's id.

use bytes::Bytes;
use hyper::http::{request, response};
use hyper::{HeaderMap, Method, StatusCode, header};

use super::dialect::Dialect;
use super::headers::value;
use super::response::FailClosed;
use super::upstream::{PathScope, Upstream};
use crate::format::Seam;
use crate::protocol::http::Coding;
use crate::protocol::model::{ModelGateway, ModelRequest, ModelResponseHead, Purpose, Subagent};

/// Where Claude Code and Codex give the id that their hooks give too.
const SESSION_HEADERS: [&str; 2] = ["x-claude-code-session-id", "session-id"];
/// A longer kind or id of a subagent is left out, so that no payload gets into a row that way.
const LONGEST_NAME: usize = 64;

pub struct Gateway;

impl Dialect for Gateway {
    type Request = ModelRequest;
    type Head = ModelResponseHead;
    type Protocol = ModelGateway;

    const SEAM: Seam = Seam::Gateway;
    const SCOPE: PathScope = PathScope::PathsBelow;
    const RESPONSES_HOLD_CALLS: bool = true;

    fn protocol(max_frame: usize) -> ModelGateway {
        ModelGateway::new(max_frame)
    }

    fn describe_request(head: &request::Parts, body: Option<Bytes>, upstream: &Upstream) -> ModelRequest {
        let session_id = SESSION_HEADERS.iter().find_map(|name| head.headers.get(*name)?.to_str().ok());
        ModelRequest {
            purpose: purpose(head),
            upstream: upstream.label(),
            session_id: session_id.map(String::from),
            subagent: codex_subagent(&head.headers),
            coding: Coding::of(value(&head.headers, "content-encoding")),
            body,
        }
    }

    fn describe_response(head: &response::Parts) -> ModelResponseHead {
        let coding = Coding::of(value(&head.headers, "content-encoding"));
        let mut described = ModelResponseHead::new(head.status.as_u16(), coding);
        if let Some(FailClosed { withholding, .. }) = head.extensions.get() {
            described.withholding = withholding.clone();
        }
        described
    }

    /// Codex tries a WebSocket first. On this status, and no other, it turns to HTTP at once.
    fn refusal(head: &request::Parts) -> Option<(StatusCode, &'static str)> {
        let is_websocket = head.headers.get(header::UPGRADE)?.as_bytes().eq_ignore_ascii_case(b"websocket");
        is_websocket.then_some((StatusCode::UPGRADE_REQUIRED, "a WebSocket cannot be recorded; use HTTP"))
    }
}

fn purpose(head: &request::Parts) -> Purpose {
    if !matches!(head.method, Method::GET | Method::POST) {
        return Purpose::NoTurn;
    }
    let mut purpose = Purpose::of(head.method == Method::POST, head.uri.path());
    if let Purpose::Fetch { id, .. } = &mut purpose {
        *id = percent_encoding::percent_decode_str(id).decode_utf8_lossy().into();
    }
    purpose
}

fn codex_subagent(headers: &HeaderMap) -> Option<Subagent> {
    let name = |header| {
        let text = headers.get(header)?.to_str().ok()?;
        (1..=LONGEST_NAME).contains(&text.len()).then(|| text.to_owned())
    };
    Some(Subagent { kind: name("x-openai-subagent")?, id: name("thread-id") })
}
