//! Writes the rows of requests: the half that is known when one is made, and the rest when it ends.

use serde_json::json;

use super::answer::{Answer, Ending};
use super::message::Ask;
use super::pairing::{Id, Pairing};
use super::request::{Request, Role};
use crate::fault::Fault;
use crate::format::time::{self, TimeFormatter};
use crate::format::{Event, Fields, Key, RowId, Status, Via};
use crate::json::{Canon, Digest, Value, string};
use crate::protocol::{Moment, Output, Side};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Rows hold the payloads too, not only their digests.
    pub raw: bool,
    /// Each `tool_call` gets an `artefact`.
    pub bind_inputs: bool,
    pub fault: Option<Fault>,
}

/// The parts of a tool call, however it was seen.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub name: Option<Value<'a>>,
    pub arguments: Option<Value<'a>>,
}

pub struct Scribe {
    pub options: Options,
    pub canon: Canon,
    /// The number of calls so far.
    pub calls: u64,
    requests: u64,
    calendar: TimeFormatter,
    /// Ended requests, kept for their memory.
    #[expect(clippy::vec_box, reason = "the boxes are what is reused")]
    spare: Vec<Box<Request>>,
}

impl Scribe {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            canon: Canon::default(),
            calls: 0,
            requests: 0,
            calendar: TimeFormatter::default(),
            spare: Vec::new(),
        }
    }

    #[inline]
    pub fn blank(&mut self, role: Role, row_id: Option<RowId>, at: Moment) -> Box<Request> {
        let Some(mut request) = self.spare.pop() else {
            return Box::new(Request::new(role, row_id, at, Fields::default()));
        };
        request.fields.clear();
        *request = Request::new(role, row_id, at, std::mem::take(&mut request.fields));
        request
    }

    #[inline]
    pub fn recycle(&mut self, request: Box<Request>) {
        if self.spare.len() < 4096 && request.fields.size() < 1024 {
            self.spare.push(request);
        }
    }

    /// Begins a `tool_call`.
    #[inline]
    pub fn call(&mut self, id: Option<&Id>, call: Call, at: Moment) -> Box<Request> {
        self.calls += 1;
        let mut request = self.blank(Role::Call, Some(RowId::Call(self.calls)), at);
        let arguments = call.arguments.and_then(Value::non_null).unwrap_or(Value::EMPTY_OBJECT);
        let (digest, len) = self.canon.measure(arguments);
        let fields = request.fields.string(Key::Tool, call.name);
        rpc_id(id, fields).digest(Key::ArgsDigest, &digest);
        request.split = request.fields.size();
        self.raw(Key::Args, Some(arguments), &mut request.fields);
        request
            .fields
            .number(Key::Call, self.calls)
            .with(Key::Started, |out| self.calendar.write_millis(at.unix_ms, out));
        if self.options.bind_inputs {
            request.fields.json(Key::Artefact, &artefact(call.name, digest, len, at), false);
        }
        request
    }

    /// Begins an `mcp_request`. A handshake or a listing that is answered ends as a row of its own kind instead.
    pub fn request(&mut self, role: Role, from: Side, id: Option<&Id>, ask: Ask, at: Moment) -> Box<Request> {
        self.requests += 1;
        let mut request = self.blank(role, Some(RowId::Request(self.requests)), at);
        let fields = request.fields.string(Key::Method, Some(ask.method)).text(Key::From, from.word());
        rpc_id(id, fields)
            .digest(Key::ParamsDigest, &self.canon.digest(ask.params.unwrap_or(Value::EMPTY_OBJECT)));
        request.split = request.fields.size();
        let fields = &mut request.fields;
        self.raw(Key::Params, ask.params, fields);
        if ask.method.is("prompts/get") {
            fields.string(Key::Name, ask.param("name"));
            self.digest(Key::ArgsDigest, ask.param("arguments").or(Some(Value::EMPTY_OBJECT)), fields);
        }
        self.digest(Key::UriDigest, ask.param("uri"), fields);
        self.digest(Key::TaskDigest, ask.param("taskId"), fields);
        fields.number(Key::Request, self.requests);
        fields.with(Key::Started, |out| self.calendar.write_millis(at.unix_ms, out));
        request
    }

    /// Adds the digest of `value` if there is one.
    #[inline]
    pub fn digest(&mut self, key: Key, value: Option<Value>, fields: &mut Fields) {
        if let Some(value) = value {
            fields.digest(key, &self.canon.digest(value));
        }
    }

    #[inline]
    fn raw(&mut self, key: Key, value: Option<Value>, fields: &mut Fields) {
        if self.options.raw {
            fields.embed(key, value, &mut self.canon);
        }
    }

    /// Writes a request's `tool_call` or `mcp_request` row.
    #[inline]
    pub fn finish<'s>(&mut self, request: &Request, ending: Ending, out: &'s mut Output) -> &'s mut Fields {
        let evt = if request.role == Role::Call { Event::ToolCall } else { Event::McpRequest };
        let row = out
            .rows
            .push(evt, out.at.unix_ms, request.row_id)
            .extend(request.fields.between(0, request.split));
        match ending {
            Ending::Answered(answer) => {
                self.digest(Key::ResultDigest, answer.payload, row);
                row.text(Key::Status, answer.status.word());
            }
            Ending::Cancelled(reason) => {
                row.text(Key::Status, Status::Cancelled.word());
                if let Some(reason) = reason {
                    row.text(Key::Reason, reason);
                }
            }
            Ending::Unanswered(reason) => out.gaps.unanswered(request.row_id, reason, row),
            Ending::Refused(status) => {
                row.text(Key::Status, Status::Error.word())
                    .text(Key::Reason, &format!("http_status:{status}"));
            }
        }
        row.number(Key::Ms, out.at.ms_since(request.began));
        // Fields of an introduction stand last, and only for the in-flight file.
        let end =
            request.introduction.as_ref().map_or(request.fields.size(), |introduction| introduction.start);
        row.extend(request.fields.between(request.split, end));
        if let Ending::Answered(answer) = ending {
            self.payload(answer, row);
        }
        pairing(request.pairing, row)
    }

    /// Adds the fields of a `tool_outcome`, after those that name its call.
    pub fn outcome(&mut self, via: Via, answer: Answer, ms: Option<u64>, row: &mut Fields) {
        row.text(Key::Via, via.word()).text(Key::Status, answer.status.word());
        self.digest(Key::ResultDigest, answer.payload, row);
        if let Some(ms) = ms {
            row.number(Key::Ms, ms);
        }
        self.payload(answer, row);
    }

    #[inline]
    fn payload(&mut self, answer: Answer, row: &mut Fields) {
        self.raw(Key::Result, answer.payload, row);
        self.digest(Key::TaskDigest, answer.task.and_then(|task| task.get("taskId")), row);
    }
}

