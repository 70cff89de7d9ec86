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
use crate::protocol::{Route, Side, Step, limits};

pub struct State {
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

impl State {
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

    pub fn close_exchange(&mut self, exchange: u64, ending: Ending, step: &mut Step) {
        for address in self.exchanges.remove(&exchange).unwrap_or_default() {
            if let Some((_, request)) = self.open.take(&address) {
                self.end(&request, ending, step);
            }
        }
    }

    #[inline]
    pub fn message(&mut self, route: Route, message: Message, step: &mut Step) {
        match message {
            Message::Asks(ask) => self.ask(route, ask, step),
            Message::Answers { id: Some(id), reply } => self.answer(route, id, reply, step),
            Message::Answers { id: None, .. } => {}
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn ask(&mut self, route: Route, ask: Ask, step: &mut Step) {
        let role = match (route.from, ask.method.bytes().unwrap_or_default().as_ref()) {
            (Side::Client, b"tools/call") => Role::Call,
            (_, b"notifications/cancelled") => return self.cancel(route, ask, step),
            (Side::Server, b"notifications/tasks" | b"notifications/tasks/status") => {
                return self.task_state(route, ask.params, step);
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
        let request = self.begin(role, route, id.as_ref(), ask, step);
        if role == Role::Call && self.scribe.options.fault == Some(Fault::LogOnRequest) {
            self.end(&request, Ending::Answered(Answer::plain(Status::Ok, None)), step);
        }
        match id {
            Some(id) => self.open(Address::new(route.from, route, id), request, step),
            // Servers do run such a call, and have no way to answer it.
            None => self.end(&request, Ending::Unanswered("no_id"), step),
        }
    }

    #[inline]
    fn begin(&mut self, role: Role, route: Route, id: Option<&Id>, ask: Ask, step: &Step) -> Box<Request> {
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
            Role::Call => self.scribe.call(id, Call { name, arguments }, step.at),
            _ if role.is_recorded() => self.scribe.request(role, route.from, id, ask, step.at),
            _ => self.scribe.blank(role, None, step.at),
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

    pub fn open(&mut self, address: Address, mut request: Box<Request>, step: &mut Step) {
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
            step.gaps.forgotten += 1;
            self.end(&oldest, Ending::Unanswered("limit:open_requests"), step);
        }
    }

    /// Writes the rows for a request that has ended.
    #[inline]
    pub fn end(&mut self, request: &Request, ending: Ending, step: &mut Step) {
        if !self.introduce(request, ending, step) && request.role.is_recorded() {
            self.scribe.finish(request, ending, step);
        }
    }

    /// Records the identity that a request claims. True if that was the request's own row.
    #[inline]
    fn introduce(&mut self, request: &Request, ending: Ending, step: &mut Step) -> bool {
        let answer = if let Ending::Answered(answer) = ending { Some(answer) } else { None };
        (request.introduction.is_some() || request.role == Role::Discover)
            && self.identities.record(request, answer, &mut self.scribe.canon, step)
    }

    fn answer(&mut self, route: Route, id: Value, reply: Reply, step: &mut Step) {
        let address = Address::new(route.from.other(), route, Id::of(id, &mut self.scribe.canon));
        let ways: [fn(&mut Table, &Address) -> _; 3] =
            [Table::take, Table::take_loosely, Table::take_from_any_exchange];
        // Outside a session, another exchange belongs to another client.
        for take in &ways[..if route.conversation == 0 { 2 } else { 3 }] {
            if let Some((_, request)) = take(&mut self.open, &address) {
                self.answered(route, &request, reply, step);
                return self.scribe.recycle(request);
            }
            if let Some((_, request)) = take(&mut self.cancelled, &address) {
                return self.answered_late(route, &request, reply, step);
            }
        }
    }

    #[inline]
    fn answered(&mut self, route: Route, request: &Request, reply: Reply, step: &mut Step) {
        let answer = Answer::of(reply);
        if let Role::ListTools { first_page } = request.role {
            self.introduce(request, Ending::Answered(answer), step);
            return tools::record(request, reply, first_page, &mut self.scribe.canon, step);
        }
        self.end(request, Ending::Answered(answer), step);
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
                    .for_each(|task| self.task_state(route, Some(task), step));
            }
            Role::TaskResult(Some(task)) => self.tasks.result(
                TaskKey { conversation: route.conversation, id: task },
                reply,
                &mut self.scribe,
                step,
            ),
            _ => self.follow_up(route, request, answer, step),
        }
    }

    fn answered_late(&mut self, route: Route, request: &Request, reply: Reply, step: &mut Step) {
        let answer = Answer::of(reply);
        let row = step.rows.push(Event::ToolOutcome, step.at.unix_ms, None);
        row.copy(&request.fields, &[Key::Call]).copy(&request.fields, &[Key::Tool]);
        self.scribe.outcome(Via::Late, answer, Some(step.at.ms_since(request.began)), row);
        scribe::pairing(request.pairing, row);
        self.follow_up(route, request, answer, step);
    }

    /// Remembers a request whose answer was not its real end.
    #[inline]
    fn follow_up(&mut self, route: Route, request: &Request, answer: Answer, step: &mut Step) {
        if let Some(result) = answer.payload.filter(|_| answer.status == Status::InputRequired) {
            let forgot =
                self.rounds.expect_retry(route.conversation, request, result, &mut self.scribe.canon);
            step.gaps.forgotten += u64::from(forgot);
        }
        if let Some(id) =
            answer.task.and_then(|task| task.get("taskId")).filter(|_| request.role == Role::Call)
        {
            let key = TaskKey { conversation: route.conversation, id: self.scribe.canon.digest(id) };
            let serial = self.next_serial();
            self.tasks.begin(key, serial, request, &mut self.scribe, step);
            self.task_state(route, answer.task, step);
        }
    }

    fn task_state(&mut self, route: Route, state: Option<Value>, step: &mut Step) {
        if let Some(state) = state {
            let serial = self.next_serial();
            self.tasks.state(route, serial, state, &mut self.scribe, step);
        }
    }

    fn cancel(&mut self, route: Route, ask: Ask, step: &mut Step) {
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
            self.cancelled(address, request, step);
        }
    }

    fn cancelled(&mut self, address: Address, mut request: Box<Request>, step: &mut Step) {
        self.end(&request, Ending::Cancelled(None), step);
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
            step.gaps.forgotten += 1;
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
