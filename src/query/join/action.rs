//! What the join yields. `T` is whatever a reader keeps of a row.

use crate::query::waiting::Place;

/// One thing that an agent did: a `tool_call` row, with the `tool_outcome` rows that belong to it.
#[derive(Debug)]
pub struct Action<T> {
    pub call: T,
    /// The end of the task that the call became, or a hook's end event that came after the turn's end. Its status and
    /// duration replace the call's.
    pub end: Option<T>,
    /// What came after the client had cancelled the call: a late answer, and if that was a task's handle, the
    /// task's end. These show that the tool ran, but the call stays cancelled.
    pub after_cancel: Vec<T>,
}

impl<T> Action<T> {
    pub fn new(call: T) -> Self {
        Self { call, end: None, after_cancel: Vec::new() }
    }
}

/// Each row that goes into the join comes out in exactly one of these.
#[derive(Debug)]
pub enum Joined<T> {
    Action(Action<T>),
    /// A hook's row for a call that a proxy recorded too. The proxy's row is the action.
    SeenByProxy {
        hook: T,
        proxy: Place,
        /// They share no id, only a tool, its arguments and the time.
        is_inferred: bool,
        /// The proxy's row names no principal, so the hook's counts.
        lends_principal: bool,
    },
    /// A `tool_outcome` row for which no call was waiting. It is no action of its own.
    LoneOutcome(T),
}
