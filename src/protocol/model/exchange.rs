//! One request to a model with its response, and the rows that they give.

use sha2::{Digest as _, Sha256};

use super::api::{Purpose, Wire};
use super::json::LONGEST_NAME;
use super::reply::{Reply, ReplyReader, Usage};
use super::rows;
use super::shared::GatewayState;
use super::stored::Fact;
use super::traffic::{ModelRequest, ModelResponseHead};
use super::turn::Turn;
use crate::format::{Event, Key, OpenRow, Reason, RowBuilder, RowId, Slot, Status};
use crate::json::{Digest, Value};
use crate::protocol::http::{BodyReader, Holding, Withholding};
use crate::protocol::output::Output;
use crate::protocol::sse::{SseData, SseEvent};
use crate::protocol::tool_call::Ending;
use crate::protocol::{Side, Unreadable, Uptime};

/// A response with more calls than this is read no further.
const MOST_CALLS: usize = 10_000;
/// A call stays undecided for no more bytes of its response than this. `--fail-closed` keeps those in memory.
const LONGEST_UNDECIDED: usize = 1 << 20;

/// The `model_call` row of an exchange that has not closed.
enum OwnRow {
    Open(Slot),
    /// The row of a fetch, which is written only if the fetch shows something new.
    Draft(RowBuilder),
}

pub struct Exchange {
    row: OwnRow,
    began: Uptime,
    turn: Turn,
    /// `None` for an unknown API.
    wire: Option<Wire>,
    status: Option<u16>,
    /// `None` for an unknown API.
    reader: Option<Box<dyn ReplyReader>>,
    /// `None` before the response, and when it cannot be read any further.
    events: Option<BodyReader>,
    reply: Reply,
    response_hash: Sha256,
    withholding: Withholding,
    /// The bytes of the response that have come while a call was undecided.
    undecided_bytes: usize,
    /// An event has been understood, or counted as unreadable.
    has_had_event: bool,
    /// Part of it could not be read, so a proposal or a result may have no row.
    is_unread: bool,
}

impl Holding for Exchange {
    fn held(&self) -> usize {
        self.events.as_ref().map_or(0, BodyReader::held) + self.reply.held()
    }
}

impl Exchange {
    /// Opens its `model_call` row, and writes a row for each new result in the request.
    pub fn begin(request: ModelRequest, shared: &mut GatewayState, out: &mut Output) -> Self {
        let mut turn = Turn::new(&request, shared);
        let mut reply = Reply::default();
        let mut row = RowBuilder::new();
        let mut is_unread = request.purpose == Purpose::Unknown;
        let wire = request.purpose.wire();
        if let Some(wire) = wire {
            row.summary.text(Key::Api, wire.api().word());
        }
        match &request.purpose {
            Purpose::Turn { wire, model } => {
                turn.name_model(model);
                match turn.read_request(*wire, &request, &mut row, shared, out) {
                    Ok(is_background) => reply.is_background = is_background,
                    Err(why) => {
                        is_unread = true;
                        out.count_unreadable(Side::Client, why, 0);
                    }
                }
            }
            Purpose::Fetch { id, .. } => {
                let (handle, context) = shared.stored.find(id);
                turn.stored = Some(handle);
                turn.context = context.cloned().unwrap_or(turn.context);
                reply.id = (id.len() <= LONGEST_NAME).then(|| id.clone());
                reply.is_background = true;
                row.summary.flag(Key::Fetched, true);
            }
            Purpose::Unknown | Purpose::NoTurn => {}
        }
        row.details.text(Key::Upstream, &request.upstream);
        let is_fetch = turn.stored.is_some();
        // A plain digest of a body would confirm a guess of the sealed payloads in it.
        if let Some(body) = request.body.as_ref().filter(|_| !out.is_sealing() && !is_fetch) {
            row.details.digest(Key::RequestDigest, &Digest::of_bytes(body));
        }
        out.add_started(&mut row.details);
        let row = if is_fetch {
            OwnRow::Draft(row)
        } else {
            OwnRow::Open(shared.open_rows.insert(opened(row, &mut turn)))
        };
        Self {
            row,
            began: out.now.uptime,
            turn,
            wire,
            status: None,
            reader: wire.map(Wire::reader),
            events: None,
            reply,
            response_hash: Sha256::new(),
            withholding: Withholding::default(),
            undecided_bytes: 0,
            has_had_event: false,
            is_unread,
        }
    }

