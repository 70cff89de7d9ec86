//! Follows tasks, in both of MCP's forms, to one `tool_outcome` each.
//!
//! In 2026-07-28 a final status comes with the result. In 2025-11-25 it comes alone, and `tasks/result` brings
//! the result if the client cares to ask. So a status without a result is *held*: it becomes an open row, which
//! is written without a digest if no result follows.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::answer::Answer;
use super::message::Reply;
use super::request::{Request, TaskName};
use super::route::McpSessionId;
use crate::format::{Event, Fields, Key, OpenRow, OpenRows, RowBuilder, RowId, Slot, Status, Via};
use crate::json::Value;
use crate::protocol::output::{Fingerprint, Output, Payload};
use crate::protocol::{Recent, Uptime};

/// How long a failure is held. Clients seldom fetch the result of a failed task, and the failure should not
/// have to wait for the session's end.
const FAILURE_HELD: Duration = Duration::from_secs(5);

/// The JSON-RPC errors with which `tasks/result` itself fails: the task is unknown or expired, or the server has trouble.
const INVALID_PARAMS: i64 = -32602;
const INTERNAL_ERROR: i64 = -32603;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TaskKey {
    mcp_session: Option<McpSessionId>,
    id: Fingerprint,
}

/// The end of a task that was seen before the answer that announces the task.
#[derive(Clone, Copy)]
enum EarlyEnd {
    /// The end came with a result, so its outcome has been written.
    Written,
    StatusOnly(Status),
}

struct Task {
    call: u64,
    /// `call`, `tool` and `task_digest`.
    names: Fields,
    /// When its call was made.
    began: Uptime,
    /// The task's final status and the place of its open row, while the outcome is held.
    held: Option<(Status, Slot)>,
}

#[derive(Default)]
pub struct Tasks {
    /// Tasks whose outcome is not written yet.
    open: Recent<TaskKey, Task>,
    /// Tasks whose outcome is written, so that a later poll does not write it again.
    written: Recent<TaskKey, ()>,
    early_ends: Recent<TaskKey, EarlyEnd, 1024>,
    /// By a task's id: the MCP session that began it, or `None` if several have begun a task of that id.
    owners: Recent<Fingerprint, Option<McpSessionId>>,
    /// The tasks with a held outcome, oldest first.
    held: BTreeMap<Slot, TaskKey>,
    /// When to stop holding each failure, earliest first.
    deadlines: VecDeque<(Uptime, Slot)>,
}

/// Adds the fields of a `tool_outcome`, after those that name its call. `began` is when that call was made.
pub fn add_outcome(via: Via, answer: Answer, began: Option<Uptime>, row: &mut RowBuilder, out: &mut Output) {
    row.summary.text(Key::Via, via.word()).text(Key::Status, answer.status.word());
    if let Some(payload) = answer.payload {
        out.payload(Payload::Result, payload, row);
    }
    if let Some(began) = began {
        row.summary.number(Key::Ms, out.now.ms_since(began));
    }
}

fn task_outcome(names: Fields, answer: Answer, began: Option<Uptime>, out: &mut Output) -> RowBuilder {
    let mut row = RowBuilder { summary: names, details: Fields::default() };
    add_outcome(Via::Task, answer, began, &mut row, out);
    row
}

impl Tasks {
    /// Notes that a call was answered with the handle of a task.
    pub fn handle_created(
        &mut self,
        mcp_session: Option<McpSessionId>,
        name: TaskName,
        request: &Request,
        open_rows: &mut OpenRows,
        out: &mut Output,
    ) {
        let key = TaskKey { mcp_session, id: name.id };
        if mcp_session.is_some() {
            let is_shared = self.owners.get(&name.id).is_some_and(|&owner| owner != mcp_session);
            self.owners.insert(name.id, mcp_session.filter(|_| !is_shared));
        }
        let early_end = self.early_ends.remove(&key);
        if matches!(early_end, Some(EarlyEnd::Written)) {
            return;
        }
        let Some(RowId::Call(call)) = request.row_id() else { return };
        let mut names = Fields::default();
        request.add_call_name(&mut names);
        names.extend(name.fields.all());

        self.written.remove(&key);
        let same_id = self.open.remove(&key);
        let evicted = self.open.insert(key, Task { call, names, began: request.began, held: None });
        for task in same_id.into_iter().chain(evicted.map(|(_, task)| task)) {
            match task.held {
                Some((_, slot)) => self.write_held(slot, open_rows, out),
                None => out.gaps.forgotten += 1,
            }
        }
        if let Some(EarlyEnd::StatusOnly(status)) = early_end {
            self.write_or_hold(key, &name, Answer::plain(status, None), open_rows, out);
        }
        self.count_open(out);
    }

    /// The MCP session of the task that a client asks about. A client that has reconnected asks in a new one.
    fn owner(&self, asker: Option<McpSessionId>, id: Fingerprint) -> Option<McpSessionId> {
        let is_own = self.open.get(&TaskKey { mcp_session: asker, id }).is_some();
        self.owners.get(&id).copied().flatten().filter(|_| !is_own).or(asker)
    }

    /// Takes the state of a task that a client has asked for.
    pub fn handle_polled(
        &mut self,
        asker: Option<McpSessionId>,
        state: Value,
        open_rows: &mut OpenRows,
        out: &mut Output,
    ) {
        if let Some(id) = state.get("taskId") {
            self.handle_state(self.owner(asker, out.fingerprint(id)), state, open_rows, out);
        }
    }

