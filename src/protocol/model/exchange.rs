//! One request to a model with its response, and the rows that they give.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sha2::{Digest as _, Sha256};

use super::api::{self, Purpose};
use super::awaiting::Awaiting;
use super::events::{EventText, Events};
use super::history::{History, label};
use super::reply::{Reply, ReplyReader};
use super::results::Results;
use super::retries::{Attempt, Retries};
use super::rows::{self, add_text};
use super::traffic::{ModelRequest, ModelResponseHead};
use crate::format::{Api, Event, Fields, Key, OpenRow, OpenRows, Reason, RowBuilder, RowId, Slot, Status};
use crate::json::{Canon, Digest, Kind, Scanner, Value, strip_bom};
use crate::protocol::http::{BodyReader, Holding, Undecodable, Withholding};
use crate::protocol::output::{Fingerprint, Output, Payload};
use crate::protocol::tool_call::Ending;
use crate::protocol::{Side, Uptime, conversation_digest, limits};

/// A response with more calls than this is read no further.
const MOST_CALLS: usize = 10_000;
/// A call stays undecided for no more bytes of its response than this. `--fail-closed` keeps those in memory.
const LONGEST_UNDECIDED: usize = 1 << 20;

/// What all the exchanges of a gateway share.
pub struct Shared {
    pub open_rows: OpenRows,
    pub max_frame: usize,
    results: Results,
    retries: Retries,
    scanner: Scanner,
    /// How many have begun. Another thread may read it.
    pub exchanges: Arc<AtomicU64>,
    proposals: u64,
}

impl Shared {
    pub fn new(max_frame: usize) -> Self {
        Self {
            open_rows: OpenRows::default(),
            max_frame,
            results: Results::new(),
            retries: Retries::new(),
            scanner: Scanner::with_limit(limits::FRAME_VALUES),
            exchanges: Arc::default(),
            proposals: 0,
        }
    }
}

#[derive(Default)]
pub struct Exchange {
    number: u64,
    slot: Slot,
    began: Uptime,
    conversation: Option<Digest>,
    /// The fields that each of its rows has.
    origin: Fields,
    /// Where its proposals stand in the conversation, as [`Awaiting`] has it.
    results_before: usize,
    history_label: Option<Fingerprint>,
    attempt: Attempt,
    first_proposal: Option<u64>,
    status: Option<u16>,
    /// `None` for an unknown API.
    reader: Option<Box<dyn ReplyReader>>,
    /// `None` before the response, and when it cannot be read any further.
    events: Option<Events>,
    reply: Reply,
    response_hash: Sha256,
    withholding: Withholding,
    /// The bytes of the response that have come while a call was undecided.
    undecided_bytes: usize,
    /// An event has been understood, or counted as unreadable.
    has_had_event: bool,
    proposals: u64,
    /// Part of it could not be read, so a proposal or a result may have no row.
    is_unread: bool,
}

impl Holding for Exchange {
    fn held(&self) -> usize {
        self.events.as_ref().map_or(0, Events::held) + self.reply.held()
    }
}

impl Exchange {
    /// Opens its `model_call` row, and writes a row for each new result in the request.
    pub fn begin(request: ModelRequest, shared: &mut Shared, out: &mut Output) -> Self {
        let mut exchange = Self {
            number: shared.exchanges.fetch_add(1, Relaxed) + 1,
            slot: shared.open_rows.next_slot(),
            began: out.now.uptime,
            conversation: request.session_id.as_deref().and_then(conversation_digest),
            is_unread: request.purpose == Purpose::Unknown,
            ..Self::default()
        };
        exchange.origin.number(Key::Exchange, exchange.number);
        if let Some(conversation) = &exchange.conversation {
            exchange.origin.digest(Key::HarnessSessionDigest, conversation);
        }
        if let Some(subagent) = &request.subagent {
            // Readers know a subagent's row by its `agent_id`.
            exchange.origin.text(Key::AgentId, subagent.id.as_ref().unwrap_or(&subagent.kind));
            exchange.origin.text(Key::AgentType, &subagent.kind);
        }
        let mut row = RowBuilder::new();
        if let Purpose::Turn { api, model } = &request.purpose {
            exchange.reader = Some(api::reader(*api));
            row.summary.text(Key::Api, api.word());
            add_text(&mut exchange.origin, Key::Model, model);
            if let Err(why) = exchange.read_request(*api, &request, &mut row, shared, out) {
                exchange.is_unread = true;
                count_unreadable(Side::Client, why, out);
            }
        }
        row.details.text(Key::Upstream, &request.upstream);
        // A plain digest of a body would confirm a guess of the sealed payloads in it.
        if let Some(body) = request.body.as_ref().filter(|_| !out.is_sealing()) {
            row.details.digest(Key::RequestDigest, &Digest::of_bytes(body));
        }
        out.add_started(&mut row.details);
        row.details.extend(exchange.origin.all());
        shared.open_rows.insert(OpenRow::new(RowId::Exchange(exchange.number), row));
        exchange
    }

