//! What MCP needs to know of an HTTP request, and of the head of its response.

use bytes::Bytes;

use crate::protocol::http::{self, Coding, ContentType};
use crate::protocol::mcp::revision::Revision;
use crate::protocol::mcp::route::McpSessionId;
use crate::protocol::output::Fingerprint;

pub type Traffic = http::Traffic<HttpRequest, ResponseHead>;
pub type Phase = http::Phase<HttpRequest, ResponseHead>;

pub struct ResponseHead {
    pub status: u16,
    pub content_type: ContentType,
    pub coding: Coding,
    /// The `Mcp-Session-Id` that the server gives.
    pub mcp_session: Option<McpSessionId>,
}

pub struct HttpRequest {
    pub method: Method,
    /// The request's path is that of the MCP endpoint, rather than of OAuth metadata or the like.
    pub is_endpoint: bool,
    /// The request is of 2026-07-28 or later, where there are no sessions and a client cancels by disconnecting.
    pub is_stateless: bool,
    pub mcp_session: Option<McpSessionId>,
    /// The session that its URL would name in the HTTP+SSE transport.
    pub url_session: Option<McpSessionId>,
    /// The request's `MCP-Protocol-Version`.
    pub revision: Option<Revision>,
    /// The request's `Last-Event-ID`, with which it asks to resume a broken stream.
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
