//! Follows tasks, in both of MCP's forms, to one `tool_outcome` each.
//!
//! In 2026-07-28 a final status comes with the result. In 2025-11-25 it comes alone and `tasks/result` brings
//! the result, if the client cares to ask. So a bare status is held as an open row, which is written without
//! a digest if no result follows.

use std::collections::{BTreeMap, VecDeque};

use super::answer::Answer;
use super::message::Reply;
use super::request::Request;
use super::scribe::Scribe;
use crate::format::{Event, FieldSlice, Fields, Key, RowId, Status, Via};
use crate::json::{Digest, Value};
use crate::protocol::recent::Recent;
use crate::protocol::{Moment, Output, Route, limits};

/// Clients seldom fetch the result of a failed task, and its failure should not wait for the session's end.
const FAILURE_HELD_MICROS: u64 = 5_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TaskKey {
    pub conversation: u64,
    pub id: Digest,
}

/// The end of a task that came before any handle.
#[derive(Clone, Copy)]
enum Early {
    /// With its result, so its outcome has been written.
    Written,
    Bare(Status),
}

struct Task {
    call: u64,
    /// `call`, `tool` and `task_digest`.
    names: Fields,
    began: Moment,
    /// Its place in `held`.
    held: Option<u64>,
}

/// An outcome that is known without its result.
struct Held {
    key: TaskKey,
    call: u64,
    status: Status,
    row: Fields,
}

pub struct Tasks {
    open: Recent<TaskKey, Task>,
    /// Tasks whose outcome is written, so that a later poll does not write it again.
    settled: Recent<TaskKey, ()>,
    early: Recent<TaskKey, Early>,
    held: BTreeMap<u64, Held>,
    /// When each held failure is due, and its place in `held`.
    due: VecDeque<(u64, u64)>,
}

impl Default for Tasks {
    fn default() -> Self {
        let (open, settled) = (Recent::new(limits::REMEMBERED), Recent::new(limits::REMEMBERED));
        Self { open, settled, early: Recent::new(1024), held: BTreeMap::new(), due: VecDeque::new() }
    }
}

impl Tasks {
    /// Notes that a call was answered with a handle. `serial` is the observer's next one.
    pub fn begin(
        &mut self,
        key: TaskKey,
        serial: u64,
        request: &Request,
        scribe: &mut Scribe,
        out: &mut Output,
    ) {
        let early = self.early.remove(&key);
        if matches!(early, Some(Early::Written)) {
            return;
        }
        let Some(RowId::Call(call)) = request.row_id else { return };
        let mut names = Fields::default();
        names.number(Key::Call, call).copy(&request.fields, &[Key::Tool]).digest(Key::TaskDigest, &key.id);
        self.settled.remove(&key);
        let displaced = self.open.remove(&key);
        let evicted = self.open.insert(key, Task { call, names, began: request.began, held: None });
        for task in displaced.into_iter().chain(evicted.map(|(_, task)| task)) {
            match task.held.and_then(|serial| self.held.remove(&serial)) {
                Some(held) => write_held(&held, out),
                None => out.gaps.forgotten += 1,
            }
        }
        if let Some(Early::Bare(status)) = early {
            self.end(key, serial, Answer::plain(status, None), scribe, out);
        }
        self.count(out);
    }

    fn count(&self, out: &mut Output) {
        out.gaps.open_tasks = (self.open.len() - self.held.len()) as u64;
    }

    /// Takes a task's state from a poll, a notification or a handle. `serial` is the observer's next one.
    pub fn state(&mut self, route: Route, serial: u64, state: Value, scribe: &mut Scribe, out: &mut Output) {
        let Some(id) = state.get("taskId") else { return };
        let member = |name| state.get(name).and_then(Value::non_null);
        let answer = match state.get("status").and_then(Value::bytes).as_deref() {
            Some(b"completed") => member("result")
                .map_or(Answer::plain(Status::Ok, None), |result| Answer::of(Reply::Result(result))),
            Some(b"failed") => Answer::plain(Status::Error, member("error").or(member("result"))),
            Some(b"cancelled") => Answer::plain(Status::Cancelled, None),
            _ => return,
        };
        self.end(
            TaskKey { conversation: route.conversation, id: scribe.canon.digest(id) },
            serial,
            answer,
            scribe,
            out,
        );
    }