    fn read_request(
        &mut self,
        api: Api,
        request: &ModelRequest,
        row: &mut RowBuilder,
        shared: &mut Shared,
        out: &mut Output,
    ) -> Result<(), Undecodable> {
        let body = request.body.as_ref().ok_or(Undecodable::TooLarge)?;
        let text = BodyReader::read_whole(body, request.coding, shared.max_frame)?;
        let object = shared.scanner.scan(strip_bom(&text)).ok().and_then(|body| body.of_kind(Kind::Object));
        let history = api::history(api, object.ok_or(Undecodable::Damaged)?);

        if self.conversation.is_none()
            && let Some(conversation) = history.session_id.as_deref().and_then(conversation_digest)
        {
            self.conversation = Some(conversation);
            self.origin.digest(Key::HarnessSessionDigest, &conversation);
        }
        add_text(&mut self.origin, Key::TurnId, &history.turn_id);
        if self.origin.all().get(Key::Model).is_none() {
            add_text(&mut self.origin, Key::Model, &history.model);
        }
        let end = history.end();
        self.results_before = if history.is_kept_by_provider() { 0 } else { end.results };
        // The next request will name this one's response, and not the response that this one names.
        self.history_label = history.continues.is_none().then(|| history.origin_of(end, self.conversation));
        self.attempt = shared.retries.begin(&history);
        let retrying = (&mut shared.retries, &mut self.attempt);
        for new in shared.results.take_new(&history, self.conversation, retrying, out) {
            self.finish_row(Event::ToolResult, rows::result(&new, &history, out), out);
        }
        self.add_new_prompt(&history, row, &mut shared.retries, out);
        if let Some(tools) = history.tools {
            row.details.digest(Key::ToolsDigest, &Canon::default().digest(tools));
        }
        Ok(())
    }

    /// Several texts are recorded as a list.
    fn add_new_prompt(
        &mut self,
        history: &History,
        row: &mut RowBuilder,
        retries: &mut Retries,
        out: &mut Output,
    ) {
        let texts: Vec<_> = history.prompts.iter().map(|prompt| prompt.raw()).collect();
        let text = match texts[..] {
            [] => return,
            [text] => text.to_vec(),
            _ => [b"[", &texts.join(&b',')[..], b"]"].concat(),
        };
        let end = history.end();
        let model_items = Fingerprint::of_bytes(&history.model_items.to_be_bytes());
        let origin = history.origin_of(end, self.conversation);
        let identity = Fingerprint::of_all([Some(origin), Some(model_items), end.prompts]);
        if !retries.take_over(identity, &mut self.attempt)
            && let Ok(prompt) = Scanner::default().scan(&text)
        {
            self.attempt.carry(identity);
            out.payload(Payload::UserPrompt, prompt, row);
        }
    }

    fn finish_row(&self, evt: Event, mut row: RowBuilder, out: &mut Output) {
        out.add_started(&mut row.details);
        row.details.extend(self.origin.all());
        out.finish_row(evt, None, &row);
    }

    pub fn handle_head(&mut self, head: ModelResponseHead, shared: &Shared) {
        self.status = Some(head.status);
        self.withholding = head.withholding;
        self.events = self.reader.as_ref().map(|_| Events::new(head.coding, shared.max_frame));
    }