#[inline]
fn rpc_id<'a>(id: Option<&Id>, fields: &'a mut Fields) -> &'a mut Fields {
    match id {
        Some(Id::Integer(integer)) => fields.text(Key::RpcId, itoa::Buffer::new().format(*integer)),
        Some(Id::Text(text) | Id::Other(text)) => fields.bytes(Key::RpcId, text),
        None => fields,
    }
}

#[inline]
pub fn pairing(pairing: Pairing, row: &mut Fields) -> &mut Fields {
    match pairing {
        Pairing::Exact => row,
        Pairing::Loose => row.text(Key::Pairing, "loose"),
        Pairing::Ambiguous => row.text(Key::Pairing, "ambiguous"),
    }
}

fn artefact(name: Option<Value>, digest: Digest, len: u64, at: Moment) -> serde_json::Value {
    let mut subject = json!({"digest": {"sha256": hex::encode(digest.hash())}});
    if let Some(name) = name.and_then(Value::bytes) {
        subject["name"] = string::visible(&name).into();
    }
    let kind = if matches!(digest, Digest::Json(_)) { "json" } else { "bytes" };
    json!({
        "subject": subject,
        "recipe": digest.recipe(),
        "digest": digest.to_string(),
        "bound_at": time::utc(at.unix_ms),
        "source_meta": {"kind": kind, "content_length": len},
    })
}
