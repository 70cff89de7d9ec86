//! What each JSON-RPC message means for the session's open requests.

use std::collections::HashMap;

use super::answer::Answer;
use super::identity::Identities;
use super::message::{Invocation, Message, Reply};
use super::pairing::{Address, Id, Match, RequestTable};
use super::request::{self, Pairing, Params, Request, RequestKind, Subject, TaskName};
use super::rounds::Rounds;
use super::route::Route;
use super::tasks::{self, Tasks};
use super::tools;
use crate::fault::Fault;
use crate::format::{EndReason, Event, OpenRow, OpenRows, Reason, RowBuilder, Status, Via};
use crate::json::Value;
use crate::protocol::ExchangeId;
use crate::protocol::output::{Output, Payload};
use crate::protocol::tool_call::{Ending, ToolCall};
use crate::protocol::{Side, Uptime, limits};

#[derive(Default)]
pub struct Requests {
    /// The rows of the requests in `open`, and the outcomes that `tasks` holds.
    pub open_rows: OpenRows,
    open: RequestTable,
    /// Calls that were cancelled, or that a bridge gave up on. The server may answer them all the same.
    cancelled: RequestTable,
    /// The requests that were made in each HTTP exchange, until it is closed.
    by_exchange: HashMap<ExchangeId, Vec<Address>>,
    pub identities: Identities,
    rounds: Rounds,
    tasks: Tasks,
    pub call_count: u64,
    /// Counts the requests that have a row and are not calls.
    pub request_count: u64,
    fault: Option<Fault>,
}

impl Requests {
    pub fn new(fault: Option<Fault>) -> Self {
        Self { fault, ..Self::default() }
    }

    pub fn handle_message(&mut self, route: Route, message: Message, out: &mut Output) {
        match message {
            Message::Invokes(invocation) => self.handle_invocation(route, invocation, out),
            Message::Answers { id: Some(id), reply } => self.handle_answer(route, id, reply, out),
            Message::Answers { id: None, .. } => {}
        }
    }

    pub fn next_timeout(&self) -> Option<Uptime> {
        self.tasks.next_timeout()
    }

    pub fn handle_timeout(&mut self, out: &mut Output) {
        self.tasks.handle_timeout(&mut self.open_rows, out);
    }

    pub fn finish(&mut self, reason: EndReason, out: &mut Output) {
        while let Some(request) = self.open.take_oldest() {
            if self.fault != Some(Fault::NoFlush) {
                self.end(&request, Ending::Unanswered(Reason::SessionEnded(reason)), None, out);
            }
        }
        self.tasks.finish(&mut self.open_rows, out);
    }

    /// Whether any request that was made in an HTTP exchange still waits for its answer.
    pub fn has_open(&self, exchange: ExchangeId) -> bool {
        self.by_exchange.get(&exchange).into_iter().flatten().any(|address| self.open.get(address).is_some())
    }

    /// Forgets a closed exchange if none of its requests waits any more, and returns whether it did.
    pub fn forget_if_answered(&mut self, exchange: ExchangeId) -> bool {
        let is_answered = !self.has_open(exchange);
        if is_answered {
            self.by_exchange.remove(&exchange);
        }
        is_answered
    }

    /// Ends the requests of an HTTP exchange that still wait for their answers.
    pub fn close_exchange(&mut self, exchange: ExchangeId, ending: Ending, out: &mut Output) {
        for address in self.by_exchange.remove(&exchange).unwrap_or_default() {
            if let Some((_, request)) = self.open.take(&address, Match::Exact) {
                self.end(&request, ending, None, out);
            }
        }
    }

    /// Ends a stdio client's request to which the bridge has given an error of its own.
    pub fn answered_by_bridge(&mut self, id: Id, reason: Reason, out: &mut Output) {
        let address = Address::new(Side::Client, Route::stdio(Side::Client), id);
        let Some((address, request)) = self.open.take(&address, Match::Exact) else { return };
        self.end(&request, Ending::AnsweredByBridge(reason), None, out);
        if reason.leaves_doubt() {
            self.expect_late_answer(address, request, out);
        }
    }

    fn handle_invocation(&mut self, route: Route, invocation: Invocation, out: &mut Output) {
        let method = invocation.method.bytes().unwrap_or_default();
        match (route.from, method.as_ref()) {
            (_, b"notifications/cancelled") => self.handle_cancellation(route, invocation, out),
            (Side::Server, b"notifications/tasks" | b"notifications/tasks/status") => {
                if let Some(state) = invocation.params {
                    self.tasks.handle_state(route.mcp_session, state, &mut self.open_rows, out);
                }
            }
            (from, method) => {
                self.handle_request(RequestKind::of(from, method, invocation), route, invocation, out)
            }
        }
    }

