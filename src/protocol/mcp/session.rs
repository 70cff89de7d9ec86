//! What each message means for the requests that are open.

use std::collections::HashMap;

use super::answer::{Answer, Ending};
use super::identity::Identities;
use super::message::{Ask, Message, Reply};
use super::pairing::{Address, Id, Pairing, Table};
use super::request::{Request, Role};
use super::rounds::Rounds;
use super::scribe::{self, Call, Options, Scribe};
use super::tasks::{TaskKey, Tasks};
use super::tools;
use crate::fault::Fault;
use crate::format::{Event, Fields, Key, Status, Via};
use crate::json::Value;
use crate::protocol::{Output, Route, Side, limits};

pub struct McpSession {
    pub scribe: Scribe,
    pub open: Table,
    /// Cancelled calls, which may be answered all the same.
    cancelled: Table,
    /// The requests of each HTTP exchange that has not been closed.
    exchanges: HashMap<u64, Vec<Address>>,
    identities: Identities,
    rounds: Rounds,
    pub tasks: Tasks,
    /// Counts what has been opened, from 1, so that the in-flight file can ask for what is new.
    pub serial: u64,
}

impl McpSession {
    pub fn new(options: Options) -> Self {
        Self {
            scribe: Scribe::new(options),
            open: Default::default(),
            cancelled: Default::default(),
            exchanges: Default::default(),
            identities: Default::default(),
            rounds: Default::default(),
            tasks: Default::default(),
            serial: 0,
        }
    }

    pub fn has_open(&self, exchange: u64) -> bool {
        self.exchanges
            .get(&exchange)
            .is_some_and(|addresses| addresses.iter().any(|address| self.open.holds(address)))
    }

    pub fn close_exchange(&mut self, exchange: u64, ending: Ending, out: &mut Output) {
        for address in self.exchanges.remove(&exchange).unwrap_or_default() {
            if let Some((_, request)) = self.open.take(&address) {
                self.end(&request, ending, out);
            }
        }
    }

