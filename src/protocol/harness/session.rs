//! Turns the events of one harness session into rows.
//!
//! A hook's process lives for one event. So each one resumes the session from what the in-flight file kept:
//! the open rows, and a [`HookMemory`].

use super::contract::Harness;
use super::event::{BatchEntry, Call, Origin, Step};
use super::json::spelled;
use super::memory::{HookMemory, Unended};
use super::open_calls::{CallName, OpenCall, OpenCalls, count_latest};
use crate::format::{
    EndReason, Event, Fields, Key, LONGEST_PATH, OpenRow, OpenRows, Place, Reason, RowBuilder, RowId, Status,
    Via,
};
use crate::json::{Digest, Value};
use crate::protocol::output::{Fingerprint, Output, Payload};
use crate::protocol::tool_call::Ending;
use crate::protocol::{Moment, Protocol, Side, Unreadable};

/// Longer values of an [`Origin`] are left out, so that no payload gets into a row that way.
pub fn is_name(value: Value) -> bool {
    value.raw().len() <= 256
}

pub struct HookInput<'a> {
    pub step: Step<'a>,
    pub origin: Origin<'a>,
    pub harness: &'a dyn Harness,
    /// The harness's session id, and its digest.
    pub session_id: Option<Value<'a>>,
    pub conversation: Digest,
    pub place: Option<Place>,
    /// Stands for the handler that brought the event. It is the same for all of that handler's events.
    pub handler: &'a str,
    /// The event is over `--max-frame`, so its payloads are only counted.
    pub is_oversize: bool,
}

impl HookInput<'_> {
    /// Adds who caused the event, and where.
    fn add_origin(&self, fields: &mut Fields) {
        let origin = self.origin;
        fields.digest(Key::HarnessSessionDigest, &self.conversation);
        for (key, value) in [
            (Key::TurnId, origin.turn_id),
            (Key::AgentId, origin.agent_id),
            (Key::AgentType, origin.agent_type),
            (Key::Model, origin.model),
            (Key::PermissionMode, origin.permission_mode),
        ] {
            fields.string(key, value.filter(|value| is_name(*value)));
        }
        self.place.iter().for_each(|place| place.add_to(fields));
    }

    /// Writes the row of an event that takes no time.
    fn finish_row(&self, evt: Event, mut row: RowBuilder, out: &mut Output) {
        out.add_started(&mut row.details);
        self.add_origin(&mut row.details);
        out.finish_row(evt, None, &row);
    }

    /// Marks a success that the tool's result showed, where the event alone would not. Earlier releases wrote `ok` for
    /// every such call, so readers believe only an `ok` with this mark.
    fn confirm(&self, call: Call, ending: Ending, fields: &mut Fields) {
        let tool = call.tool.name.and_then(Value::bytes).unwrap_or_default();
        if matches!(ending, Ending::Answered(Status::Ok, _)) && self.harness.hides_failure_of(&tool) {
            fields.flag(Key::Confirmed, true);
        }
    }

    /// What is the same in each handler's copy of the event. A tool's name is not: it depends on the dialect.
    fn identity(&self, phase: &str, payload: Option<Fingerprint>) -> String {
        let Origin { time, turn_id, agent_id, .. } = self.origin;
        let context = format!("{phase} {time:?} {:?} {:?}", spelled(turn_id), spelled(agent_id));
        Fingerprint::of_all([Some(Fingerprint::of_bytes(context.as_bytes())), payload]).short()
    }
}

pub struct HookSession {
    open_rows: OpenRows,
    open_calls: OpenCalls,
    call_count: u64,
    memory: HookMemory,
}

impl HookSession {
    /// Goes on with a session in which `finished_calls` calls have ended. For a new one, all three are empty.
    pub fn resume(open_rows: OpenRows, finished_calls: u64, memory: HookMemory) -> Self {
        let open_calls =
            OpenCalls(open_rows.iter().map(|(slot, open)| OpenCall::of(slot, open, &memory)).collect());
        Self { call_count: finished_calls + open_calls.0.len() as u64, open_rows, open_calls, memory }
    }

    pub fn memory(&self) -> &HookMemory {
        &self.memory
    }

    /// How many calls the session has begun.
    pub fn call_count(&self) -> u64 {
        self.call_count
    }

    /// Whether a message has not been recorded yet, for another handler or for an earlier event of its turn.
    fn is_new_message(&mut self, phase: &str, text: Value, input: &HookInput, out: &mut Output) -> bool {
        let identity = input.identity(phase, Some(out.lasting_fingerprint(text)));
        // Two sealed messages of one length look alike, and a second row is better than a lost message.
        let is_known = input.origin.turn_id.is_some() && !out.is_sealing() && self.memory.has_seen(&identity);
        !is_known && !self.memory.is_repeat(identity, input.handler)
    }

