//! What a response says, in the same terms for every API.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::RangeBounds;

use super::history::label;
use super::json;
use crate::json::Value;
use crate::protocol::output::Fingerprint;

/// Reads the responses of one API.
pub trait ReplyReader: Send {
    /// Takes one event of a stream, or the whole of a response that is not streamed.
    fn read(&mut self, event: Value, reply: &mut Reply);

    /// An event of this API has at least one of these members.
    fn marks(&self) -> &'static [&'static str];
}

/// A call that the model asks for.
#[derive(Clone, Default)]
pub struct Proposal {
    pub id: Option<String>,
    /// The Responses API's second id, by which Codex names the script that makes a call.
    pub item_id: Option<String>,
    pub name: Option<String>,
    /// The group or the remote MCP server that the tool belongs to.
    pub namespace: Option<String>,
    /// The text of the arguments so far.
    pub arguments: Vec<u8>,
    /// The arguments if that text stays empty.
    pub initial_arguments: Vec<u8>,
    /// The arguments are any text at all, and need not be JSON.
    pub is_free_text: bool,
    /// The provider runs it, and not the agent.
    pub is_hosted: bool,
    /// The provider runs the call only if the client approves it.
    pub needs_approval: bool,
    /// The id of the earlier proposal that this call carries out, once the client has approved it.
    pub approved_as: Option<String>,
    /// The provider has run the call, and reports an error.
    pub has_failed: bool,
    /// The proposal was cut short or withdrawn.
    pub is_incomplete: bool,
    /// The events whose text the arguments hold, where events have ids. A resumed stream may repeat some.
    pub events: HashSet<Fingerprint>,
}

impl Proposal {
    fn size(&self) -> usize {
        self.arguments.len() + self.initial_arguments.len() + self.events.len() * size_of::<Fingerprint>()
    }

    /// What tells the call from the others of its response, however that is fetched.
    pub fn identity(&self) -> Fingerprint {
        let arguments = self.id.is_none().then(|| Fingerprint::of_bytes(&self.arguments));
        Fingerprint::of_all([label(&self.id), label(&self.name), arguments])
    }
}

/// JSON arguments as text. Some APIs give them as a value, and some inside a string.
pub fn arguments_text(arguments: Option<Value>) -> Vec<u8> {
    arguments.map(|value| value.bytes().map_or_else(|| value.raw().to_vec(), Vec::from)).unwrap_or_default()
}

/// Whether a response with this `status` is not finished.
pub fn is_running(status: Option<&str>) -> bool {
    matches!(status, Some("queued" | "in_progress"))
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// All input, also what was read from the cache or written to it.
    pub input: Option<u64>,
    /// All output, also reasoning.
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
}

/// A call's place in a response: its choice or candidate, and its index there.
pub type Position = (u64, u64);

/// The calls of a response that have begun and not ended.
#[derive(Clone, Default)]
pub struct OpenCalls {
    by_position: BTreeMap<Position, Proposal>,
    bytes: usize,
    /// Where calls have begun, also those that have ended since.
    begun_at: BTreeSet<Position>,
    /// A call has begun, grown or ended since these were taken over from an earlier stream.
    pub has_changed: bool,
}

impl OpenCalls {
    pub fn size(&self) -> usize {
        self.bytes
            + self.by_position.len() * size_of::<Proposal>()
            + self.begun_at.len() * size_of::<Position>()
    }
}

#[derive(Default)]
pub struct Reply {
    pub id: Option<String>,
    pub model: Option<String>,
    /// The model that the provider has turned to, in place of the one that was asked.
    pub fallback_model: Option<String>,
    pub stop_reason: Option<String>,
    pub usage: Usage,
    /// The provider's word for the kind of its error.
    pub error: Option<String>,
    /// The API's own mark of the end has come.
    pub is_complete: bool,
    /// The provider works on the response whether or not a client is connected.
    pub is_background: bool,
    /// The provider has finished a response that can be fetched. The body of a poll may be complete before that.
    pub has_ended: bool,
    /// The calls that have ended, until they are taken out for their rows.
    pub ended: Vec<Proposal>,
    /// The ids of the functions that the provider has answered itself, each with whether it failed.
    pub run_by_provider: Vec<(Option<String>, bool)>,
    /// An event was part of a call that cannot be put together.
    pub has_missed_a_call: bool,
    /// How many calls it has begun.
    pub begun: usize,
    /// The open calls whose arguments are `{}`, which the real arguments may yet replace.
    pub placeholders: BTreeSet<Position>,
    /// The open calls that have had such arguments. A client that has seen those could run the call.
    pub undecided: BTreeSet<Position>,
    pub open: OpenCalls,
}

