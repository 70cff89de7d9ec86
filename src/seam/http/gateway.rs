//! The proxy before a model API. No header's value is recorded, and of a session's id only the digest.

use bytes::Bytes;
use hyper::http::{request, response};
use hyper::{Method, StatusCode, header};

use super::dialect::Dialect;
use super::headers::value;
use super::upstream::{Scope, Upstream};
use crate::format::Seam;
use crate::protocol::http::Coding;
use crate::protocol::model::{ModelGateway, ModelRequest, ModelResponseHead, Purpose};

/// Where Claude Code and Codex give the id that their hooks give too.
const SESSION_HEADERS: [&str; 2] = ["x-claude-code-session-id", "session-id"];

pub struct Gateway;

impl Dialect for Gateway {
    type Request = ModelRequest;
    type Head = ModelResponseHead;
    type Protocol = ModelGateway;

    const SEAM: Seam = Seam::Gateway;
    const SCOPE: Scope = Scope::PathsBelow;
    const RESPONSES_HOLD_CALLS: bool = true;

    fn protocol(max_frame: usize) -> ModelGateway {
        ModelGateway::new(max_frame)
    }

    fn describe_request(head: &request::Parts, body: Option<Bytes>, upstream: &Upstream) -> ModelRequest {
        let session_id = SESSION_HEADERS.iter().find_map(|name| head.headers.get(*name)?.to_str().ok());
        ModelRequest {
            purpose: Purpose::of(head.method == Method::POST, head.uri.path()),
            upstream: upstream.label(),
            session_id: session_id.map(String::from),
            coding: Coding::of(value(&head.headers, "content-encoding")),
            body,
        }
    }

    fn describe_response(head: &response::Parts) -> ModelResponseHead {
        ModelResponseHead {
            status: head.status.as_u16(),
            coding: Coding::of(value(&head.headers, "content-encoding")),
        }
    }

    /// Codex tries a WebSocket first. On this status, and no other, it turns to HTTP at once.
    fn refusal(head: &request::Parts) -> Option<(StatusCode, &'static str)> {
        let is_websocket = head.headers.get(header::UPGRADE)?.as_bytes().eq_ignore_ascii_case(b"websocket");
        is_websocket.then_some((StatusCode::UPGRADE_REQUIRED, "a WebSocket cannot be recorded; use HTTP"))
    }
}
