//! What HTTP exchanges mean for the observer: which bytes are frames, on which route, and what it says of
//! the requests in an exchange that it closes without their answers.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use hyper::Method;

use super::decode::{Coding, Decoder, Undecodable};
use crate::json::Digest;
use crate::protocol::mcp::{Ending, Observer};
use crate::protocol::sse::{Sse, SseData, SseEvent};
use crate::protocol::{Output, Recent, Route, Side, limits};
use crate::recorder::intake::Tap;

/// How long the requests of a broken stream stay open, up to 2025-11-25: for a resumed stream to bring their
/// answers if it had event ids, and otherwise only for a cancellation that is on its way.
const RESUMABLE_MICROS: u64 = 3_600_000_000;
const UNRESUMABLE_MICROS: u64 = 2_000_000;

pub struct Traffic {
    pub exchange: u64,
    pub phase: Phase,
}

pub enum Phase {
    Asked(Asked),
    Answered { status: u16, content: Content, coding: Coding },
    Body(Vec<u8>),
    Closed(Closed),
}

pub struct Asked {
    pub method: Method,
    pub is_endpoint: bool,
    pub is_stateless: bool,
    pub conversation: u64,
    /// The digest of its `Last-Event-ID`.
    pub resumes: Option<Digest>,
    pub coding: Coding,
    pub body: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Events,
    Other,
}

impl Content {
    pub fn of(header: Option<&[u8]>) -> Self {
        let kind = header.unwrap_or_default().split(|&byte| byte == b';').next().unwrap_or_default();
        if kind.trim_ascii().eq_ignore_ascii_case(b"text/event-stream") { Self::Events } else { Self::Other }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    Whole,
    ClientLeft,
    Unreachable,
    Broken,
    NotForwarded,
}

struct Exchange {
    asked: Asked,
    /// The route of what the server sends: for a resumed stream, that of the exchange it continues.
    route: Route,
    status: Option<u16>,
    /// `None` once there is nothing, or nothing more, to read.
    reader: Option<Reader>,
    is_stream: bool,
    is_resumable: bool,
}

/// Makes frames of one body.
struct Reader {
    decoder: Decoder,
    /// For a stream of events; otherwise the body gathers in `whole`.
    events: Option<Sse>,
    whole: Vec<u8>,
    limit: usize,
}

pub struct HttpTap {
    max_frame: usize,
    exchanges: HashMap<u64, Exchange>,
    events: Events,
    /// By when to give up on each, and then by its number.
    suspended: BTreeMap<(u64, u64), Suspended>,
}

/// An exchange that closed with requests open.
struct Suspended {
    due: u64,
    conversation: u64,
    reason: &'static str,
}

/// The events that had ids, by conversation and the digest of the id.
struct Events {
    /// The exchange whose stream each was on; 0 if several had that id.
    origins: Recent<(u64, Digest), u64>,
    /// With the digest of the data, since some servers number each stream from 1.
    seen: Recent<(u64, Digest, Digest), ()>,
}

impl HttpTap {
    pub fn new(max_frame: usize) -> Self {
        let events =
            Events { origins: Recent::new(limits::REMEMBERED), seen: Recent::new(limits::REMEMBERED) };
        Self { max_frame, exchanges: HashMap::new(), events, suspended: BTreeMap::new() }
    }

    fn asked(&mut self, number: u64, mut asked: Asked, observer: &mut Observer, out: &mut Output) {
        let (route, body) = (
            Route { from: Side::Client, conversation: asked.conversation, exchange: number },
            std::mem::take(&mut asked.body),
        );
        let (mut decoder, mut text) = (Decoder::new(asked.coding, self.max_frame), Vec::new());
        let mut gather = |bytes: &[u8]| gather(&mut text, bytes, self.max_frame);
        let decoded = decoder.feed(&body, &mut gather).and_then(|()| decoder.finish(&mut gather));
        let too_large = (body.len().max(text.len()) > self.max_frame).then_some(Undecodable::TooLarge);
        whole_body(too_large.map_or(decoded.map(|()| &*text), Err), route, asked.is_endpoint, observer, out);

        let origin = asked.resumes.and_then(|id| self.events.origins.get(&(asked.conversation, id)));
        let exchange = if asked.method == Method::GET { origin.copied().unwrap_or(0) } else { number };
        let route = Route { from: Side::Server, exchange, ..route };
        self.exchanges.insert(
            number,
            Exchange { asked, route, status: None, reader: None, is_stream: false, is_resumable: false },
        );
    }