impl Reply {
    /// Takes the id and the model under these names, where the event has them.
    pub fn identify(&mut self, event: Value, id: &str, model: &str) {
        self.id = self.id.take().or_else(|| json::name(event, &[id]));
        self.model = json::name(event, &[model]).or(self.model.take());
    }

    /// Takes an error object. Its message may repeat a key or a prompt, so only a plain word for its kind is kept.
    pub fn fail(&mut self, error: Value) {
        let is_word = |word: &String| {
            word.len() <= 64 && word.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
        };
        let kind =
            ["code", "status", "type"].iter().find_map(|key| json::name(error, &[key]).filter(is_word));
        self.error.get_or_insert_with(|| kind.unwrap_or_else(|| "error".into()));
    }

    /// Takes the status of a whole response that can be fetched.
    pub fn set_status(&mut self, status: Option<String>) {
        self.is_complete = true;
        self.has_ended = !is_running(status.as_deref());
        self.is_background |= !self.has_ended;
        self.stop_reason = status;
    }

    /// Adds a call that came in one piece.
    pub fn add(&mut self, call: Proposal) {
        self.begun += 1;
        self.ended.push(call);
    }

    /// Begins a call. One that is still open in its place was cut short.
    pub fn begin(&mut self, at: Position, call: Proposal) {
        self.cut(at);
        self.begun += 1;
        self.open.bytes += call.size();
        self.open.has_changed = true;
        self.open.begun_at.insert(at);
        self.open.by_position.insert(at, call);
    }

    /// Begins a call in a stream that can be replayed, and so may begin the same call again.
    pub fn begin_again(&mut self, at: Position, call: Proposal) {
        if self.open_call(at).is_some_and(|open| open.id == call.id) {
            self.take(at);
        }
        self.begin(at, call);
    }

    /// Changes a call, if it is open.
    pub fn update(&mut self, at: Position, change: impl FnOnce(&mut Proposal)) {
        let Some(call) = self.open.by_position.get_mut(&at) else { return };
        self.open.bytes -= call.size();
        change(call);
        self.open.bytes += call.size();
        self.open.has_changed = true;
    }

    pub fn append(&mut self, at: Position, text: &[u8]) {
        self.update(at, |call| call.arguments.extend_from_slice(text));
    }

    /// Appends the text of an event, unless the event with this id has come before.
    pub fn append_once(&mut self, at: Position, event_id: Option<Value>, text: &[u8]) {
        self.update(at, |call| {
            if event_id.is_none_or(|id| call.events.insert(Fingerprint::of_bytes(id.raw()))) {
                call.arguments.extend_from_slice(text);
            }
        });
    }

    /// Removes an open call, which then gets no row unless it is added again.
    pub fn take(&mut self, at: Position) -> Option<Proposal> {
        let call = self.open.by_position.remove(&at)?;
        self.placeholders.remove(&at);
        self.undecided.remove(&at);
        self.open.bytes -= call.size();
        self.open.has_changed = true;
        Some(call)
    }

    pub fn end(&mut self, at: Position) {
        let call = self.take(at);
        self.ended.extend(call);
    }

    pub fn cut(&mut self, at: Position) {
        let call = self.take(at);
        self.ended.extend(call.map(|call| Proposal { is_incomplete: true, ..call }));
    }

    pub fn end_all(&mut self) {
        for at in self.open_positions() {
            self.end(at);
        }
    }

    pub fn cut_all(&mut self) {
        for at in self.open_positions() {
            self.cut(at);
        }
    }

    pub fn note_placeholder(&mut self, at: Position) {
        if self.open_call(at).is_some() {
            self.placeholders.insert(at);
            self.undecided.insert(at);
        }
    }

    pub fn end_placeholders(&mut self, within: impl RangeBounds<Position>) {
        for at in Vec::from_iter(self.placeholders.range(within).copied()) {
            self.end(at);
        }
    }

    pub fn open_call(&self, at: Position) -> Option<&Proposal> {
        self.open.by_position.get(&at)
    }

    pub fn has_begun(&self, at: Position) -> bool {
        self.open.begun_at.contains(&at)
    }

    pub fn open_positions(&self) -> Vec<Position> {
        self.open.by_position.keys().copied().collect()
    }

    /// The bytes that it holds of calls that have not ended.
    pub fn held(&self) -> usize {
        self.open.bytes
    }
}
