//! One request, from the client to the upstream and back.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::client::legacy;
use tokio::sync::{mpsc, oneshot};

use super::body::{ExchangeReporter, ROOM_POLL, RequestBody, ResponseBody};
use super::guard;
use super::pool::Pool;
use super::upstream::Upstream;
use crate::diagnostics::Diagnostics;
use crate::protocol::mcp::http::{
    self as mcp, Closed, Coding, ContentType, ExchangeId, HttpRequest, McpSessionId, Phase, ResponseHead,
    Revision, Traffic,
};
use crate::recorder::Settings;
use crate::recorder::queue::QueueSender;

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

type ProxyResponse = Response<Either<ResponseBody, Full<Bytes>>>;

/// Why the proxy stops.
pub enum Shutdown {
    Signal(i32),
    /// `--fail-closed` held a request back.
    Refused,
}

pub struct Proxy {
    upstream: Upstream,
    pool: Pool,
    hosts: Vec<String>,
    queue: QueueSender<Traffic>,
    stop: mpsc::UnboundedSender<Shutdown>,
    max_frame: usize,
    fail_closed: bool,
    diagnostics: Diagnostics,
    exchanges: AtomicU64,
    /// These two keep each warning from being repeated for every request.
    is_down: AtomicBool,
    has_redirected: AtomicBool,
}

impl Proxy {
    pub fn new(
        upstream: Upstream,
        pool: Pool,
        hosts: Vec<String>,
        queue: QueueSender<Traffic>,
        stop: mpsc::UnboundedSender<Shutdown>,
        settings: &Settings,
    ) -> Self {
        Self {
            upstream,
            pool,
            hosts,
            queue,
            stop,
            max_frame: settings.max_frame,
            fail_closed: settings.fail_closed,
            diagnostics: settings.diagnostics,
            exchanges: AtomicU64::new(0),
            is_down: AtomicBool::new(false),
            has_redirected: AtomicBool::new(false),
        }
    }

    /// If the client leaves, this future is dropped, and with it the connection to the upstream.
    pub async fn serve(
        self: Arc<Self>,
        request: Request<Incoming>,
        local: Option<IpAddr>,
    ) -> Result<ProxyResponse, hyper::Error> {
        let (mut head, body) = request.into_parts();
        if !guard::admits(&head, local, &self.hosts) {
            return Ok(own_reply(StatusCode::FORBIDDEN, "foreign Host or Origin; --allow-host admits one"));
        }
        let url_session =
            (head.method == Method::POST).then(|| McpSessionId::of_url(head.uri.to_string().as_bytes()));
        if head.method == Method::CONNECT || self.upstream.address(&mut head).is_err() {
            return Ok(own_reply(StatusCode::BAD_REQUEST, "only plain requests are forwarded"));
        }
        while self.queue.is_full() {
            tokio::time::sleep(ROOM_POLL).await;
        }
        let body = RequestBody::read(body, self.max_frame).await?;
        let mut reporter = ExchangeReporter {
            queue: self.queue.clone(),
            exchange: ExchangeId::new(self.exchanges.fetch_add(1, Relaxed)),
            closed: Closed::ClientLeft,
        };
        if !self.record(&reporter, &head, url_session, &body).await {
            reporter.closed = Closed::NotForwarded;
            let _ = self.stop.send(Shutdown::Refused);
            return Ok(own_reply(
                StatusCode::SERVICE_UNAVAILABLE,
                "this request could not be recorded, and --fail-closed ends the session",
            ));
        }
        strip_hop_by_hop(&mut head.headers);
        // The body has been read already, so there is nothing left to wait for with `100-continue`.
        head.headers.remove(header::EXPECT);
        let (mut head, body) = match self.pool.send(Request::from_parts(head, body)).await {
            Ok(response) => response.into_parts(),
            Err(error) => {
                reporter.closed = if error.is_connect() { Closed::Unreachable } else { Closed::Broken };
                return Ok(self.bad_gateway(&error));
            }
        };
        self.is_down.store(false, Relaxed);
        if head.status.is_redirection()
            && head.headers.contains_key(header::LOCATION)
            && !self.has_redirected.swap(true, Relaxed)
        {
            self.diagnostics.emit(
                "the upstream redirects, and a client that follows it there is not recorded; give --upstream the final URL",
            );
        }
        let response_head = ResponseHead {
            status: head.status.as_u16(),
            content_type: ContentType::of(value(&head.headers, "content-type")),
            coding: Coding::of(value(&head.headers, "content-encoding")),
            mcp_session: value(&head.headers, "mcp-session-id").map(McpSessionId::of_header),
        };
        reporter.report(Phase::ResponseHead(response_head), 0, None);
        strip_hop_by_hop(&mut head.headers);
        head.version = hyper::Version::HTTP_11;
        Ok(Response::from_parts(head, Either::Left(ResponseBody::new(body, reporter))))
    }

    /// Shows a request to the observer. False if it must not be forwarded.
    async fn record(
        &self,
        reporter: &ExchangeReporter,
        head: &Parts,
        url_session: Option<McpSessionId>,
        body: &RequestBody,
    ) -> bool {
        let value = |name| value(&head.headers, name);
        let is_stateless = match value("mcp-protocol-version") {
            Some(version) => version >= STATELESS_SINCE,
            None => memchr::memmem::find(&body.start, b"io.modelcontextprotocol/protocolVersion").is_some(),
        };
        let method = match head.method {
            Method::GET => mcp::Method::Get,
            Method::POST => mcp::Method::Post,
            Method::DELETE => mcp::Method::Delete,
            _ => mcp::Method::Other,
        };
        let request = HttpRequest {
            method,
            is_endpoint: self.upstream.is_endpoint(head.uri.path()),
            is_stateless,
            mcp_session: value("mcp-session-id").filter(|_| !is_stateless).map(McpSessionId::of_header),
            url_session,
            revision: value("mcp-protocol-version").and_then(Revision::parse),
            last_event_id: value("last-event-id").map(mcp::EventId::new),
            coding: Coding::of(value("content-encoding")),
            body: body.rest.is_none().then(|| body.start.clone()),
        };
        if !self.fail_closed {
            reporter.report(Phase::Request(request), body.start.len(), None);
            return true;
        }
        let (sender, receipt) = oneshot::channel();
        reporter.report(
            Phase::Request(request),
            body.start.len(),
            Some(Box::new(|recorded| _ = sender.send(recorded))),
        );
        receipt.await == Ok(true)
    }

    fn bad_gateway(&self, error: &legacy::Error) -> ProxyResponse {
        let message = format!("no answer from {}: {}", self.upstream.label(), self.pool.explain(error));
        if !self.is_down.swap(true, Relaxed) {
            self.diagnostics.emit(&message);
        }
        own_reply(StatusCode::BAD_GATEWAY, &message)
    }
}

fn value<'a>(headers: &'a HeaderMap, name: &'static str) -> Option<&'a [u8]> {
    headers.get(name).map(|value| value.as_bytes())
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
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

fn own_reply(status: StatusCode, message: &str) -> ProxyResponse {
    let mut reply = Response::new(Either::Right(Full::from(format!("arcaeon-adapter: {message}\n"))));
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}
