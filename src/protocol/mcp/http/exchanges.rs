//! Follows each HTTP exchange from its request to its close.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::body::BodyReader;
use super::decode::{Coding, Undecodable};
use super::resumption::{EventHistory, EventKey};
use super::traffic::{Closed, ContentType, EventId, HttpRequest, Method, Phase, Traffic};
use crate::format::{EndReason, OpenRows, Reason};
use crate::protocol::mcp::frames::FrameReader;
use crate::protocol::mcp::message::Unreadable;
use crate::protocol::mcp::route::{ExchangeId, McpSessionId, Route};
use crate::protocol::sse::{SseData, SseEvent};
use crate::protocol::tool_call::Ending;
use crate::protocol::{Output, Protocol, Side, Uptime};

/// How long the requests of a broken stream with event ids wait for a resumed stream to bring their answers.
const RESUMPTION_WAIT: Duration = Duration::from_secs(3600);
/// How long the requests of a client that has left wait for its cancellation, which comes in another exchange.
const CANCELLATION_WAIT: Duration = Duration::from_secs(2);

pub struct McpHttp {
    frames: FrameReader,
    max_frame: usize,
    exchanges: HashMap<ExchangeId, Exchange>,
    history: EventHistory,
    /// Exchanges that closed with requests open, by the time at which to give up on those.
    suspended: BTreeMap<(Uptime, ExchangeId), Suspended>,
}

struct Suspended {
    mcp_session: Option<McpSessionId>,
    /// What the requests' rows will say if nothing more comes.
    reason: Reason,
}

struct Exchange {
    request: HttpRequest,
    /// The route of the response's frames. For a resumed stream it names the exchange that this one continues.
    route: Route,
    status: Option<u16>,
    is_stream: bool,
    /// The response has had an event with an id.
    is_resumable: bool,
    /// `None` before the response, and when its body is not to be read or cannot be read any further.
    body: Option<BodyReader>,
}

impl Protocol for McpHttp {
    type Input<'a> = Traffic;

    fn handle_input(&mut self, Traffic { exchange, phase }: Traffic, out: &mut Output) {
        match phase {
            Phase::Request(request) => self.handle_request(exchange, request, out),
            Phase::ResponseHead { status, content_type, coding } => {
                self.handle_response_head(exchange, status, content_type, coding);
            }
            Phase::ResponseBody(bytes) => {
                if let Some(exchange) = self.exchanges.get_mut(&exchange) {
                    exchange.read_body(&bytes, &mut self.history, &mut self.frames, out);
                }
            }
            Phase::Closed(closed) => self.handle_close(exchange, closed, out),
        }
    }

    fn next_timeout(&self) -> Option<Uptime> {
        let deadline = self.suspended.keys().next().map(|&(deadline, _)| deadline);
        deadline.into_iter().chain(self.frames.requests.next_timeout()).min()
    }

    fn handle_timeout(&mut self, out: &mut Output) {
        let now = out.now.uptime;
        self.give_up(|deadline, _| deadline <= now, out);
        self.frames.requests.handle_timeout(out);
    }

    fn open_rows(&self) -> &OpenRows {
        self.frames.requests.open_rows()
    }

    fn finish(&mut self, reason: EndReason, out: &mut Output) {
        for exchange in self.exchanges.values_mut() {
            exchange.end_body(false, &mut self.history, &mut self.frames, out);
        }
        self.give_up(|_, _| true, out);
        self.frames.requests.finish(reason, out);
    }
}

impl McpHttp {
    pub fn new(max_frame: usize) -> Self {
        Self {
            frames: FrameReader::new(None),
            max_frame,
            exchanges: HashMap::new(),
            history: EventHistory::default(),
            suspended: BTreeMap::new(),
        }
    }

    fn handle_request(&mut self, id: ExchangeId, mut request: HttpRequest, out: &mut Output) {
        let mcp_session = request.mcp_session;
        let route = Route { from: Side::Client, mcp_session, exchange: Some(id) };
        let body = BodyReader::read_whole(&std::mem::take(&mut request.body), request.coding, self.max_frame);
        // A server may take calls on other paths too, so a request that is too large to read always counts.
        let must_be_mcp = request.is_endpoint || body == Err(Undecodable::TooLarge);
        handle_frame(body.as_deref().map_err(|&why| why), route, must_be_mcp, &mut self.frames, out);

        let answers_to = match (request.method, request.last_event_id) {
            (Method::Get, Some(id)) => self.history.origin(EventKey { mcp_session, id }),
            (Method::Get, None) => None,
            _ => Some(id),
        };
        let route = Route { from: Side::Server, mcp_session, exchange: answers_to };
        let exchange =
            Exchange { request, route, status: None, is_stream: false, is_resumable: false, body: None };
        self.exchanges.insert(id, exchange);
    }

    fn handle_response_head(
        &mut self,
        id: ExchangeId,
        status: u16,
        content_type: ContentType,
        coding: Coding,
    ) {
        let Some(exchange) = self.exchanges.get_mut(&id) else { return };
        exchange.status = Some(status);
        exchange.is_stream = content_type == ContentType::EventStream;
        if exchange.is_stream || exchange.request.method == Method::Post {
            exchange.body = Some(BodyReader::new(content_type, coding, self.max_frame));
        }
    }

