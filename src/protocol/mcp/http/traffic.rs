//! What the HTTP seam reports of an exchange.

use bytes::Bytes;

use super::decode::Coding;
use crate::protocol::mcp::revision::Revision;
use crate::protocol::mcp::route::{ExchangeId, McpSessionId};
use crate::protocol::output::Fingerprint;

pub struct Traffic {
    pub exchange: ExchangeId,
    pub phase: Phase,
}

/// The phases of an exchange come in this order. It may close after any of them.
pub enum Phase {
    Request(HttpRequest),
    ResponseHead(ResponseHead),
    ResponseBody(Vec<u8>),
    Closed(Closed),
}

pub struct ResponseHead {
    pub status: u16,
    pub content_type: ContentType,
    pub coding: Coding,
    /// The `Mcp-Session-Id` that the server gives.
    pub mcp_session: Option<McpSessionId>,
}

pub struct HttpRequest {
    pub method: Method,
    /// Its path is that of the MCP endpoint, rather than of OAuth metadata or the like.
    pub is_endpoint: bool,
    /// It is of 2026-07-28 or later, where there are no sessions and a client cancels by disconnecting.
    pub is_stateless: bool,
    pub mcp_session: Option<McpSessionId>,
    /// The session that its URL would name in the HTTP+SSE transport.
    pub url_session: Option<McpSessionId>,
    /// Its `MCP-Protocol-Version`.
    pub revision: Option<Revision>,
    /// Its `Last-Event-ID`, with which it asks to resume a broken stream.
    pub last_event_id: Option<EventId>,
    pub coding: Coding,
    /// `None` if it is over the limit.
    pub body: Option<Bytes>,
}

/// Stands for the id of a server-sent event, which may be of any length.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EventId(Fingerprint);

impl EventId {
    pub fn new(id: &[u8]) -> Self {
        Self(Fingerprint::of_bytes(id))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Delete,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentType {
    EventStream,
    Other,
}

impl ContentType {
    pub fn of(header: Option<&[u8]>) -> Self {
        let name = header.unwrap_or_default().split(|&byte| byte == b';').next().unwrap_or_default();
        if name.trim_ascii().eq_ignore_ascii_case(b"text/event-stream") {
            Self::EventStream
        } else {
            Self::Other
        }
    }
}

/// How an exchange ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    /// The response came to its end.
    Whole,
    ClientLeft,
    /// No connection to the upstream could be made.
    Unreachable,
    /// The connection to the upstream broke.
    Broken,
    /// `--fail-closed` held the request back.
    NotForwarded,
}