    /// `evt` says whether the prompt is the user's or the harness's own.
    fn on_prompt(&mut self, evt: Event, prompt: Value, input: &HookInput, out: &mut Output) {
        if !self.is_new_message("prompt", prompt, input, out) {
            return;
        }
        // The harnesses that name no turns also report no interrupts. The user's next prompt is the first sign of one.
        if input.origin.turn_id.is_none() && evt == Event::UserPrompt {
            self.on_turn_end(input, out);
        }
        let mut row = RowBuilder::new();
        out.payload(Payload::UserPrompt, prompt, &mut row);
        if let Some(id) = input.session_id.filter(|id| out.keeps_payloads() && is_name(*id)) {
            out.payload(Payload::ResumeId, id, &mut row);
        }
        input.finish_row(evt, row, out);
    }

    /// A subagent's last message is the result of the call that started it, and gets no row.
    fn on_reply(&mut self, reply: Value, input: &HookInput, out: &mut Output) {
        if input.is_oversize {
            out.count_unreadable(Side::Client, Unreadable::TooLarge, self.call_count);
        } else if input.origin.agent_id.is_none() && self.is_new_message("reply", reply, input, out) {
            let mut row = RowBuilder::new();
            out.payload(Payload::Reply, reply, &mut row);
            input.finish_row(Event::AgentReply, row, out);
        }
    }

    fn on_config_change(
        &mut self,
        source: Option<Value>,
        path: Option<Value>,
        input: &HookInput,
        out: &mut Output,
    ) {
        let identity =
            input.identity("config", path.or(source).map(|value| Fingerprint::of_bytes(value.raw())));
        if self.memory.is_repeat(identity, input.handler) {
            return;
        }
        let mut row = RowBuilder::new();
        match source.filter(|source| is_name(*source)) {
            Some(source) => row.summary.string(Key::Source, Some(source)),
            None => row.summary.text(Key::Source, "unknown"),
        };
        row.summary.string(Key::FilePath, path.filter(|path| path.raw().len() <= LONGEST_PATH));
        input.finish_row(Event::ConfigChange, row, out);
    }

    fn on_before(&mut self, call: Call, input: &HookInput, out: &mut Output) {
        let name = CallName::of(call, input.origin, out);
        let is_repeat = match call.id {
            Some(_) => self
                .open_calls
                .latest_like(&name)
                .is_some_and(|number| !self.memory.was_id_reused(&name.key(), number)),
            None => self.memory.is_repeat(input.identity("before", name.input), input.handler),
        };
        if !is_repeat {
            let open = self.begin(call, input, out);
            self.open_calls.0.push(open);
        }
        while let Some(oldest) = self.open_calls.take_excess() {
            out.gaps.forgotten += 1;
            self.settle(oldest, Ending::Unanswered(Reason::OpenRequestLimit), out);
        }
    }

    /// Writes a call's row, whether or not its beginning was seen.
    fn on_after(&mut self, call: Call, ending: Ending, ms: Option<u64>, input: &HookInput, out: &mut Output) {
        let name = CallName::of(call, input.origin, out);
        if call.id.is_none() && self.memory.is_repeat(input.identity("after", name.input), input.handler) {
            return;
        }
        // The tool's own time leaves out the wait for the user's permission, so it beats our own measure.
        let began = ms.map(|ms| Moment::from_wall_clock(out.now.unix_ms.saturating_sub_unsigned(ms).max(0)));
        let mut open = if let Some(open) = self.open_calls.take(&name, input.harness) {
            open
        } else if let Some(unended) = self.memory.take_unended(&name.key()) {
            let began = began.unwrap_or(Moment::from_wall_clock(unended.began));
            return write_late_end(unended.call, call, ending, began, input, out);
        } else if self.memory.has_finished(&name.key()) {
            return;
        } else {
            let now = out.now;
            out.now = began.unwrap_or(now);
            let open = self.begin(call, input, out);
            out.now = now;
            open
        };
        open.began = began.unwrap_or(open.began);
        // Another hook may have rewritten the arguments after ours saw them. Only a reader can tell that of sealed ones.
        let ran_with = call.tool.arguments.filter(|_| name.input != open.name.input || out.is_sealing());
        if let Some(mut ended) = self.take_row(&open) {
            if let Some(arguments) = ran_with {
                out.payload(Payload::RanArguments, arguments, &mut ended.row);
            }
            input.confirm(call, ending, &mut ended.row.details);
            write_row(ended, ending, open.began, out);
        }
        self.memory.note_finished(name.key(), open.number, None);
    }

    fn on_batch_entry(&mut self, entry: BatchEntry, input: &HookInput, out: &mut Output) {
        let name = CallName::of(entry.call, input.origin, out);
        if let Some(open) = self.open_calls.take(&name, input.harness) {
            self.settle(open, entry.ending, out);
        } else if entry.failed_check && !self.memory.has_finished(&name.key()) {
            let open = self.begin(entry.call, input, out);
            self.settle(open, entry.ending, out);
        }
    }

    fn on_turn_end(&mut self, input: &HookInput, out: &mut Output) {
        for open in self.open_calls.take_all_of(input.origin.agent_id) {
            self.settle(open, Ending::Unanswered(Reason::NoEndEvent), out);
        }
    }

