//! The rows that an exchange gives before its own: the results in its request, and the calls in its response.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::api::Wire;
use super::awaiting::Awaiting;
use super::history::{History, label};
use super::reply::{Proposal, Reply};
use super::retries::{Attempt, Retries};
use super::rows;
use super::shared::GatewayState;
use super::stored::{Context, Fact, Handle};
use super::traffic::ModelRequest;
use crate::format::{Event, Fields, Key, RowBuilder};
use crate::json::{Canon, Kind, Scanner, strip_bom};
use crate::protocol::http::BodyReader;
use crate::protocol::output::{Fingerprint, Output, Payload};
use crate::protocol::{Unreadable, conversation_digest};

#[derive(Default)]
pub struct Turn {
    /// The exchange's number. A fetch gets one only with its first row, since most polls bring nothing new.
    pub number: Option<u64>,
    /// The gateway's count of exchanges.
    exchanges: Arc<AtomicU64>,
    pub context: Context,
    /// Set once the response is known to be one that can be fetched.
    pub stored: Option<Handle>,
    pub proposals: u64,
    first_proposal: Option<u64>,
    attempt: Attempt,
}

impl Turn {
    /// Begins with what the request's headers say.
    pub fn new(request: &ModelRequest, shared: &GatewayState) -> Self {
        let conversation = request.session_id.as_deref().and_then(conversation_digest);
        let mut fields = Fields::default();
        if let Some(conversation) = &conversation {
            fields.digest(Key::HarnessSessionDigest, conversation);
        }
        if let Some(subagent) = &request.subagent {
            // Readers know a subagent's row by its `agent_id`.
            fields.text(Key::AgentId, subagent.id.as_ref().unwrap_or(&subagent.kind));
            fields.text(Key::AgentType, &subagent.kind);
        }
        let context = Context { conversation, fields, ..Context::default() };
        Self { exchanges: shared.exchanges.clone(), context, ..Self::default() }
    }

    pub fn take_number(&mut self) -> u64 {
        *self.number.get_or_insert_with(|| self.exchanges.fetch_add(1, Relaxed) + 1)
    }

    /// Names the model in the rows from here on, unless they name one already.
    pub fn name_model(&mut self, model: &Option<String>) {
        if self.context.fields.all().get(Key::Model).is_none() {
            self.context.fields.optional_text(Key::Model, model);
        }
    }

    /// Adds the fields that each row of the exchange has.
    pub fn add_origin(&mut self, row: &mut RowBuilder) {
        row.details.number(Key::Exchange, self.take_number()).extend(self.context.fields.all());
    }

    fn finish_row(&mut self, evt: Event, mut row: RowBuilder, out: &mut Output) {
        out.add_started(&mut row.details);
        self.add_origin(&mut row);
        out.finish_row(evt, None, &row);
    }

