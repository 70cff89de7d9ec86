//! A request whose end has not been seen yet, and the first half of its row.

use super::message::Invocation;
use super::revision::Revision;
use crate::format::{Fields, Key, OpenRow, RowBuilder, RowId, Slot};
use crate::json::Value;
use crate::protocol::output::{Fingerprint, Output, Payload};
use crate::protocol::tool_call::ToolCall;
use crate::protocol::{Side, Uptime};

/// What a request's method means for the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    Call,
    Initialize,
    Discover,
    ListTools {
        first_page: bool,
    },
    /// `subscriptions/listen`, the one request of a client that the server may cancel.
    Listen,
    /// `ping`, or a server polling a client's task. It is tracked only so that its answer is not taken for
    /// the answer to something else.
    Silent,
    /// `tasks/get` and `tasks/list`.
    TaskPoll,
    TaskResult,
    TaskCancel,
    Other,
}

impl RequestKind {
    pub fn of(from: Side, method: &[u8], invocation: Invocation) -> Self {
        match (from, method) {
            (Side::Client, b"tools/call") => Self::Call,
            (Side::Client, b"initialize") => Self::Initialize,
            (Side::Client, b"server/discover") => Self::Discover,
            (Side::Client, b"tools/list") => {
                Self::ListTools { first_page: invocation.param("cursor").is_none() }
            }
            (Side::Client, b"subscriptions/listen") => Self::Listen,
            (Side::Client, b"tasks/get" | b"tasks/list") => Self::TaskPoll,
            (Side::Client, b"tasks/result") => Self::TaskResult,
            (Side::Client, b"tasks/cancel") => Self::TaskCancel,
            (_, b"ping" | b"tasks/get" | b"tasks/list" | b"tasks/result") => Self::Silent,
            _ => Self::Other,
        }
    }

    pub fn has_row(self) -> bool {
        !matches!(self, Self::Silent | Self::TaskPoll | Self::TaskResult)
    }
}

/// How sure it is that an answer belongs to the request that it was paired with, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pairing {
    Exact,
    /// The answer spelled the id another way, as `"1"` for `1`.
    Loose,
    /// More than one request had this id.
    Ambiguous,
}

impl Pairing {
    pub fn add_to(self, fields: &mut Fields) {
        match self {
            Self::Exact => {}
            Self::Loose => _ = fields.text(Key::Pairing, "loose"),
            Self::Ambiguous => _ = fields.text(Key::Pairing, "ambiguous"),
        }
    }
}

/// What a request asks for. Later rows repeat its name, and a retry is recognized by it.
#[derive(Default)]
pub struct Subject {
    /// The name of a call's tool.
    pub tool: Option<Box<[u8]>>,
    /// For any other request: its method, together with its prompt's name or its resource's URI.
    pub target: Option<Fingerprint>,
    pub arguments: Option<Fingerprint>,
}

/// The task that a request or a message names.
#[derive(Clone)]
pub struct TaskName {
    pub id: Fingerprint,
    /// The `task_digest`, ready for the task's `tool_outcome`.
    pub fields: Fields,
}

impl TaskName {
    pub fn new(id: Value, out: &mut Output) -> Self {
        let mut row = RowBuilder::default();
        let id = out.payload(Payload::TaskId, id, &mut row);
        Self { id, fields: row.details }
    }
}

/// What a client says of itself in a request, if that has no `mcp_initialize` row yet.
pub struct Introduction {
    /// `client_info`, and from 2026-07-28 `protocol_version`.
    pub fields: Fields,
    /// Stands for both. `None` for a handshake, which gets a row every time.
    pub identity: Option<Fingerprint>,
}

pub struct Request {
    pub kind: RequestKind,
    pub began: Uptime,
    /// The id of its row, and the row's place among the open rows. `None` if its role has no row.
    pub row: Option<(RowId, Slot)>,
    /// The bytes that it holds, its open row included.
    pub size: usize,
    pub subject: Subject,
    pub pairing: Pairing,
    pub revision: Option<Revision>,
    /// The request's place in a series of `input_required` rounds, from 1.
    pub round: u64,
    pub introduction: Option<Box<Introduction>>,
    /// For `tasks/result`, the task whose result is asked for.
    pub task: Option<Box<TaskName>>,
}