    #[inline]
    pub fn message(&mut self, route: Route, message: Message, out: &mut Output) {
        match message {
            Message::Asks(ask) => self.ask(route, ask, out),
            Message::Answers { id: Some(id), reply } => self.answer(route, id, reply, out),
            Message::Answers { id: None, .. } => {}
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn ask(&mut self, route: Route, ask: Ask, out: &mut Output) {
        let role = match (route.from, ask.method.bytes().unwrap_or_default().as_ref()) {
            (Side::Client, b"tools/call") => Role::Call,
            (_, b"notifications/cancelled") => return self.cancel(route, ask, out),
            (Side::Server, b"notifications/tasks" | b"notifications/tasks/status") => {
                return self.task_state(route, ask.params, out);
            }
            _ if ask.id.is_none() => return,
            (Side::Client, b"initialize") => Role::Initialize,
            (Side::Client, b"server/discover") => Role::Discover,
            (Side::Client, b"tools/list") => Role::ListTools { first_page: ask.param("cursor").is_none() },
            (Side::Client, b"tasks/get" | b"tasks/list") => Role::TaskPoll,
            (Side::Client, b"tasks/result") => {
                Role::TaskResult(ask.param("taskId").map(|id| self.scribe.canon.digest(id)))
            }
            (Side::Client, b"tasks/cancel") => Role::TaskCancel,
            (_, b"ping" | b"tasks/get" | b"tasks/list" | b"tasks/result") => Role::Silent,
            _ => Role::Other,
        };
        let id = ask.id.map(|id| Id::of(id, &mut self.scribe.canon));
        let request = self.begin(role, route, id.as_ref(), ask, out);
        if role == Role::Call && self.scribe.options.fault == Some(Fault::LogOnRequest) {
            self.end(&request, Ending::Answered(Answer::plain(Status::Ok, None)), out);
        }
        match id {
            Some(id) => self.open(Address::new(route.from, route, id), request, out),
            // Servers do run such a call, and have no way to answer it.
            None => self.end(&request, Ending::Unanswered("no_id"), out),
        }
    }

    #[inline]
    fn begin(&mut self, role: Role, route: Route, id: Option<&Id>, ask: Ask, out: &Output) -> Box<Request> {
        let ([mut name, mut arguments, mut meta], mut is_retry) = ([None; 3], false);
        for (key, value) in ask.params.into_iter().flat_map(Value::members) {
            match key.bytes().as_deref() {
                Some(b"name") => name = Some(value),
                Some(b"arguments") => arguments = Some(value),
                Some(b"_meta") => meta = Some(value),
                Some(b"requestState" | b"inputResponses") => is_retry = true,
                _ => {}
            }
        }
        let mut request = match role {
            Role::Call => self.scribe.call(id, Call { name, arguments }, out.at),
            _ if role.is_recorded() => self.scribe.request(role, route.from, id, ask, out.at),
            _ => self.scribe.blank(role, None, out.at),
        };
        if let Some(meta) = meta {
            context(meta, &mut request.fields);
        }
        if is_retry {
            self.rounds.link(route.conversation, &mut request, ask, &mut self.scribe);
        }
        if route.from == Side::Client {
            self.identities.note(&mut request, ask, meta, &mut self.scribe.canon);
        }
        request
    }

    pub fn open(&mut self, address: Address, mut request: Box<Request>, out: &mut Output) {
        if self.cancelled.holds(&address) {
            request.pairing = Pairing::Ambiguous;
        }
        if address.route.exchange != 0 {
            self.exchanges.entry(address.route.exchange).or_default().push(address.clone());
        }
        let serial = self.next_serial();
        self.open.insert(serial, address, request);
        while self.open.len() > limits::OPEN_REQUESTS
            || (self.open.bytes() > limits::OPEN_BYTES && self.open.len() > 1)
        {
            let Some((_, oldest)) = self.open.take_oldest() else { break };
            out.gaps.forgotten += 1;
            self.end(&oldest, Ending::Unanswered("limit:open_requests"), out);
        }
    }

    /// Writes the rows for a request that has ended.
    #[inline]
    pub fn end(&mut self, request: &Request, ending: Ending, out: &mut Output) {
        if !self.introduce(request, ending, out) && request.role.is_recorded() {
            self.scribe.finish(request, ending, out);
        }
    }

    /// Records the identity that a request claims. True if that was the request's own row.
    #[inline]
    fn introduce(&mut self, request: &Request, ending: Ending, out: &mut Output) -> bool {
        let answer = if let Ending::Answered(answer) = ending { Some(answer) } else { None };
        (request.introduction.is_some() || request.role == Role::Discover)
            && self.identities.record(request, answer, &mut self.scribe.canon, out)
    }

    fn answer(&mut self, route: Route, id: Value, reply: Reply, out: &mut Output) {
        let address = Address::new(route.from.other(), route, Id::of(id, &mut self.scribe.canon));
        let ways: [fn(&mut Table, &Address) -> _; 3] =
            [Table::take, Table::take_loosely, Table::take_from_any_exchange];
        // Outside a session, another exchange belongs to another client.
        for take in &ways[..if route.conversation == 0 { 2 } else { 3 }] {
            if let Some((_, request)) = take(&mut self.open, &address) {
                self.answered(route, &request, reply, out);
                return self.scribe.recycle(request);
            }
            if let Some((_, request)) = take(&mut self.cancelled, &address) {
                return self.answered_late(route, &request, reply, out);
            }
        }
    }

    #[inline]
    fn answered(&mut self, route: Route, request: &Request, reply: Reply, out: &mut Output) {
        let answer = Answer::of(reply);
        if let Role::ListTools { first_page } = request.role {
            self.introduce(request, Ending::Answered(answer), out);
            return tools::record(request, reply, first_page, &mut self.scribe.canon, out);
        }
        self.end(request, Ending::Answered(answer), out);
        match request.role {
            Role::TaskPoll | Role::TaskCancel => {
                let listed = reply
                    .result()
                    .and_then(|result| result.get("tasks"))
                    .into_iter()
                    .flat_map(Value::elements);
                reply
                    .result()
                    .into_iter()
                    .chain(listed)
                    .for_each(|task| self.task_state(route, Some(task), out));
            }
            Role::TaskResult(Some(task)) => self.tasks.result(
                TaskKey { conversation: route.conversation, id: task },
                reply,
                &mut self.scribe,
                out,
            ),
            _ => self.follow_up(route, request, answer, out),
        }
    }

    fn answered_late(&mut self, route: Route, request: &Request, reply: Reply, out: &mut Output) {
        let answer = Answer::of(reply);
        let row = out.rows.push(Event::ToolOutcome, out.at.unix_ms, None);
        row.copy(&request.fields, &[Key::Call]).copy(&request.fields, &[Key::Tool]);
        self.scribe.outcome(Via::Late, answer, Some(out.at.ms_since(request.began)), row);
        scribe::pairing(request.pairing, row);
        self.follow_up(route, request, answer, out);
    }

    /// Remembers a request whose answer was not its real end.
    #[inline]
    fn follow_up(&mut self, route: Route, request: &Request, answer: Answer, out: &mut Output) {
        if let Some(result) = answer.payload.filter(|_| answer.status == Status::InputRequired) {
            let forgot =
                self.rounds.expect_retry(route.conversation, request, result, &mut self.scribe.canon);
            out.gaps.forgotten += u64::from(forgot);
        }
        if let Some(id) =
            answer.task.and_then(|task| task.get("taskId")).filter(|_| request.role == Role::Call)
        {
            let key = TaskKey { conversation: route.conversation, id: self.scribe.canon.digest(id) };
            let serial = self.next_serial();
            self.tasks.begin(key, serial, request, &mut self.scribe, out);
            self.task_state(route, answer.task, out);
        }
    }

    fn task_state(&mut self, route: Route, state: Option<Value>, out: &mut Output) {
        if let Some(state) = state {
            let serial = self.next_serial();
            self.tasks.state(route, serial, state, &mut self.scribe, out);
        }
    }

    fn cancel(&mut self, route: Route, ask: Ask, out: &mut Output) {
        let Some(id) = ask.param("requestId").map(|id| Id::of(id, &mut self.scribe.canon)) else { return };
        let address = Address::new(route.from, route, id);
        let mut found = self.open.take(&address).or_else(|| self.open.take_loosely(&address));
        if found.is_none() && address.route.exchange != 0 {
            found = self.open.take_from_any_exchange(&address);
            // Outside a session, nothing shows that the request is the sender's own.
            found
                .iter_mut()
                .filter(|_| route.conversation == 0)
                .for_each(|(_, request)| request.pairing = Pairing::Ambiguous);
        }
        if found.is_none() && route.from == Side::Server {
            // From 2026-07-28, a server ends a subscription by naming the client's request.
            let address = Address::new(Side::Client, route, address.id);
            let is_listen =
                |request: &Request| request.fields.all().word(Key::Method) == Some(b"subscriptions/listen");
            if self.open.peek(&address).is_some_and(is_listen) {
                found = self.open.take(&address);
            }
        }
        if let Some((address, request)) = found {
            self.cancelled(address, request, out);
        }
    }

    fn cancelled(&mut self, address: Address, mut request: Box<Request>, out: &mut Output) {
        self.end(&request, Ending::Cancelled(None), out);
        if request.role != Role::Call {
            return;
        }
        let mut kept = Fields::default();
        kept.copy(&request.fields, &[Key::Tool, Key::Call, Key::ArgsDigest]);
        request.fields = kept;
        let serial = self.next_serial();
        self.cancelled.insert(serial, address, request);
        while self.cancelled.len() > limits::REMEMBERED || self.cancelled.bytes() > limits::OPEN_BYTES {
            self.cancelled.take_oldest();
            out.gaps.forgotten += 1;
        }
    }
}

/// Adds the ids in `_meta` that tie a request to the world outside the session.
fn context(meta: Value, fields: &mut Fields) {
    let id = |name, is_part: fn(&u8) -> bool| {
        meta.get(name)
            .filter(|value| value.bytes().is_some_and(|text| text.len() <= 256 && text.iter().all(is_part)))
    };
    fields.string(Key::Traceparent, id("traceparent", |byte| byte.is_ascii_hexdigit() || *byte == b'-'));
    fields.string(Key::ToolUseId, id("claudecode/toolUseId", u8::is_ascii_graphic));
}