    /// Takes the state of a task of this MCP session, from a notification or a handle.
    pub fn handle_state(
        &mut self,
        mcp_session: Option<McpSessionId>,
        state: Value,
        open_rows: &mut OpenRows,
        out: &mut Output,
    ) {
        let (Some(id), Some(answer)) = (state.get("taskId"), final_answer(state)) else { return };
        let name = TaskName::new(id, out);
        let key = TaskKey { mcp_session, id: name.id };
        if self.open.get(&key).is_none() && self.written.get(&key).is_none() {
            let end = answer.payload.map_or(EarlyEnd::StatusOnly(answer.status), |_| EarlyEnd::Written);
            self.early_ends.insert(key, end);
        }
        self.write_or_hold(key, &name, answer, open_rows, out);
    }

    /// Takes the answer to `tasks/result`.
    pub fn handle_result(
        &mut self,
        mcp_session: Option<McpSessionId>,
        name: &TaskName,
        reply: Reply,
        open_rows: &mut OpenRows,
        out: &mut Output,
    ) {
        let key = TaskKey { mcp_session: self.owner(mcp_session, name.id), id: name.id };
        let task = self.open.get(&key);
        let held_status = task.and_then(|task| task.held).map(|(status, _)| status);
        if let Reply::Error(error) = reply {
            let is_the_tasks_own = match (error.get("code").and_then(Value::integer), held_status) {
                (Some(INVALID_PARAMS), _) => false,
                (_, Some(status)) => status == Status::Error,
                (code, None) => task.is_some() && code != Some(INTERNAL_ERROR),
            };
            if !is_the_tasks_own {
                return;
            }
        }
        let answer = Answer::of(reply);
        let status = if held_status == Some(Status::Error) { Status::Error } else { answer.status };
        self.write_outcome(key, name, Answer::plain(status, answer.payload), open_rows, out);
    }

    pub fn next_timeout(&self) -> Option<Uptime> {
        self.deadlines.front().map(|&(deadline, _)| deadline)
    }

    pub fn handle_timeout(&mut self, open_rows: &mut OpenRows, out: &mut Output) {
        while let Some(&(deadline, slot)) = self.deadlines.front()
            && deadline <= out.now.uptime
        {
            self.deadlines.pop_front();
            self.stop_holding(slot, open_rows, out);
        }
    }

    /// Writes every held outcome.
    pub fn finish(&mut self, open_rows: &mut OpenRows, out: &mut Output) {
        while let Some(&slot) = self.held.keys().next() {
            self.stop_holding(slot, open_rows, out);
        }
    }

    fn write_or_hold(
        &mut self,
        key: TaskKey,
        name: &TaskName,
        end: Answer,
        open_rows: &mut OpenRows,
        out: &mut Output,
    ) {
        // A cancelled task has no result to wait for.
        if end.payload.is_some() || end.status == Status::Cancelled {
            self.write_outcome(key, name, end, open_rows, out);
        } else {
            self.hold(key, end.status, open_rows, out);
        }
    }

    fn hold(&mut self, key: TaskKey, status: Status, open_rows: &mut OpenRows, out: &mut Output) {
        let Some(task) = self.open.get_mut(&key).filter(|task| task.held.is_none()) else { return };
        let row = task_outcome(task.names.clone(), Answer::plain(status, None), Some(task.began), out);
        let slot = open_rows.insert(OpenRow::new(RowId::Outcome(task.call), row));
        task.held = Some((status, slot));
        self.held.insert(slot, key);
        if status == Status::Error {
            self.deadlines.push_back((out.now.uptime + FAILURE_HELD, slot));
        }
        self.count_open(out);
    }

    /// Gives up on the result of a held task. Does nothing if the result has come meanwhile.
    fn stop_holding(&mut self, slot: Slot, open_rows: &mut OpenRows, out: &mut Output) {
        let Some(&key) = self.held.get(&slot) else { return };
        self.open.remove(&key);
        self.written.insert(key, ());
        self.write_held(slot, open_rows, out);
    }

    fn write_held(&mut self, slot: Slot, open_rows: &mut OpenRows, out: &mut Output) {
        self.held.remove(&slot);
        if let Some(open) = open_rows.remove(slot) {
            out.finish_row(Event::ToolOutcome, Some(open.id), &open.row);
        }
    }

    fn write_outcome(
        &mut self,
        key: TaskKey,
        name: &TaskName,
        answer: Answer,
        open_rows: &mut OpenRows,
        out: &mut Output,
    ) {
        if let Some(task) = self.open.remove(&key) {
            if let Some((_, slot)) = task.held {
                self.held.remove(&slot);
                open_rows.remove(slot);
            }
            let row = task_outcome(task.names, answer, Some(task.began), out);
            out.finish_row(Event::ToolOutcome, Some(RowId::Outcome(task.call)), &row);
        } else if answer.payload.is_some() && self.written.get(&key).is_none() {
            // The task was begun through another process. Readers join the two rows by `task_digest`.
            let row = task_outcome(name.fields.clone(), answer, None, out);
            out.finish_row(Event::ToolOutcome, None, &row);
        } else {
            return;
        }
        self.written.insert(key, ());
        self.count_open(out);
    }

    fn count_open(&self, out: &mut Output) {
        out.gaps.open_tasks = (self.open.len() - self.held.len()) as u64;
    }
}

/// How a task ended, or `None` if its state says that it is still running.
fn final_answer(state: Value) -> Option<Answer> {
    let member = |name| state.get(name).and_then(Value::non_null);
    match state.get("status")?.bytes()?.as_ref() {
        b"completed" => Some(match member("result") {
            Some(result) => Answer::of(Reply::Result(result)),
            None => Answer::plain(Status::Ok, None),
        }),
        b"failed" => Some(Answer::plain(Status::Error, member("error").or(member("result")))),
        b"cancelled" => Some(Answer::plain(Status::Cancelled, None)),
        _ => None,
    }
}