impl Request {
    pub fn new(kind: RequestKind, began: Uptime) -> Self {
        Self {
            kind,
            began,
            row: None,
            size: 0,
            subject: Subject::default(),
            pairing: Pairing::Exact,
            revision: None,
            round: 1,
            introduction: None,
            task: None,
        }
    }

    pub fn row_id(&self) -> Option<RowId> {
        self.row.map(|(id, _)| id)
    }

    /// Adds `call` and `tool`, by which a `tool_outcome` names this call.
    pub fn add_call_name(&self, fields: &mut Fields) {
        if let Some(RowId::Call(number)) = self.row_id() {
            fields.number(Key::Call, number);
        }
        if let Some(tool) = &self.subject.tool {
            fields.bytes(Key::Tool, tool);
        }
    }

    /// Adds `request`, by which recovery knows a handshake's or a listing's row for this request's.
    pub fn add_request_number(&self, fields: &mut Fields) {
        if let Some(RowId::Request(number)) = self.row_id() {
            fields.number(Key::Request, number);
        }
    }
}

/// Begins the `mcp_request` row of the session's request number `number`. If a handshake or a listing is
/// answered, this row is dropped for one of the more specific kind.
pub fn begin_row(
    number: u64,
    from: Side,
    rpc_id: Option<&[u8]>,
    invocation: Invocation,
    out: &mut Output,
) -> (OpenRow, Subject) {
    let mut row = RowBuilder::new();
    row.summary.string(Key::Method, Some(invocation.method)).text(Key::From, from.word());
    if let Some(id) = rpc_id {
        row.summary.bytes(Key::RpcId, id);
    }
    match invocation.params {
        Some(params) => out.payload(Payload::Params, params, &mut row),
        None => out.payload(Payload::AbsentParams, Value::EMPTY_OBJECT, &mut row),
    };
    let mut subject = Subject::default();
    let mut prompt = None;
    if invocation.method.is("prompts/get") {
        row.details.string(Key::Name, invocation.param("name"));
        prompt = invocation.param("name").map(|name| out.fingerprint(name));
        let arguments = invocation.param("arguments").unwrap_or(Value::EMPTY_OBJECT);
        subject.arguments = Some(out.payload(Payload::PromptArguments, arguments, &mut row));
    }
    let uri = invocation.param("uri").map(|uri| out.payload(Payload::Uri, uri, &mut row));
    if let Some(task) = invocation.param("taskId") {
        out.payload(Payload::TaskId, task, &mut row);
    }
    out.add_started(row.details.number(Key::Request, number));
    subject.target = Some(Fingerprint::of_all([Some(out.fingerprint(invocation.method)), prompt, uri]));
    (OpenRow::new(RowId::Request(number), row), subject)
}

/// The members of `params` that every request is searched for, found in one pass.
pub struct Params<'a> {
    pub call: ToolCall<'a>,
    pub meta: Option<Value<'a>>,
    pub may_be_retry: bool,
}

impl<'a> Params<'a> {
    pub fn of(invocation: Invocation<'a>) -> Self {
        let mut params =
            Self { call: ToolCall { name: None, arguments: None }, meta: None, may_be_retry: false };
        for (key, value) in invocation.params.into_iter().flat_map(Value::members) {
            match key.bytes().as_deref() {
                Some(b"name") => params.call.name = Some(value),
                Some(b"arguments") => params.call.arguments = Some(value),
                Some(b"_meta") => params.meta = Some(value),
                Some(b"requestState" | b"inputResponses") => params.may_be_retry = true,
                _ => {}
            }
        }
        params
    }
}

/// Adds the ids in `_meta` that tie a request to a trace, or to a harness's own record of the call. Only
/// short values that look like such ids are kept, so that no payload gets in this way.
pub fn add_outside_ids(meta: Value, fields: &mut Fields) {
    let id = |name, is_allowed: fn(&u8) -> bool| {
        meta.get(name).filter(|value| {
            value.bytes().is_some_and(|text| text.len() <= 256 && text.iter().all(is_allowed))
        })
    };
    fields.string(Key::Traceparent, id("traceparent", |byte| byte.is_ascii_hexdigit() || *byte == b'-'));
    // The first is Claude Code's name for it, and the second Codex's.
    let call_id =
        ["claudecode/toolUseId", "callId"].into_iter().find_map(|name| id(name, u8::is_ascii_graphic));
    fields.string(Key::ToolUseId, call_id);
    // With this Codex names the script that made the call.
    fields.string(Key::ItemId, id("itemId", u8::is_ascii_graphic));
}