    fn is_fetch(&self) -> bool {
        matches!(self.row, OwnRow::Draft(_))
    }

    /// Whether the provider is still at work on the response, so that the client can fetch the rest.
    fn is_in_progress(&self) -> bool {
        self.reply.is_background && !self.reply.has_ended && self.turn.stored.is_some()
    }

    pub fn handle_head(&mut self, head: ModelResponseHead, shared: &GatewayState) {
        self.status = Some(head.status);
        self.withholding = head.withholding;
        if let Some(handle) = self.turn.stored {
            self.reply.open = shared.stored.suspended(handle);
        }
        self.events =
            self.reader.as_ref().map(|_| BodyReader::of_events_or_objects(head.coding, shared.max_frame));
    }

    pub fn read_body(&mut self, bytes: &[u8], shared: &mut GatewayState, out: &mut Output) {
        self.response_hash.update(bytes);
        let Some(mut events) = self.events.take() else { return };
        let read = events.feed(bytes, &mut |event| self.handle_event(event, shared, out));
        match read {
            Err(why) => self.stop_reading(why, shared, out),
            Ok(()) if self.is_over_limits(shared) => self.stop_reading(Unreadable::TooLarge, shared, out),
            Ok(()) => self.events = Some(events),
        }
        self.undecided_bytes =
            if self.reply.undecided.is_empty() { 0 } else { self.undecided_bytes + bytes.len() };
        if self.undecided_bytes > LONGEST_UNDECIDED {
            self.reply.end_placeholders(..);
            self.reply.undecided.clear();
            self.write_proposals(shared, out);
        }
    }

    fn is_over_limits(&self, shared: &GatewayState) -> bool {
        self.reply.held() > shared.max_frame || self.reply.begun > MOST_CALLS
    }

    fn handle_event(&mut self, event: SseEvent, shared: &mut GatewayState, out: &mut Output) {
        let text = match event.data {
            // One compressed chunk can hold any number of events.
            _ if self.is_over_limits(shared) => return,
            SseData::Text(text) => text.trim_ascii(),
            SseData::Oversize => return self.note_unreadable(Unreadable::TooLarge, out),
            SseData::Nothing => return,
        };
        let is_of_api = |event: &Value| {
            self.reader.iter().flat_map(|reader| reader.marks()).any(|mark| event.get(mark).is_some())
        };
        if text == b"[DONE]" {
            self.has_had_event = true;
            self.reply.is_complete = true;
            if !self.is_in_progress() {
                self.reply.end_all();
            }
        } else if let (Some(event), Some(reader)) =
            (shared.scanner.scan(text).ok().filter(is_of_api), &mut self.reader)
        {
            self.has_had_event = true;
            reader.read(event, &mut self.reply);
            if std::mem::take(&mut self.reply.has_missed_a_call) {
                self.note_unreadable(Unreadable::Unparsed, out);
            }
        } else if may_hold_a_call(text) {
            self.note_unreadable(Unreadable::Unparsed, out);
        }
        self.write_proposals(shared, out);
    }

    /// The page of an error may be anything, and holds no call.
    fn note_unreadable(&mut self, why: Unreadable, out: &mut Output) {
        if matches!(self.status, Some(..300)) {
            self.is_unread = true;
            self.has_had_event = true;
            out.count_unreadable(Side::Server, why, 0);
        }
    }

    pub fn stop_reading(&mut self, why: Unreadable, shared: &mut GatewayState, out: &mut Output) {
        self.events = None;
        self.note_unreadable(why, out);
        self.reply.cut_all();
        self.write_proposals(shared, out);
    }

    fn write_proposals(&mut self, shared: &mut GatewayState, out: &mut Output) {
        self.withholding.set(!self.reply.undecided.is_empty());
        if self.is_fetch() {
            self.turn.name_model(&self.reply.model);
        } else if self.turn.stored.is_none()
            && let Some(id) = self.reply.id.as_ref().filter(|_| self.wire.is_some_and(Wire::stores_responses))
        {
            self.turn.stored = Some(shared.stored.insert(id, self.turn.take_number(), &self.turn.context));
        }
        self.turn.write_calls(&mut self.reply, shared, out);
    }

