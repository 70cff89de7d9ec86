//! One HTTP exchange: the frames in its two bodies, and what its close means.

use std::time::Duration;

use super::legacy::LegacySessions;
use super::resumption::{EventHistory, EventKey};
use super::traffic::{EventId, HttpRequest, Method, ResponseHead};
use crate::format::Reason;
use crate::protocol::http::{BodyReader, Closed, ContentType, Holding};
use crate::protocol::mcp::frames::FrameReader;
use crate::protocol::mcp::revision::Revision;
use crate::protocol::mcp::route::{McpSessionId, Route};
use crate::protocol::sse::{SseData, SseEvent};
use crate::protocol::{ExchangeId, Unreadable};
use crate::protocol::{Output, Recent, Side};

/// How long the requests of a broken stream with event ids wait for a resumed stream to bring their answers.
const RESUMPTION_WAIT: Duration = Duration::from_secs(3600);
/// How long the requests of a client that has left wait for its cancellation, which comes in another exchange.
const CANCELLATION_WAIT: Duration = Duration::from_secs(2);

/// What all the exchanges of a proxy share.
pub struct ProxyState {
    pub frames: FrameReader,
    pub legacy: LegacySessions,
    pub max_frame: usize,
    history: EventHistory,
    /// What each MCP session's handshake agreed on. Older clients do not repeat it in a header.
    revisions: Recent<McpSessionId, Revision>,
}

impl ProxyState {
    pub fn new(max_frame: usize) -> Self {
        Self {
            frames: FrameReader::new(None),
            legacy: LegacySessions::default(),
            max_frame,
            history: EventHistory::default(),
            revisions: Recent::default(),
        }
    }
}

/// An exchange's part in a session of HTTP+SSE.
#[derive(Clone, Copy)]
pub enum Legacy {
    Stream(McpSessionId),
    Post(McpSessionId),
}

pub struct Exchange {
    pub request: HttpRequest,
    pub status: Option<u16>,
    pub legacy: Option<Legacy>,
    /// The route of the response's frames. For a resumed stream it names the exchange that this one continues.
    route: Route,
    /// The MCP session that the response begins.
    new_session: Option<McpSessionId>,
    is_stream: bool,
    /// The response has had an event with an id.
    is_resumable: bool,
    /// `None` before the response, and when its body is not to be read or cannot be read any further.
    body: Option<BodyReader>,
}

impl Holding for Exchange {
    fn held(&self) -> usize {
        self.body.as_ref().map_or(0, BodyReader::held)
    }
}

impl Exchange {
    pub fn begin(
        id: ExchangeId,
        mut request: HttpRequest,
        shared: &mut ProxyState,
        out: &mut Output,
    ) -> Self {
        let legacy_session = request.url_session.filter(|&session| shared.legacy.is_open(session));
        let mcp_session = request.mcp_session.or(legacy_session);
        let answers_to = match (request.method, request.last_event_id) {
            (Method::Get, Some(id)) => shared.history.origin(EventKey { mcp_session, id }),
            (Method::Get, None) => None,
            _ => Some(id),
        };
        let body = request.body.take();
        let exchange = Self {
            request,
            status: None,
            legacy: legacy_session.map(Legacy::Post),
            route: Route { from: Side::Server, mcp_session, exchange: answers_to },
            new_session: None,
            is_stream: false,
            is_resumable: false,
            body: None,
        };
        let text = match &body {
            Some(body) => BodyReader::read_whole(body, exchange.request.coding, shared.max_frame),
            None => Err(Unreadable::TooLarge),
        };
        // A server may take calls on other paths too, so a request that is too large to read always counts.
        let must_be_mcp =
            exchange.request.is_endpoint || legacy_session.is_some() || text == Err(Unreadable::TooLarge);
        let route = Route { from: Side::Client, mcp_session, exchange: Some(id) };
        exchange.handle_frame(text.as_deref().map_err(|&why| why), route, must_be_mcp, shared, out);
        exchange
    }

    pub fn handle_head(&mut self, head: ResponseHead, shared: &ProxyState) {
        self.status = Some(head.status);
        self.new_session = head.mcp_session;
        self.is_stream = head.content_type == ContentType::EventStream;
        if self.is_stream || self.request.method == Method::Post {
            self.body = Some(BodyReader::new(head.content_type, head.coding, shared.max_frame));
        }
    }

    pub fn read_body(&mut self, bytes: &[u8], shared: &mut ProxyState, out: &mut Output) {
        let Some(mut body) = self.body.take() else { return };
        match body.feed(bytes, &mut |event| self.handle_event(event, shared, out)) {
            Ok(()) => self.body = Some(body),
            Err(why) => self.handle_response_frame(Err(why), shared, out),
        }
    }

