//! Turns the tool events of one harness session into rows.
//!
//! A hook's process lives for one event. So each one resumes the session from what the in-flight file kept:
//! the open rows, and a [`HookMemory`].

use serde::{Deserialize, Serialize};

use super::event::{ToolEvent, ToolPhase};
use crate::format::{EndReason, Event, Key, OpenRow, OpenRows, Reason, Slot, time};
use crate::json::{Canon, Value, string};
use crate::protocol::output::{Fingerprint, Output, Payload};
use crate::protocol::tool_call::Ending;
use crate::protocol::{Moment, Protocol, Side, Uptime, limits};

/// How many finished calls are remembered.
const RECENT_CALLS: usize = 32;

/// What a hook session keeps from one event to the next, beside its open rows.
#[derive(Default, Serialize, Deserialize)]
pub struct HookMemory {
    /// Short digests of the ids of the latest finished calls, newest first. If our handler is installed twice,
    /// each event comes twice, and these show which have been recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    recent: Vec<String>,
}

impl HookMemory {
    fn has_finished(&self, call_id: Value) -> bool {
        self.recent.contains(&short_digest(call_id))
    }

    fn note_finished(&mut self, call_id: Value) {
        self.recent.insert(0, short_digest(call_id));
        self.recent.truncate(RECENT_CALLS);
    }
}

fn short_digest(call_id: Value) -> String {
    hex::encode(&Canon::default().digest(call_id).hash()[..8])
}

pub struct HookInput<'a> {
    pub event: ToolEvent<'a>,
    /// The event is over `--max-frame`, and is only counted.
    pub is_oversize: bool,
}

struct OpenCall {
    id: Vec<u8>,
    slot: Slot,
    size: usize,
    began: Uptime,
    arguments: Option<Fingerprint>,
}

impl OpenCall {
    /// Reads back what an earlier hook process knew of a call. Its saved row is all that the file has of it.
    fn from_saved(slot: Slot, open: &OpenRow) -> Self {
        let word = |key| open.saved_fields().into_iter().find_map(|fields| fields.word(key));
        Self {
            id: string::decode(word(Key::RpcId).unwrap_or_default()),
            slot,
            size: open.row.size(),
            began: Moment::from_wall_clock(word(Key::Started).and_then(time::parse).unwrap_or(0)).uptime,
            arguments: Fingerprint::of_saved_arguments(&open.row),
        }
    }
}

pub struct HookSession {
    open_rows: OpenRows,
    /// Oldest first.
    open_calls: Vec<OpenCall>,
    call_count: u64,
    memory: HookMemory,
}

impl HookSession {
    /// Goes on with a session in which `finished_calls` calls have ended. For a new one, all three are empty.
    pub fn resume(open_rows: OpenRows, finished_calls: u64, memory: HookMemory) -> Self {
        let open_calls: Vec<_> =
            open_rows.iter().map(|(slot, open)| OpenCall::from_saved(slot, open)).collect();
        Self { call_count: finished_calls + open_calls.len() as u64, open_rows, open_calls, memory }
    }

    pub fn memory(&self) -> &HookMemory {
        &self.memory
    }

    /// Opens the event's call unless it is open already, and returns its index in `open_calls`.
    fn open_call(&mut self, event: ToolEvent, out: &mut Output) -> usize {
        let id = string::visible(&event.id.bytes().unwrap_or_default()).as_bytes().to_vec();
        if let Some(index) = self.open_calls.iter().position(|call| call.id == id) {
            return index;
        }
        self.call_count += 1;
        let (mut open, arguments) = event.call.begin_row(self.call_count, Some(&id), out);
        open.row.details.string(Key::ToolUseId, Some(event.id));
        let size = open.row.size();
        let slot = self.open_rows.insert(open);
        self.open_calls.push(OpenCall { id, slot, size, began: out.now.uptime, arguments: Some(arguments) });
        while limits::too_many_open(self.open_calls.len(), self.open_calls.iter().map(|call| call.size).sum())
        {
            out.gaps.forgotten += 1;
            self.end_call(0, None, Ending::Unanswered(Reason::OpenRequestLimit), out);
        }
        self.open_calls.len() - 1
    }

    /// Writes a call's row, whether or not its beginning was seen.
    fn handle_end(&mut self, event: ToolEvent, ending: Ending, duration_ms: Option<u64>, out: &mut Output) {
        let now = out.now;
        // The tool's own time leaves out the wait for the user's permission, so it beats our own measure.
        let began =
            duration_ms.map(|ms| Moment::from_wall_clock(now.unix_ms.saturating_sub_unsigned(ms).max(0)));
        out.now = began.unwrap_or(now);
        let index = self.open_call(event, out);
        out.now = now;
        if let Some(began) = began {
            self.open_calls[index].began = began.uptime;
        }
        self.end_call(index, event.call.arguments.and_then(Value::non_null), ending, out);
    }

    fn end_call(&mut self, index: usize, ran_with: Option<Value>, ending: Ending, out: &mut Output) {
        let call = self.open_calls.remove(index);
        let Some(mut open) = self.open_rows.remove(call.slot) else { return };
        // Another hook may have rewritten the arguments after ours saw them.
        if let Some(arguments) =
            ran_with.filter(|&arguments| Some(out.fingerprint(arguments)) != call.arguments)
        {
            out.payload(Payload::RanArguments, arguments, &mut open.row);
        }
        ending.add_to(&mut open, call.began, out);
        out.finish_row(Event::ToolCall, Some(open.id), &open.row);
    }
}

impl Protocol for HookSession {
    type Input<'a> = HookInput<'a>;

    fn handle_input(&mut self, HookInput { event, is_oversize }: HookInput, out: &mut Output) {
        if self.memory.has_finished(event.id) {
            return;
        }
        if matches!(event.phase, ToolPhase::After { .. }) {
            self.memory.note_finished(event.id);
        }
        match event.phase {
            ToolPhase::Before if is_oversize => out.count_oversize(Side::Client, self.call_count),
            ToolPhase::After { .. } if is_oversize => out.count_oversize(Side::Server, self.call_count),
            ToolPhase::Before => _ = self.open_call(event, out),
            ToolPhase::After { ending, duration_ms } => self.handle_end(event, ending, duration_ms, out),
        }
    }

    /// No process is running between two events, so nothing can fall due.
    fn next_timeout(&self) -> Option<Uptime> {
        None
    }

    fn handle_timeout(&mut self, _: &mut Output) {}

    fn open_rows(&self) -> &OpenRows {
        &self.open_rows
    }

    fn finish(&mut self, reason: EndReason, out: &mut Output) {
        self.open_calls.clear();
        self.open_rows.abandon(reason, out.now.unix_ms, &out.gaps, &mut out.rows);
    }
}
