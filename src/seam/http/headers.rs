//! The headers that the proxy reads or removes. None of their values is recorded, but for the MCP revision.

use bytes::Bytes;
use hyper::Method;
use hyper::header::{self, HeaderMap};
use hyper::http::{request, response};

use crate::protocol::mcp::http::{
    self as mcp, Coding, ContentType, HttpRequest, McpSessionId, ResponseHead, Revision,
};

const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];
/// From this revision on there are no sessions, and a client cancels by disconnecting.
const STATELESS_SINCE: &[u8] = b"2026-07-28";

/// What the observer thread needs of a request as the client sent it. `body` is `None` if it is oversize.
pub fn describe_request(head: &request::Parts, body: Option<Bytes>, is_endpoint: bool) -> HttpRequest {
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
        is_endpoint,
        is_stateless,
        mcp_session: value("mcp-session-id").filter(|_| !is_stateless).map(McpSessionId::of_header),
        url_session: target.map(|target| McpSessionId::of_url(target.as_str().as_bytes())),
        revision: value("mcp-protocol-version").and_then(Revision::parse),
        last_event_id: value("last-event-id").map(mcp::EventId::new),
        coding: Coding::of(value("content-encoding")),
        body,
    }
}

pub fn describe_response(head: &response::Parts) -> ResponseHead {
    ResponseHead {
        status: head.status.as_u16(),
        content_type: ContentType::of(value(&head.headers, "content-type")),
        coding: Coding::of(value(&head.headers, "content-encoding")),
        mcp_session: value(&head.headers, "mcp-session-id").map(McpSessionId::of_header),
    }
}

fn value<'a>(headers: &'a HeaderMap, name: &'static str) -> Option<&'a [u8]> {
    headers.get(name).map(|value| value.as_bytes())
}

pub fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(header::CONNECTION)
        .into_iter()
        .flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let listed: Vec<_> = listed.map(str::trim).collect();
    let is_hop = |name: &&header::HeaderName| {
        HOP_BY_HOP.contains(&name.as_str())
            || listed.iter().any(|hop| hop.eq_ignore_ascii_case(name.as_str()))
    };
    for name in headers.keys().filter(is_hop).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