    /// Writes its last rows. `cut_off` says why the response did not come to its end, if it did not.
    pub fn close(mut self, cut_off: Option<Reason>, shared: &mut GatewayState, out: &mut Output) {
        if let Some(events) = self.events.take().filter(|_| cut_off.is_none()) {
            if let Err(why) = events.finish(&mut |event| self.handle_event(event, shared, out)) {
                self.note_unreadable(why, out);
            }
            // A stream that is resumed after its last event has no more.
            if !self.has_had_event && !self.is_fetch() {
                self.note_unreadable(Unreadable::Unparsed, out);
            }
        }
        let is_in_progress = self.is_in_progress();
        self.finish_open_calls(shared, out);
        let shows_end = self.reply.has_ended && self.turn.claim(Fact::End, shared);
        let has_usage = self.reply.usage.input.or(self.reply.usage.output).is_some();
        let shows_usage = has_usage && self.turn.claim(Fact::Usage, shared);
        if !shows_usage {
            self.reply.usage = Usage::default();
        }
        let ending = self.ending(cut_off);
        let has_news = shows_end || shows_usage || self.is_unread || self.turn.number.is_some();
        let open = match self.row {
            OwnRow::Open(slot) => shared.open_rows.remove(slot),
            OwnRow::Draft(row) => has_news.then(|| opened(row, &mut self.turn)),
        };
        let Some(mut open) = open else { return };
        let has_succeeded = matches!(ending, Ending::Answered(Status::Ok, _))
            || (is_in_progress && self.reply.error.is_none());
        ending.add_to(&mut open, self.began, out);
        rows::add_reply(&self.reply, &mut open.row);
        open.row.summary.number(Key::Proposals, self.turn.proposals);
        open.row.summary.flag_if(Key::InProgress, is_in_progress).flag_if(Key::Unread, self.is_unread);
        open.row.details.optional_number(Key::HttpStatus, self.status);
        if self.status.is_some() && !out.is_sealing() {
            let digest = Digest::Bytes(self.response_hash.finalize().into());
            open.row.details.digest(Key::ResponseDigest, &digest);
        }
        out.finish_row(Event::ModelCall, Some(open.id), &open.row);
        self.turn.finish(has_succeeded, shared);
    }

    /// The open calls of a response that is in progress wait for the stream that resumes it. Any others were cut short.
    fn finish_open_calls(&mut self, shared: &mut GatewayState, out: &mut Output) {
        if !self.is_in_progress() {
            self.reply.cut_all();
            self.write_proposals(shared, out);
        }
        // A poll has no newer pieces than a stream that runs beside it.
        if let Some(handle) =
            self.turn.stored.filter(|_| self.reply.is_background && self.reply.open.has_changed)
        {
            shared.stored.suspend(handle, std::mem::take(&mut self.reply.open));
        }
    }

    fn ending(&self, cut_off: Option<Reason>) -> Ending<'static> {
        match (self.status, cut_off) {
            (Some(status @ 300..), _) => Ending::Failed(Reason::HttpStatus(status)),
            _ if self.reply.error.is_some() => Ending::Answered(Status::Error, None),
            (_, Some(Reason::NotForwarded)) => Ending::Unanswered(Reason::NotForwarded),
            // Clients often leave as soon as they have the last event.
            _ if self.reply.is_complete => Ending::Answered(Status::Ok, None),
            (_, Some(Reason::ClientDisconnected)) => Ending::Cancelled(cut_off),
            (_, Some(reason)) => Ending::Unanswered(reason),
            (_, None) if self.is_unread => Ending::Answered(Status::Ok, None),
            (_, None) => Ending::Unanswered(Reason::StreamEnded),
        }
    }
}

fn opened(mut row: RowBuilder, turn: &mut Turn) -> OpenRow {
    turn.add_origin(&mut row);
    OpenRow::new(RowId::Exchange(turn.take_number()), row)
}

/// In every API a call lies inside other objects. Servers keep a stream alive with events such as `ping` or `{}`.
fn may_hold_a_call(event: &[u8]) -> bool {
    memchr::memchr_iter(b'{', event).nth(1).is_some()
}