    fn closed(&mut self, number: u64, closed: Closed, observer: &mut Observer, out: &mut Output) {
        let Some(mut exchange) = self.exchanges.remove(&number) else { return };
        exchange.read(None, &mut self.events, observer, out);
        if let Some(reader) =
            exchange.reader.take().filter(|reader| reader.events.is_none() && closed == Closed::Whole)
        {
            whole_body(Ok(&reader.whole), exchange.route, exchange.is_counted(), observer, out);
        }
        let (asked, status) = (&exchange.asked, exchange.status.unwrap_or(200));
        let reason = match closed {
            Closed::Whole if exchange.is_stream => "stream_ended",
            Closed::Whole => "no_answer_in_response",
            Closed::ClientLeft => "client_disconnected",
            Closed::Unreachable => "upstream_unreachable",
            Closed::Broken => "upstream_disconnected",
            Closed::NotForwarded => "not_forwarded",
        };
        let may_go_on = !asked.is_stateless && (closed == Closed::ClientLeft || exchange.is_resumable);
        match closed {
            _ if status >= 300 => observer.close_exchange(number, Ending::Refused(status), out),
            Closed::ClientLeft if asked.is_stateless => {
                observer.close_exchange(number, Ending::Cancelled(Some(reason)), out)
            }
            _ if may_go_on && observer.has_open(number) => {
                let due =
                    out.at.micros + if exchange.is_resumable { RESUMABLE_MICROS } else { UNRESUMABLE_MICROS };
                self.suspended
                    .insert((due, number), Suspended { due, conversation: asked.conversation, reason });
            }
            _ => observer.close_exchange(number, Ending::Unanswered(reason), out),
        }
        let has_ended = asked.conversation != 0
            && (status == 404
                || (asked.method == Method::DELETE && exchange.status.is_some() && status < 300));
        if has_ended && asked.is_endpoint {
            self.give_up(|suspended| suspended.conversation == asked.conversation, observer, out);
        }
    }

    fn give_up(&mut self, on: impl Fn(&Suspended) -> bool, observer: &mut Observer, out: &mut Output) {
        self.suspended.retain(|&(_, number), suspended| {
            let gives_up = on(suspended);
            if gives_up {
                observer.close_exchange(number, Ending::Unanswered(suspended.reason), out);
            }
            !gives_up
        });
    }
}

/// Appends no more than shows that the limit was passed.
fn gather(text: &mut Vec<u8>, bytes: &[u8], limit: usize) {
    text.extend_from_slice(&bytes[..bytes.len().min(limit.saturating_add(1).saturating_sub(text.len()))]);
}

/// Takes a body that is one frame. Unless `is_counted`, it may well be something other than MCP.
fn whole_body(
    body: Result<&[u8], Undecodable>,
    route: Route,
    is_counted: bool,
    observer: &mut Observer,
    out: &mut Output,
) {
    match body {
        Ok(text) if is_counted => observer.frame(route, text, out),
        Ok(text) => observer.possible_frame(route, text, out),
        Err(Undecodable::TooLarge) if is_counted || route.from == Side::Client => {
            observer.oversize(route.from, out)
        }
        Err(Undecodable::Damaged) if is_counted => observer.unparsed(route.from, out),
        Err(_) => {}
    }
}

impl Exchange {
    /// Whether what cannot be read of the response is a hole in the record, rather than an error page.
    fn is_counted(&self) -> bool {
        self.asked.is_endpoint && self.status == Some(200)
    }