    fn handle_close(&mut self, id: ExchangeId, closed: Closed, out: &mut Output) {
        let Some(mut exchange) = self.exchanges.remove(&id) else { return };
        exchange.end_body(closed == Closed::Whole, &mut self.history, &mut self.frames, out);

        let reason = exchange.reason(closed);
        let mcp_session = exchange.request.mcp_session;
        let requests = &mut self.frames.requests;
        if let Some(status @ 300..) = exchange.status {
            requests.close_exchange(id, Ending::Failed(Reason::HttpStatus(status)), out);
        } else if exchange.request.is_stateless && closed == Closed::ClientLeft {
            requests.close_exchange(id, Ending::Cancelled(Some(reason)), out);
        } else if let Some(wait) = exchange.wait_after(closed).filter(|_| requests.has_open(id)) {
            self.suspended.insert((out.now.uptime + wait, id), Suspended { mcp_session, reason });
        } else {
            requests.close_exchange(id, Ending::Unanswered(reason), out);
        }
        if exchange.ends_mcp_session() {
            self.give_up(|_, suspended| suspended.mcp_session == mcp_session, out);
        }
    }

    /// Ends the requests of each suspended exchange that `picks` chooses, given its deadline.
    fn give_up(&mut self, picks: impl Fn(Uptime, &Suspended) -> bool, out: &mut Output) {
        self.suspended.retain(|&(deadline, id), suspended| {
            let is_picked = picks(deadline, suspended);
            if is_picked {
                self.frames.requests.close_exchange(id, Ending::Unanswered(suspended.reason), out);
            }
            !is_picked
        });
    }
}

/// Takes the messages in a body or an event. What cannot be read is a hole in the record only if it
/// `must_be_mcp`. Otherwise it is an error page, OAuth traffic or the like.
fn handle_frame(
    frame: Result<&[u8], Undecodable>,
    route: Route,
    must_be_mcp: bool,
    frames: &mut FrameReader,
    out: &mut Output,
) {
    let read = match frame {
        Ok(text) => frames.try_frame(route, text, out),
        Err(Undecodable::TooLarge) => Err(Unreadable::TooLarge),
        Err(Undecodable::Damaged) => Err(Unreadable::Unparsed),
    };
    if must_be_mcp && let Err(why) = read {
        frames.count_unreadable(route.from, why, out);
    }
}

impl Exchange {
    fn read_body(
        &mut self,
        bytes: &[u8],
        history: &mut EventHistory,
        frames: &mut FrameReader,
        out: &mut Output,
    ) {
        let Some(mut body) = self.body.take() else { return };
        match body.feed(bytes, &mut |event| self.handle_event(event, history, frames, out)) {
            Ok(()) => self.body = Some(body),
            Err(why) => self.handle_frame(Err(why), frames, out),
        }
    }

    /// Takes what the decoder still holds. A plain body counts as a frame only if it `is_whole`.
    fn end_body(
        &mut self,
        is_whole: bool,
        history: &mut EventHistory,
        frames: &mut FrameReader,
        out: &mut Output,
    ) {
        let Some(body) = self.body.take() else { return };
        match body.finish(&mut |event| self.handle_event(event, history, frames, out)) {
            Ok(Some(text)) if is_whole => self.handle_frame(Ok(&text), frames, out),
            Ok(_) => {}
            Err(why) => self.handle_frame(Err(why), frames, out),
        }
    }

    fn handle_event(
        &mut self,
        event: SseEvent,
        history: &mut EventHistory,
        frames: &mut FrameReader,
        out: &mut Output,
    ) {
        let id = event.id.filter(|id| !id.is_empty() && !self.request.is_stateless);
        let key = id.map(|id| EventKey { mcp_session: self.route.mcp_session, id: EventId::new(id) });
        if let Some(key) = key {
            self.is_resumable = true;
            history.note_origin(key, self.route, &frames.requests);
        }
        match event.data {
            SseData::Nothing => {}
            SseData::Oversize => frames.count_unreadable(Side::Server, Unreadable::TooLarge, out),
            SseData::Message(data) => {
                let is_repeat = key.is_some_and(|key| history.note_data(key, data));
                if !(is_repeat && self.may_replay()) {
                    self.handle_frame(Ok(data), frames, out);
                }
            }
        }
    }

    fn handle_frame(&self, frame: Result<&[u8], Undecodable>, frames: &mut FrameReader, out: &mut Output) {
        let must_be_mcp = self.request.is_endpoint && self.status == Some(200);
        handle_frame(frame, self.route, must_be_mcp, frames, out);
    }

    /// Whether the response may hold events that this same client was sent before.
    fn may_replay(&self) -> bool {
        let request = &self.request;
        request.method == Method::Get && (request.mcp_session.is_some() || request.last_event_id.is_some())
    }

    /// Why a request is unanswered, if the exchange closes like this without its answer.
    fn reason(&self, closed: Closed) -> Reason {
        match closed {
            Closed::Whole if self.is_stream => Reason::StreamEnded,
            Closed::Whole => Reason::NoAnswerInResponse,
            Closed::ClientLeft => Reason::ClientDisconnected,
            Closed::Unreachable => Reason::UpstreamUnreachable,
            Closed::Broken => Reason::UpstreamDisconnected,
            Closed::NotForwarded => Reason::NotForwarded,
        }
    }

    /// How long its open requests may still be answered or cancelled in another exchange, if at all.
    fn wait_after(&self, closed: Closed) -> Option<Duration> {
        if self.is_resumable {
            Some(RESUMPTION_WAIT)
        } else {
            (closed == Closed::ClientLeft).then_some(CANCELLATION_WAIT)
        }
    }

    /// Whether the response shows that the client's MCP session is over: unknown to the server, or deleted.
    fn ends_mcp_session(&self) -> bool {
        let request = &self.request;
        let is_over = matches!((request.method, self.status), (_, Some(404)) | (Method::Delete, Some(..300)));
        is_over && request.is_endpoint && request.mcp_session.is_some()
    }
}
