//! What an answer says of the request that it ends.

use super::message::Reply;
use crate::format::Status;
use crate::json::{Kind, Value};
use crate::protocol::tool_call::Ending;

#[derive(Clone, Copy)]
pub struct Answer<'a> {
    pub status: Status,
    /// The error if there is one, else the result.
    pub payload: Option<Value<'a>>,
    /// The object that describes the task, if the answer is only a handle for one.
    pub task: Option<Value<'a>>,
}

impl<'a> Answer<'a> {
    pub fn plain(status: Status, payload: Option<Value<'a>>) -> Self {
        Self { status, payload, task: None }
    }

    pub fn ending(self) -> Ending<'a> {
        Ending::Answered(self.status, self.payload)
    }

    pub fn task_id(self) -> Option<Value<'a>> {
        self.task?.get("taskId")
    }

    pub fn of(reply: Reply<'a>) -> Self {
        let Reply::Result(result) = reply else { return Self::plain(Status::Error, Some(reply.payload())) };
        let [mut is_error, mut result_type, mut nested] = [None; 3];
        for (key, value) in result.members() {
            match key.bytes().as_deref() {
                Some(b"isError") => is_error = Some(value),
                Some(b"resultType") => result_type = Some(value),
                Some(b"task") => nested = Some(value),
                _ => {}
            }
        }
        let is_type = |name| result_type.is_some_and(|found| found.is(name));
        // A server may ignore a request for a task or start one unasked, so only the answer's shape counts.
        // 2025-11-25 nests the task in the result, and in 2026-07-28 the result is the task.
        let nested = nested.filter(|task| task.get("taskId").is_some() && result_type.is_none());
        let task = if is_type("task") { Some(result) } else { nested };
        let status = if is_error.is_some_and(|flag| flag.kind() == Kind::True) {
            Status::Error
        } else if task.is_some() {
            Status::Task
        } else if is_type("input_required") {
            Status::InputRequired
        } else {
            Status::Ok
        };
        Self { status, payload: Some(result), task: task.filter(|_| status == Status::Task) }
    }
}