    /// Stops reading the response, to free its memory. It counts as an oversize frame.
    pub fn drop_body(&mut self, shared: &mut ProxyState, out: &mut Output) {
        self.body = None;
        self.handle_response_frame(Err(Unreadable::TooLarge), shared, out);
    }

    /// Takes a plain body as a frame. A client may leave once it has all of the text, before the body's formal end.
    pub fn end_body(&mut self, closed: Closed, shared: &mut ProxyState, out: &mut Output) {
        let Some(text) = self.body.take().and_then(BodyReader::into_text) else { return };
        match closed {
            Closed::Whole => self.handle_response_frame(Ok(&text), shared, out),
            Closed::ClientLeft => self.handle_frame(Ok(&text), self.route, false, shared, out),
            Closed::Unreachable | Closed::Broken | Closed::NotForwarded => {}
        }
    }

    fn handle_event(&mut self, event: SseEvent, shared: &mut ProxyState, out: &mut Output) {
        let id = event.id.filter(|id| !id.is_empty() && !self.request.is_stateless && self.legacy.is_none());
        let key = id.map(|id| EventKey { mcp_session: self.route.mcp_session, id: EventId::new(id) });
        if let Some(key) = key {
            self.is_resumable = true;
            shared.history.note_origin(key, self.route, &shared.frames.requests);
        }
        match (event.kind, event.data) {
            (b"message", SseData::Oversize) => {
                shared.frames.count_unreadable(Side::Server, Unreadable::TooLarge, out)
            }
            (b"message", SseData::Text(data)) => {
                let is_repeat = key.is_some_and(|key| shared.history.note_data(key, data));
                if !(is_repeat && self.may_replay()) {
                    self.handle_response_frame(Ok(data), shared, out);
                }
            }
            (b"endpoint", SseData::Text(url))
                if self.request.method == Method::Get && self.legacy.is_none() =>
            {
                let session = McpSessionId::of_url(url.trim_ascii());
                shared.legacy.add_stream(session);
                self.legacy = Some(Legacy::Stream(session));
                self.route = Route { from: Side::Server, mcp_session: Some(session), exchange: None };
            }
            _ => {}
        }
    }

    fn handle_response_frame(
        &self,
        frame: Result<&[u8], Unreadable>,
        shared: &mut ProxyState,
        out: &mut Output,
    ) {
        let must_be_mcp = match self.legacy {
            Some(Legacy::Stream(_)) => true,
            Some(Legacy::Post(_)) => false,
            None => self.request.is_endpoint && self.status == Some(200),
        };
        self.handle_frame(frame, self.route, must_be_mcp, shared, out);
    }

    /// Takes the messages in a body or an event. What cannot be read is a hole in the record only if it
    /// `must_be_mcp`. Otherwise it is an error page, OAuth traffic or the like.
    fn handle_frame(
        &self,
        frame: Result<&[u8], Unreadable>,
        route: Route,
        must_be_mcp: bool,
        ProxyState { frames, revisions, .. }: &mut ProxyState,
        out: &mut Output,
    ) {
        let session = route.mcp_session.or(self.new_session);
        let revision = self.request.revision.or_else(|| revisions.get(&session?).copied());
        frames.requests.identities.in_force = revision;
        let read = frame.and_then(|text| frames.try_frame(route, text, out));
        if must_be_mcp && let Err(why) = read {
            frames.count_unreadable(route.from, why, out);
        }
        let negotiated = frames.requests.identities.in_force.filter(|&now| Some(now) != revision);
        if let Some((session, negotiated)) = session.zip(negotiated) {
            revisions.insert(session, negotiated);
        }
    }

    /// Whether the response may hold events that this same client was sent before.
    fn may_replay(&self) -> bool {
        let request = &self.request;
        request.method == Method::Get && (request.mcp_session.is_some() || request.last_event_id.is_some())
    }

    /// Why a request is unanswered, if the exchange closes like this without its answer.
    pub fn reason(&self, closed: Closed) -> Reason {
        closed.cut_off().unwrap_or(if self.is_stream {
            Reason::StreamEnded
        } else {
            Reason::NoAnswerInResponse
        })
    }

    /// How long its open requests may still be answered or cancelled in another exchange, if at all.
    pub fn wait_after(&self, closed: Closed) -> Option<Duration> {
        if self.is_resumable {
            Some(RESUMPTION_WAIT)
        } else {
            (closed == Closed::ClientLeft).then_some(CANCELLATION_WAIT)
        }
    }

    /// Whether the response shows that the client's MCP session is over: unknown to the server, or deleted.
    pub fn ends_mcp_session(&self) -> bool {
        let request = &self.request;
        let is_over = matches!((request.method, self.status), (_, Some(404)) | (Method::Delete, Some(..300)));
        is_over && request.is_endpoint && request.mcp_session.is_some()
    }
}
