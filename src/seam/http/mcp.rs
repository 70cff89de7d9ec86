//! The proxy before an MCP server. Of the headers that it reads, only the MCP revision is recorded.

use bytes::Bytes;
use hyper::Method;
use hyper::http::{request, response};

use super::dialect::Dialect;
use super::headers::value;
use super::upstream::{PathScope, Upstream};
use crate::format::Seam;
use crate::protocol::http::{Coding, ContentType};
use crate::protocol::mcp::http::{self as mcp, HttpRequest, McpHttp, McpSessionId, ResponseHead, Revision};

/// From this revision on there are no sessions, and a client cancels by disconnecting.
const STATELESS_SINCE: &[u8] = b"2026-07-28";

pub struct Mcp;

impl Dialect for Mcp {
    type Request = HttpRequest;
    type Head = ResponseHead;
    type Protocol = McpHttp;

    const SEAM: Seam = Seam::Http;
    const SCOPE: PathScope = PathScope::OnePath;

    fn protocol(max_frame: usize) -> McpHttp {
        McpHttp::new(max_frame)
    }

    fn describe_request(head: &request::Parts, body: Option<Bytes>, upstream: &Upstream) -> HttpRequest {
        let value = |name| value(&head.headers, name);
        let names_its_version =
            |body: &Bytes| memchr::memmem::find(body, b"io.modelcontextprotocol/protocolVersion").is_some();
        let is_stateless = match value("mcp-protocol-version") {
            Some(version) => version >= STATELESS_SINCE,
            None => body.as_ref().is_some_and(names_its_version),
        };
        let method = match head.method {
            Method::GET => mcp::Method::Get,
            Method::POST => mcp::Method::Post,
            Method::DELETE => mcp::Method::Delete,
            _ => mcp::Method::Other,
        };
        let target = head.uri.path_and_query().filter(|_| method == mcp::Method::Post);
        HttpRequest {
            method,
            is_endpoint: upstream.is_endpoint(head.uri.path()),
            is_stateless,
            mcp_session: value("mcp-session-id").filter(|_| !is_stateless).map(McpSessionId::of_header),
            url_session: target.map(|target| McpSessionId::of_url(target.as_str().as_bytes())),
            revision: value("mcp-protocol-version").and_then(Revision::parse),
            last_event_id: value("last-event-id").map(mcp::EventId::new),
            coding: Coding::of(value("content-encoding")),
            body,
        }
    }

    fn describe_response(head: &response::Parts) -> ResponseHead {
        ResponseHead {
            status: head.status.as_u16(),
            content_type: ContentType::of(value(&head.headers, "content-type")),
            coding: Coding::of(value(&head.headers, "content-encoding")),
            mcp_session: value(&head.headers, "mcp-session-id").map(McpSessionId::of_header),
        }
    }

    fn may_name_endpoint(head: &request::Parts) -> bool {
        head.method == Method::GET && !head.headers.contains_key("mcp-session-id")
    }
}