    fn end(&mut self, key: TaskKey, serial: u64, answer: Answer, scribe: &mut Scribe, out: &mut Output) {
        if self.open.get(&key).is_none() && self.settled.get(&key).is_none() {
            self.early.insert(key, answer.payload.map_or(Early::Bare(answer.status), |_| Early::Written));
        }
        if answer.payload.is_some() || answer.status == Status::Cancelled {
            return self.settle(key, answer, scribe, out);
        }
        let Some(task) = self.open.get_mut(&key).filter(|task| task.held.is_none()) else { return };
        let mut row = task.names.clone();
        scribe.outcome(Via::Task, answer, Some(out.at.ms_since(task.began)), &mut row);
        task.held = Some(serial);
        self.held.insert(serial, Held { key, call: task.call, status: answer.status, row });
        if answer.status == Status::Error {
            self.due.push_back((out.at.micros + FAILURE_HELD_MICROS, serial));
        }
        self.count(out);
    }

    /// Takes the answer to `tasks/result`.
    pub fn result(&mut self, key: TaskKey, reply: Reply, scribe: &mut Scribe, out: &mut Output) {
        let task = self.open.get(&key);
        let known = task.and_then(|task| self.held.get(&task.held?)).map(|held| held.status);
        // An error about a task that is unknown here, or known to have succeeded, is about the poll.
        if reply.result().is_none() && (task.is_none() || known == Some(Status::Ok)) {
            return;
        }
        let answer = Answer::of(reply);
        let status = known.filter(|&known| known == Status::Error).unwrap_or(answer.status);
        self.settle(key, Answer::plain(status, answer.payload), scribe, out);
    }

    fn settle(&mut self, key: TaskKey, answer: Answer, scribe: &mut Scribe, out: &mut Output) {
        let answer = Answer { task: None, ..answer };
        match self.open.remove(&key) {
            Some(task) => {
                if let Some(serial) = task.held {
                    self.held.remove(&serial);
                }
                let row = out.rows.push(Event::ToolOutcome, out.at.unix_ms, Some(RowId::Outcome(task.call)));
                scribe.outcome(
                    Via::Task,
                    answer,
                    Some(out.at.ms_since(task.began)),
                    row.extend(task.names.all()),
                );
            }
            // The task was begun through another process. Its `task_digest` joins the two rows.
            None if answer.payload.is_some() && self.settled.get(&key).is_none() => {
                let row = out.rows.push(Event::ToolOutcome, out.at.unix_ms, None);
                scribe.outcome(Via::Task, answer, None, row.digest(Key::TaskDigest, &key.id));
            }
            None => return,
        }
        self.settled.insert(key, ());
        self.count(out);
    }

    /// When [`Tasks::tick`] next has something to do.
    pub fn next_due(&self) -> Option<u64> {
        self.due.front().map(|&(due, _)| due)
    }

    pub fn tick(&mut self, out: &mut Output) {
        while let Some(&(_, serial)) = self.due.front().filter(|(due, _)| *due <= out.at.micros) {
            self.due.pop_front();
            self.release(serial, out);
        }
    }

    /// Writes every held outcome.
    pub fn finish(&mut self, out: &mut Output) {
        while let Some(&serial) = self.held.keys().next() {
            self.release(serial, out);
        }
    }

    fn release(&mut self, serial: u64, out: &mut Output) {
        let Some(held) = self.held.remove(&serial) else { return };
        self.open.remove(&held.key);
        self.settled.insert(held.key, ());
        write_held(&held, out);
    }

    /// The outcomes held since `serial`, for the in-flight file.
    pub fn held_since(&self, serial: u64) -> impl Iterator<Item = (RowId, FieldSlice<'_>)> {
        self.held.range(serial..).map(|(_, held)| (RowId::Outcome(held.call), held.row.all()))
    }
}

fn write_held(held: &Held, out: &mut Output) {
    out.rows.push(Event::ToolOutcome, out.at.unix_ms, Some(RowId::Outcome(held.call))).extend(held.row.all());
}