    fn on_interrupt(&mut self, reason: Reason, reports_every_end: bool, input: &HookInput, out: &mut Output) {
        let mut calls = self.open_calls.take_all_of(input.origin.agent_id);
        let running = if reports_every_end { calls.len() } else { count_latest(&calls, self.call_count) };
        let mut stopped = calls.split_off(calls.len() - running);
        stopped.extend(self.open_calls.take_all_under(&stopped));
        // The event does not say which of several calls the user refused, only that all were cut short.
        let reason = if stopped.len() == 1 { reason } else { Reason::Interrupted };
        for open in calls {
            self.settle(open, Ending::Unanswered(Reason::NoEndEvent), out);
        }
        for open in stopped {
            self.settle(open, Ending::Cancelled(Some(reason)), out);
        }
    }

    fn begin(&mut self, call: Call, input: &HookInput, out: &mut Output) -> OpenCall {
        self.call_count += 1;
        let (mut open, _) =
            call.tool.begin_row(self.call_count, spelled(call.id).as_deref().map(str::as_bytes), out);
        match call.id {
            Some(id) => open.row.details.string(Key::ToolUseId, Some(id)),
            None => open.row.details.text(Key::Pairing, "inferred"),
        };
        input.add_origin(&mut open.row.details);
        if let Some(len) = out.length_if_sealed(call.tool.arguments.unwrap_or(Value::EMPTY_OBJECT)) {
            self.memory.input_lengths.insert(self.call_count, len);
        }
        let call = OpenCall::of(self.open_rows.next_slot(), &open, &self.memory);
        self.open_rows.insert(open);
        call
    }

    /// Writes the row of a call that has had no end event. One may still come.
    fn settle(&mut self, open: OpenCall, ending: Ending, out: &mut Output) {
        if let Some(row) = self.take_row(&open) {
            write_row(row, ending, open.began, out);
        }
        let unended = Unended { call: open.number, began: open.began.unix_ms };
        self.memory.note_finished(open.name.key(), open.number, Some(unended));
    }

    fn take_row(&mut self, call: &OpenCall) -> Option<OpenRow> {
        self.memory.input_lengths.remove(&call.number);
        self.open_rows.remove(call.slot)
    }
}

fn write_row(mut open: OpenRow, ending: Ending, began: Moment, out: &mut Output) {
    ending.add_to(&mut open, began.uptime, out);
    out.finish_row(Event::ToolCall, Some(open.id), &open.row);
}

/// Writes the `tool_outcome` of the call with this number, whose own row was written without it.
fn write_late_end(
    number: u64,
    call: Call,
    ending: Ending,
    began: Moment,
    input: &HookInput,
    out: &mut Output,
) {
    let mut row = RowBuilder::new();
    row.summary.number(Key::Call, number).string(Key::Tool, call.tool.name).text(Key::Via, Via::Late.word());
    let mut outcome = OpenRow::new(RowId::Outcome(number), row);
    ending.add_to(&mut outcome, began.uptime, out);
    input.confirm(call, ending, &mut outcome.row.details);
    input.add_origin(&mut outcome.row.details);
    out.finish_row(Event::ToolOutcome, None, &outcome.row);
}

impl Protocol for HookSession {
    type Input<'a> = HookInput<'a>;

    fn handle_input(&mut self, input: HookInput, out: &mut Output) {
        match input.step {
            Step::Prompt(_) | Step::Notification(_) | Step::Before(_) if input.is_oversize => {
                out.count_unreadable(Side::Client, Unreadable::TooLarge, self.call_count)
            }
            Step::After { .. } if input.is_oversize => {
                out.count_unreadable(Side::Server, Unreadable::TooLarge, self.call_count)
            }
            Step::Prompt(prompt) => self.on_prompt(Event::UserPrompt, prompt, &input, out),
            Step::Notification(text) => self.on_prompt(Event::HarnessMessage, text, &input, out),
            Step::Reply(reply) => self.on_reply(reply, &input, out),
            Step::Before(call) => self.on_before(call, &input, out),
            Step::After { call, ending, duration_ms } => {
                self.on_after(call, ending, duration_ms, &input, out)
            }
            Step::Batch(ref entries) => {
                entries.iter().for_each(|&entry| self.on_batch_entry(entry, &input, out))
            }
            Step::ConfigChange { source, file_path } => self.on_config_change(source, file_path, &input, out),
            Step::TurnEnd(reply) => {
                self.on_turn_end(&input, out);
                reply.into_iter().for_each(|reply| self.on_reply(reply, &input, out));
            }
            Step::Interrupt { reason, reports_every_end } => {
                self.on_interrupt(reason, reports_every_end, &input, out)
            }
        }
    }

    fn open_rows(&self) -> &OpenRows {
        &self.open_rows
    }

    fn finish(&mut self, reason: EndReason, out: &mut Output) {
        self.open_calls = OpenCalls::default();
        self.open_rows.abandon(reason, out.now.unix_ms, &out.gaps, &mut out.rows);
    }
}