    /// Takes the next bytes of the response or, with `None`, its end.
    fn read(&mut self, bytes: Option<&[u8]>, events: &mut Events, observer: &mut Observer, out: &mut Output) {
        let Some(mut reader) = self.reader.take() else { return };
        let limit = reader.limit;
        let mut take = |bytes: &[u8]| match &mut reader.events {
            Some(sse) => sse.feed(bytes, &mut |event| self.event(event, events, observer, out)),
            None => gather(&mut reader.whole, bytes, limit),
        };
        let outcome = match bytes {
            Some(bytes) => reader.decoder.feed(bytes, &mut take),
            None => reader.decoder.finish(&mut take),
        };
        match if reader.whole.len() > limit { Err(Undecodable::TooLarge) } else { outcome } {
            Ok(()) => self.reader = Some(reader),
            Err(why) => whole_body(Err(why), self.route, self.is_counted(), observer, out),
        }
    }

    fn event(&mut self, event: SseEvent, events: &mut Events, observer: &mut Observer, out: &mut Output) {
        let Route { conversation, exchange, .. } = self.route;
        let id = event.id.filter(|id| !id.is_empty() && !self.asked.is_stateless).map(Digest::of_bytes);
        if let Some(id) = id {
            self.is_resumable = true;
            // Outside a session, the same id on another open exchange is another client's.
            let other = events
                .origins
                .get(&(conversation, id))
                .filter(|&&other| other != exchange && observer.has_open(other));
            let origin =
                if other.is_some() && exchange != 0 { 0 } else { other.copied().unwrap_or(exchange) };
            events.origins.insert((conversation, id), origin);
        }
        match event.data {
            SseData::Nothing => {}
            SseData::Oversize => observer.oversize(Side::Server, out),
            SseData::Message(data) => {
                let key = id.map(|id| (conversation, id, Digest::of_bytes(data)));
                let may_replay =
                    self.asked.method == Method::GET && (conversation != 0 || self.asked.resumes.is_some());
                if !(may_replay && key.is_some_and(|key| events.seen.get(&key).is_some())) {
                    whole_body(Ok(data), self.route, self.is_counted(), observer, out);
                }
                key.map(|key| events.seen.insert(key, ()));
            }
        }
    }
}

impl Tap for HttpTap {
    type Traffic = Traffic;

    fn apply(
        &mut self,
        Traffic { exchange: number, phase }: Traffic,
        observer: &mut Observer,
        out: &mut Output,
    ) {
        self.idle(observer, out);
        match (phase, self.exchanges.get_mut(&number)) {
            (Phase::Asked(asked), _) => self.asked(number, asked, observer, out),
            (Phase::Answered { status, content, coding }, Some(exchange)) => {
                (exchange.status, exchange.is_stream) = (Some(status), content == Content::Events);
                let (decoder, events) = (
                    Decoder::new(coding, self.max_frame),
                    exchange.is_stream.then(|| Sse::new(self.max_frame)),
                );
                exchange.reader = (exchange.is_stream || exchange.asked.method == Method::POST)
                    .then_some(Reader { decoder, events, whole: Vec::new(), limit: self.max_frame });
            }
            (Phase::Body(bytes), Some(exchange)) => {
                exchange.read(Some(&bytes), &mut self.events, observer, out)
            }
            (Phase::Closed(closed), _) => self.closed(number, closed, observer, out),
            (_, None) => {}
        }
    }

    fn next_due(&self) -> Option<u64> {
        self.suspended.keys().next().map(|&(due, _)| due)
    }

    fn idle(&mut self, observer: &mut Observer, out: &mut Output) {
        let now = out.at.micros;
        if self.next_due().is_some_and(|due| due <= now) {
            self.give_up(|suspended| suspended.due <= now, observer, out);
        }
    }

    fn finish(&mut self, observer: &mut Observer, out: &mut Output) {
        self.exchanges.values_mut().for_each(|exchange| exchange.read(None, &mut self.events, observer, out));
        self.give_up(|_| true, observer, out);
    }
}
