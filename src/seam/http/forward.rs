//! One request, from the client to the upstream and back.

use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::Poll;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::client::legacy;

use super::budget::{self, Budget};
use super::connection::{InProgress, Stage};
use super::dialect::{Dialect, TrafficOf};
use super::endpoint::EndpointRewriter;
use super::request::{RequestBody, UploadError};
use super::response::{ExchangeReporter, FailClosed, OnRefusal, ROOM_POLL, ResponseBody};
use super::target::{Target, Targets};
use super::{guard, headers};
use crate::diagnostics::Diagnostics;
use crate::protocol::ExchangeId;
use crate::protocol::http::{Closed, Phase};
use crate::recorder::Settings;
use crate::recorder::queue::QueueSender;

const MOST_REDIRECTS: usize = 5;

/// Several proxies may report to one observer thread, so they number their exchanges together.
static EXCHANGES: AtomicU64 = AtomicU64::new(0);

type ProxyResponse<D> = Response<Either<ResponseBody<D>, Full<Bytes>>>;

pub struct Proxy<D: Dialect> {
    targets: Targets,
    budget: Budget,
    hosts: Vec<String>,
    queue: QueueSender<TrafficOf<D>>,
    on_refusal: OnRefusal,
    max_frame: usize,
    fail_closed: bool,
    diagnostics: Diagnostics,
    /// `is_down` and `has_stalled` keep each warning from being repeated for every request.
    is_down: AtomicBool,
    has_stalled: AtomicBool,
}

impl<D: Dialect> Proxy<D> {
    pub fn new(
        targets: Targets,
        hosts: Vec<String>,
        queue: QueueSender<TrafficOf<D>>,
        on_refusal: OnRefusal,
        settings: &Settings,
    ) -> Self {
        Self {
            targets,
            budget: Budget::new(),
            hosts,
            queue,
            on_refusal,
            max_frame: settings.max_frame,
            fail_closed: settings.fail_closed,
            diagnostics: settings.diagnostics,
            is_down: AtomicBool::new(false),
            has_stalled: AtomicBool::new(false),
        }
    }