    /// Writes a row for each new result, and adds a new prompt to the exchange's own `row`. Returns whether the request asks for a
    /// response in the background.
    pub fn read_request(
        &mut self,
        wire: Wire,
        request: &ModelRequest,
        row: &mut RowBuilder,
        shared: &mut GatewayState,
        out: &mut Output,
    ) -> Result<bool, Unreadable> {
        let body = request.body.as_ref().ok_or(Unreadable::TooLarge)?;
        let text = BodyReader::read_whole(body, request.coding, shared.max_frame)?;
        let object = shared.scanner.scan(strip_bom(&text)).ok().and_then(|body| body.of_kind(Kind::Object));
        let object = object.ok_or(Unreadable::Unparsed)?;
        let history = wire.history(object);

        let context = &mut self.context;
        if context.conversation.is_none()
            && let Some(conversation) = history.session_id.as_deref().and_then(conversation_digest)
        {
            context.conversation = Some(conversation);
            context.fields.digest(Key::HarnessSessionDigest, &conversation);
        }
        context.fields.optional_text(Key::TurnId, &history.turn_id);
        let end = history.end();
        context.results_before = if history.is_kept_by_provider() { 0 } else { end.results };
        // The next request will name this one's response, and not the response that this one names.
        context.history_label =
            history.continues.is_none().then(|| history.origin_of(end, context.conversation));
        self.name_model(&history.model);
        self.attempt = shared.retries.begin(&history);
        let retrying = (&mut shared.retries, &mut self.attempt);
        for new in shared.results.take_new(&history, self.context.conversation, retrying, out) {
            self.finish_row(Event::ToolResult, rows::result(&new, &history, out), out);
        }
        self.add_new_prompt(&history, row, &mut shared.retries, out);
        if let Some(tools) = history.tools {
            row.details.digest(Key::ToolsDigest, &Canon::default().digest(tools));
        }
        Ok(wire.stores_responses() && object.has_true("background"))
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
            _ if history.repeats_prompt => return,
            [text] => text.to_vec(),
            _ => [b"[", &texts.join(&b',')[..], b"]"].concat(),
        };
        let end = history.end();
        let model_items = Fingerprint::of_bytes(&history.model_items.to_be_bytes());
        let origin = history.origin_of(end, self.context.conversation);
        let identity = Fingerprint::of_all([Some(origin), Some(model_items), end.prompts]);
        if !retries.take_over(identity, &mut self.attempt)
            && let Ok(prompt) = Scanner::default().scan(&text)
        {
            self.attempt.carry(identity);
            out.payload(Payload::UserPrompt, prompt, row);
        }
    }

    /// Writes the rows of the calls that have ended, except those that another exchange has shown.
    pub fn write_calls(&mut self, reply: &mut Reply, shared: &mut GatewayState, out: &mut Output) {
        for call in std::mem::take(&mut reply.ended) {
            if !self.claim(Fact::Call(&call), shared) {
                continue;
            }
            if call.approved_as.is_some() {
                let proposal = shared.results.proposals.take(&call.approved_as, |_| true);
                let row = rows::approved_call(&call, proposal.as_ref(), &mut shared.scanner, out);
                self.finish_row(Event::ToolResult, row, out);
            } else {
                self.write_proposal(call, reply, shared, out);
            }
        }
        for (id, has_failed) in std::mem::take(&mut reply.run_by_provider) {
            let is_own = |proposal: &Awaiting| proposal.origins[1] == label(&reply.id);
            if let Some(proposal) = shared.results.proposals.take(&id, is_own) {
                self.finish_row(Event::ToolResult, rows::providers_result(&proposal, has_failed), out);
            }
        }
    }

    /// Whether a fact of the response is for this exchange to record.
    pub fn claim(&self, fact: Fact, shared: &mut GatewayState) -> bool {
        self.stored.is_none_or(|handle| shared.stored.claim(handle, fact))
    }

    fn write_proposal(&mut self, call: Proposal, reply: &Reply, shared: &mut GatewayState, out: &mut Output) {
        self.proposals += 1;
        shared.proposals += 1;
        self.first_proposal.get_or_insert(shared.proposals);
        let (mut row, arguments) = rows::proposal(&call, &mut shared.scanner, out);
        row.details.number(Key::Proposal, shared.proposals);
        row.details.optional_text(Key::FallbackModel, &reply.fallback_model);
        self.finish_row(Event::ToolProposed, row, out);
        if !call.is_hosted || call.needs_approval {
            let exchange = self.take_number();
            shared.results.proposals.insert(Awaiting {
                number: shared.proposals,
                exchange,
                id: call.id,
                name: call.name,
                arguments,
                conversation: self.context.conversation,
                results_before: self.context.results_before,
                origins: [self.context.history_label, label(&reply.id)],
                is_of_failed_exchange: false,
            });
        }
    }

    /// Notes whether the request has reached the model. If not, the client may send it again.
    pub fn finish(mut self, has_succeeded: bool, shared: &mut GatewayState) {
        let number = self.take_number();
        if has_succeeded {
            return shared.retries.note_success(self.attempt, number);
        }
        shared.retries.note_failure(self.attempt);
        if let Some(first) = self.first_proposal {
            shared.results.proposals.note_failure(number, first);
        }
    }
}