    pub fn read_body(&mut self, bytes: &[u8], shared: &mut Shared, out: &mut Output) {
        self.response_hash.update(bytes);
        let Some(mut events) = self.events.take() else { return };
        let read = events.feed(bytes, &mut |event| self.handle_event(event, shared, out));
        match read {
            Err(why) => self.stop_reading(why, shared, out),
            Ok(()) if self.is_over_limits(shared) => self.stop_reading(Undecodable::TooLarge, shared, out),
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

    fn is_over_limits(&self, shared: &Shared) -> bool {
        self.reply.held() > shared.max_frame || self.reply.begun > MOST_CALLS
    }

    fn handle_event(&mut self, event: EventText, shared: &mut Shared, out: &mut Output) {
        let text = match event {
            // One compressed chunk can hold any number of events.
            _ if self.is_over_limits(shared) => return,
            Ok(text) => text.trim_ascii(),
            Err(why) => return self.note_unreadable(why, out),
        };
        let is_of_api = |event: &Value| {
            self.reader.iter().flat_map(|reader| reader.marks()).any(|mark| event.get(mark).is_some())
        };
        if text == b"[DONE]" {
            self.has_had_event = true;
            self.reply.is_complete = true;
            for position in self.reply.open_positions() {
                self.reply.end(position);
            }
        } else if let (Some(event), Some(reader)) =
            (shared.scanner.scan(text).ok().filter(is_of_api), &mut self.reader)
        {
            self.has_had_event = true;
            reader.read(event, &mut self.reply);
        } else if may_hold_a_call(text) {
            self.note_unreadable(Undecodable::Damaged, out);
        }
        self.write_proposals(shared, out);
    }

    /// The page of an error may be anything, and holds no call.
    fn note_unreadable(&mut self, why: Undecodable, out: &mut Output) {
        if matches!(self.status, Some(..300)) {
            self.is_unread = true;
            self.has_had_event = true;
            count_unreadable(Side::Server, why, out);
        }
    }

    pub fn stop_reading(&mut self, why: Undecodable, shared: &mut Shared, out: &mut Output) {
        self.events = None;
        self.note_unreadable(why, out);
        self.cut_open_calls(shared, out);
    }

    fn cut_open_calls(&mut self, shared: &mut Shared, out: &mut Output) {
        for position in self.reply.open_positions() {
            self.reply.cut(position);
        }
        self.write_proposals(shared, out);
    }

    fn write_proposals(&mut self, shared: &mut Shared, out: &mut Output) {
        self.withholding.set(!self.reply.undecided.is_empty());
        for call in std::mem::take(&mut self.reply.ended) {
            if call.approved_as.is_some() {
                let proposal = shared.results.proposals.take(&call.approved_as, |_| true);
                let row = rows::approved_call(&call, proposal.as_ref(), &mut shared.scanner, out);
                self.finish_row(Event::ToolResult, row, out);
                continue;
            }
            self.proposals += 1;
            shared.proposals += 1;
            self.first_proposal.get_or_insert(shared.proposals);
            let (mut row, arguments) = rows::proposal(&call, &mut shared.scanner, out);
            row.details.number(Key::Proposal, shared.proposals);
            add_text(&mut row.details, Key::FallbackModel, &self.reply.fallback_model);
            self.finish_row(Event::ToolProposed, row, out);
            if !call.is_hosted || call.needs_approval {
                shared.results.proposals.insert(Awaiting {
                    number: shared.proposals,
                    exchange: self.number,
                    id: call.id,
                    name: call.name,
                    arguments,
                    conversation: self.conversation,
                    results_before: self.results_before,
                    origins: [self.history_label, label(&self.reply.id)],
                    is_of_failed_exchange: false,
                });
            }
        }
    }

    /// Writes its last rows. `cut_off` says why the response did not come to its end, if it did not.
    pub fn close(mut self, cut_off: Option<Reason>, shared: &mut Shared, out: &mut Output) {
        if let Some(events) = self.events.take().filter(|_| cut_off.is_none()) {
            events.finish(&mut |event| self.handle_event(event, shared, out));
            if !self.has_had_event {
                self.note_unreadable(Undecodable::Damaged, out);
            }
        }
        self.cut_open_calls(shared, out);
        let Some(mut open) = shared.open_rows.remove(self.slot) else { return };
        let ending = self.ending(cut_off);
        if matches!(ending, Ending::Answered(Status::Ok, _)) {
            shared.retries.note_success(self.attempt, self.number);
        } else {
            shared.retries.note_failure(self.attempt);
            if let Some(first) = self.first_proposal {
                shared.results.proposals.note_failure(self.number, first);
            }
        }
        ending.add_to(&mut open, self.began, out);
        rows::add_reply(&self.reply, &mut open.row);
        open.row.summary.number(Key::Proposals, self.proposals);
        if self.is_unread {
            open.row.summary.flag(Key::Unread, true);
        }
        if let Some(status) = self.status {
            open.row.details.number(Key::HttpStatus, status);
            if !out.is_sealing() {
                open.row
                    .details
                    .digest(Key::ResponseDigest, &Digest::Bytes(self.response_hash.finalize().into()));
            }
        }
        out.finish_row(Event::ModelCall, Some(open.id), &open.row);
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

/// In every API a call lies inside other objects. Servers keep a stream alive with events such as `ping` or `{}`.
fn may_hold_a_call(event: &[u8]) -> bool {
    memchr::memchr_iter(b'{', event).nth(1).is_some()
}

fn count_unreadable(from: Side, why: Undecodable, out: &mut Output) {
    match why {
        Undecodable::TooLarge => out.count_oversize(from, 0),
        Undecodable::Damaged => out.count_unparsed(from, 0),
    }
}