    /// If the client leaves, this future is dropped, and with it the connection to the upstream.
    pub async fn serve(
        self: Arc<Self>,
        request: Request<Incoming>,
        local: Option<IpAddr>,
        in_progress: InProgress,
    ) -> Result<ProxyResponse<D>, hyper::Error> {
        let (mut head, body) = request.into_parts();
        if !guard::admits(&head, local, &self.hosts) {
            return Ok(own_reply(StatusCode::FORBIDDEN, "foreign Host or Origin; --allow-host admits one"));
        }
        if let Some((status, message)) = D::refusal(&head) {
            return Ok(own_reply(status, message));
        }
        while self.queue.is_full() {
            tokio::time::sleep(ROOM_POLL).await;
        }
        let body = match RequestBody::read(body, self.max_frame, &self.budget, &in_progress).await {
            Ok(body) => body,
            Err(UploadError::Broken(error)) => return Err(error),
            Err(UploadError::Stalled) => {
                if !self.has_stalled.swap(true, Relaxed) {
                    self.diagnostics.emit("uploads are waiting for memory, so those that stall get 408");
                }
                let message = "the body came too slowly while others waited; it was not forwarded";
                return Ok(own_reply(StatusCode::REQUEST_TIMEOUT, message));
            }
        };
        let target = self.targets.choose(&mut head);
        let upstream = &target.upstream;
        // The budget bounds what a large body takes. Counted in full, it would fill the queue for all the others,
        // and cut the observer's rest short.
        let size = body.start.len().min(budget::SMALL / 2);
        let described = D::describe_request(&head, body.whole(), upstream);
        let may_be_legacy = D::may_name_endpoint(&head);
        let mut uri = head.uri.clone();
        let takes_chunks = head.version == Version::HTTP_11;
        if head.method == Method::CONNECT || upstream.address(&mut head).is_err() {
            return Ok(own_reply(StatusCode::BAD_REQUEST, "only plain requests are forwarded"));
        }
        in_progress.enter(Stage::Forwarding);
        let mut reporter = ExchangeReporter {
            queue: self.queue.clone(),
            exchange: ExchangeId::new(EXCHANGES.fetch_add(1, Relaxed)),
            closed: Closed::ClientLeft,
            deferred: None,
        };
        if !self.record(&mut reporter, described, size).await {
            reporter.closed = Closed::NotForwarded;
            (self.on_refusal)();
            let message = "this request could not be recorded, and --fail-closed ends the session";
            return Ok(own_reply(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        let (mut head, body) =
            match sent_then_reported(self.send(target, head, body, &mut uri), &mut reporter).await {
                Ok(response) => response.into_parts(),
                Err(error) => {
                    reporter.closed = if error.is_connect() { Closed::Unreachable } else { Closed::Broken };
                    return Ok(self.bad_gateway(target, &error));
                }
            };
        self.is_down.store(false, Relaxed);
        let redirect = location(&head.headers).filter(|_| head.status.is_redirection());
        if let Some(own) = redirect.and_then(|url| upstream.keep_on_proxy(url, uri.path())?.parse().ok()) {
            head.headers.insert(header::LOCATION, own);
        }
        if self.fail_closed && D::RESPONSES_HOLD_CALLS {
            head.extensions.insert(FailClosed::new(self.on_refusal.clone()));
        }
        let described = D::describe_response(&head);
        let has_length =
            body.size_hint().exact().is_some() || head.headers.contains_key(header::CONTENT_LENGTH);
        let rewriter = (may_be_legacy && headers::is_plain_stream(&head) && !has_length)
            .then(|| EndpointRewriter::new(upstream.clone(), uri.path().into()));
        reporter.report(Phase::ResponseHead(described), 0, None);
        headers::strip_hop_by_hop(&mut head.headers);
        head.version = Version::HTTP_11;
        let fail_closed = head.extensions.remove();
        in_progress.enter(Stage::Responding { is_chunked: takes_chunks && !has_length });
        let body = ResponseBody::new(body, reporter, rewriter, fail_closed, in_progress);
        Ok(Response::from_parts(head, Either::Left(body)))
    }

    /// Shows a request to the observer. False if it must not be forwarded.
    async fn record(&self, reporter: &mut ExchangeReporter<D>, request: D::Request, size: usize) -> bool {
        if D::RESPONSES_HOLD_CALLS && !self.fail_closed {
            reporter.deferred = Some((request, size));
            return true;
        }
        // A request that may hold a call goes on only once it is saved, so that no kill loses the call.
        reporter.report_and_wait(Phase::Request(request), size).await == Ok(true) || !self.fail_closed
    }

    /// Sends a request. A POST follows the upstream's redirects to itself here, so that its call is one exchange and one row.
    /// `uri` follows along.
    async fn send(
        &self,
        Target { upstream, pool }: &Target,
        mut head: Parts,
        mut body: RequestBody,
        uri: &mut Uri,
    ) -> Result<Response<Incoming>, legacy::Error> {
        headers::strip_hop_by_hop(&mut head.headers);
        // The body has been read already, so there is nothing left to wait for with `100-continue`.
        head.headers.remove(header::EXPECT);
        let mut redirects = 0;
        let mut cookies = Vec::new();
        loop {
            let mut copy = body.whole().filter(|_| head.method == Method::POST && redirects < MOST_REDIRECTS);
            let demand = body.demand.clone();
            let mut sending = pin!(pool.send(Request::from_parts(head.clone(), body)));
            let mut response = tokio::select! {
                biased;
                response = &mut sending => response?,
                // No request waits for a copy that is kept only in case of a redirect. The client can follow that itself.
                () = demand.clone().arises() => {
                    copy = None;
                    sending.await?
                }
            };
            // The client must get the cookies of every hop, in order.
            cookies.extend(response.headers().get_all(header::SET_COOKIE).iter().cloned());
            if redirects > 0 {
                let headers = response.headers_mut();
                headers.remove(header::SET_COOKIE);
                headers.extend(cookies.iter().map(|cookie| (header::SET_COOKIE, cookie.clone())));
            }
            // 307 and 308 say that the request did not run.
            let redirect =
                location(response.headers()).filter(|_| matches!(response.status().as_u16(), 307 | 308));
            let target = redirect.and_then(|url| upstream.own_target(url, uri.path()));
            let Some((target, start)) = target.zip(copy) else { return Ok(response) };
            *uri = target.into();
            head.uri = uri.clone();
            if upstream.address(&mut head).is_err() {
                return Ok(response);
            }
            body = RequestBody { start, rest: None, demand };
            redirects += 1;
        }
    }

    fn bad_gateway(&self, Target { upstream, pool }: &Target, error: &legacy::Error) -> ProxyResponse<D> {
        let message = format!("no answer from {}: {}", upstream.label(), pool.explain(error, "--upstream"));
        if !self.is_down.swap(true, Relaxed) {
            self.diagnostics.emit(&message);
        }
        own_reply(StatusCode::BAD_GATEWAY, &message)
    }
}

/// Waking the observer thread takes time. So a deferred request is reported once the connection's task has had its
/// turn to write, while the upstream is at work.
async fn sent_then_reported<D: Dialect, T>(
    sending: impl Future<Output = T>,
    reporter: &mut ExchangeReporter<D>,
) -> T {
    let mut sending = pin!(sending);
    if reporter.deferred.is_some() {
        if let Poll::Ready(sent) = poll_fn(|context| Poll::Ready(sending.as_mut().poll(context))).await {
            return sent;
        }
        tokio::task::yield_now().await;
        reporter.report_deferred();
    }
    sending.await
}

fn location(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::LOCATION)?.to_str().ok()
}

fn own_reply<D: Dialect>(status: StatusCode, message: &str) -> ProxyResponse<D> {
    let mut reply = Response::new(Either::Right(Full::from(format!("arcaeon-adapter: {message}\n"))));
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}