    fn handle_request(&mut self, kind: RequestKind, route: Route, invocation: Invocation, out: &mut Output) {
        let Some(id) = invocation.id.map(Id::of) else {
            // Any other notification has no row. But servers do run a call that has no id.
            if kind == RequestKind::Call {
                let request = self.begin(kind, route, None, invocation, out);
                self.end(&request, Ending::Unanswered(Reason::NoId), None, out);
            }
            return;
        };
        let mut request = self.begin(kind, route, Some(id.text(&mut itoa::Buffer::new())), invocation, out);
        let address = Address::new(route.from, route, id);
        if self.cancelled.get(&address).is_some() {
            // An answer under this id may be the late answer to the cancelled call.
            request.pairing = Pairing::Ambiguous;
        }
        if let Some(exchange) = address.route.exchange {
            self.by_exchange.entry(exchange).or_default().push(address.clone());
        }
        self.open.insert(address, request);
        while limits::too_many_open(self.open.len(), self.open.bytes())
            && let Some(oldest) = self.open.take_oldest()
        {
            out.gaps.forgotten += 1;
            self.end(&oldest, Ending::Unanswered(Reason::OpenRequestLimit), None, out);
        }
    }

    /// Reads a request, and opens its row if it has one.
    fn begin(
        &mut self,
        kind: RequestKind,
        route: Route,
        rpc_id: Option<&[u8]>,
        invocation: Invocation,
        out: &mut Output,
    ) -> Box<Request> {
        let params = Params::of(invocation);
        let mut request = Box::new(Request::new(kind, out.now.uptime));
        request.revision = self.identities.revision_of(params.meta);
        if route.from == Side::Client {
            request.introduction = self.identities.introduction(kind, invocation, params.meta, out);
            request.size = request.introduction.as_ref().map_or(0, |introduction| introduction.fields.size());
        }
        if kind == RequestKind::TaskResult {
            request.task = invocation.param("taskId").map(|id| Box::new(TaskName::new(id, out)));
        }
        if !kind.has_row() {
            return request;
        }

        let mut open;
        (open, request.subject) = match kind {
            RequestKind::Call => self.begin_call_row(params.call, rpc_id, out),
            _ => {
                self.request_count += 1;
                request::begin_row(self.request_count, route.from, rpc_id, invocation, out)
            }
        };
        if let Some(meta) = params.meta {
            request::add_outside_ids(meta, &mut open.row.details);
        }
        if params.may_be_retry {
            self.rounds.link(route.mcp_session, &mut request, invocation, &mut open.row, out);
        }
        if let Some(introduction) = &request.introduction {
            open.if_abandoned = introduction.fields.clone();
        }
        request.size += open.row.size() + request.subject.tool.as_ref().map_or(0, |tool| tool.len());
        request.row = Some((open.id, self.open_rows.insert(open)));
        request
    }

    fn begin_call_row(
        &mut self,
        call: ToolCall,
        rpc_id: Option<&[u8]>,
        out: &mut Output,
    ) -> (OpenRow, Subject) {
        self.call_count += 1;
        let (open, arguments) = call.begin_row(self.call_count, rpc_id, out);
        if self.fault == Some(Fault::LogOnRequest) {
            let mut premature = open.clone();
            Ending::Answered(Status::Ok, None).add_to(&mut premature, out.now.uptime, out);
            out.finish_row(Event::ToolCall, None, &premature.row);
        }
        let tool = call.name.and_then(Value::bytes).map(Box::from);
        (open, Subject { tool, target: None, arguments: Some(arguments) })
    }

    /// Writes the rows of a request that has ended. `task_id` is that of the task that its answer announces.
    fn end(&mut self, request: &Request, ending: Ending, task_id: Option<Value>, out: &mut Output) {
        let is_handshake = self.identities.record(request, ending, out);
        if let Some(mut open) = self.take_row(request)
            && !is_handshake
        {
            ending.add_to(&mut open, request.began, out);
            if let Some(id) = task_id {
                out.payload(Payload::TaskId, id, &mut open.row);
            }
            request.pairing.add_to(&mut open.row.details);
            self.identities.announced.add_own(request.revision, &mut open.row.details);
            out.finish_row(open.id.event(), Some(open.id), &open.row);
        }
    }

    fn take_row(&mut self, request: &Request) -> Option<OpenRow> {
        let (_, slot) = request.row?;
        self.open_rows.remove(slot)
    }

    fn handle_answer(&mut self, route: Route, id: Value, reply: Reply, out: &mut Output) {
        let address = Address::new(route.from.other(), route, Id::of(id));
        for how in [Match::Exact, Match::OtherSpelling, Match::OtherExchange] {
            // Without an MCP session, another exchange may well be another client's.
            if how == Match::OtherExchange && route.mcp_session.is_none() {
                return;
            }
            if let Some((_, request)) = self.open.take(&address, how) {
                return self.answered(route, &request, reply, out);
            }
            if let Some((_, request)) = self.cancelled.take(&address, how) {
                return self.answered_late(route, &request, Answer::of(reply), out);
            }
        }
    }

    fn answered(&mut self, route: Route, request: &Request, reply: Reply, out: &mut Output) {
        let answer = Answer::of(reply);
        if let RequestKind::ListTools { first_page } = request.kind {
            self.identities.record(request, answer.ending(), out);
            self.take_row(request);
            return tools::record(request, reply, first_page, out);
        }
        self.end(request, answer.ending(), answer.task_id(), out);
        if let Some(task) = &request.task {
            self.tasks.handle_result(route.mcp_session, task, reply, &mut self.open_rows, out);
        } else if matches!(request.kind, RequestKind::TaskPoll | RequestKind::TaskCancel) {
            // The result is the state of one task or, for `tasks/list`, holds a list of them.
            let Some(result) = reply.result() else { return };
            let listed = result.get("tasks").into_iter().flat_map(Value::elements);
            for state in [result].into_iter().chain(listed) {
                self.tasks.handle_polled(route.mcp_session, state, &mut self.open_rows, out);
            }
        } else {
            self.follow_up(route, request, answer, out);
        }
    }

    /// Writes the `tool_outcome` of a call that was cancelled, and then answered after all.
    fn answered_late(&mut self, route: Route, request: &Request, answer: Answer, out: &mut Output) {
        let mut row = RowBuilder::new();
        request.add_call_name(&mut row.summary);
        tasks::add_outcome(Via::Late, answer, Some(request.began), &mut row, out);
        if let Some(id) = answer.task_id() {
            out.payload(Payload::TaskId, id, &mut row);
        }
        request.pairing.add_to(&mut row.details);
        out.finish_row(Event::ToolOutcome, None, &row);
        self.follow_up(route, request, answer, out);
    }

    /// Remembers a request whose answer was not its real end: it asks for a retry, or announces a task.
    fn follow_up(&mut self, route: Route, request: &Request, answer: Answer, out: &mut Output) {
        if let (Status::InputRequired, Some(result)) = (answer.status, answer.payload) {
            self.rounds.expect_retry(route.mcp_session, request, result, out);
        }
        if let (RequestKind::Call, Some(state), Some(id)) = (request.kind, answer.task, answer.task_id()) {
            let name = TaskName::new(id, out);
            self.tasks.handle_created(route.mcp_session, name, request, &mut self.open_rows, out);
            self.tasks.handle_state(route.mcp_session, state, &mut self.open_rows, out);
        }
    }

    fn handle_cancellation(&mut self, route: Route, notification: Invocation, out: &mut Output) {
        let Some(id) = notification.param("requestId") else { return };
        let Some((address, request)) = self.take_cancelled(route, Id::of(id)) else { return };
        self.end(&request, Ending::Cancelled(None), None, out);
        self.expect_late_answer(address, request, out);
    }

    /// Remembers a call that has its row, in case the server answers it after all.
    fn expect_late_answer(&mut self, address: Address, mut request: Box<Request>, out: &mut Output) {
        if request.kind != RequestKind::Call {
            return;
        }
        request.introduction = None;
        request.size = request.subject.tool.as_ref().map_or(0, |tool| tool.len());
        self.cancelled.insert(address, request);
        while self.cancelled.len() > limits::REMEMBERED || self.cancelled.bytes() > limits::OPEN_BYTES {
            self.cancelled.take_oldest();
            out.gaps.forgotten += 1;
        }
    }

    /// Removes the open request that a cancellation names.
    fn take_cancelled(&mut self, route: Route, id: Id) -> Option<(Address, Box<Request>)> {
        let address = Address::new(route.from, route, id);
        let own =
            [Match::Exact, Match::OtherSpelling].into_iter().find_map(|how| self.open.take(&address, how));
        if own.is_some() {
            return own;
        }
        if route.from == Side::Server {
            // From 2026-07-28, a server ends a subscription by cancelling the client's request.
            let address = Address::new(Side::Client, route, address.id);
            self.open.get(&address).filter(|request| request.kind == RequestKind::Listen)?;
            return self.open.take(&address, Match::Exact);
        }
        // On HTTP a client's cancellation comes in an exchange of its own.
        route.exchange?;
        let (address, mut request) = self.open.take(&address, Match::OtherExchange)?;
        if route.mcp_session.is_none() {
            // Nothing shows that the request was this client's.
            request.pairing = Pairing::Ambiguous;
        }
        Some((address, request))
    }
}
