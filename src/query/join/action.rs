//! What the join yields. `T` is whatever a reader keeps of a row.

/// One thing that an agent did: a `tool_call` row, with the `tool_outcome` rows that belong to it.
#[derive(Debug)]
pub struct Action<T> {
    pub call: T,
    /// The end of the task that the call became. Its status and duration replace the call's.
    pub task_end: Option<T>,
    /// What came after the client had cancelled the call: a late answer, and if that was a task's handle, the
    /// task's end. These show that the tool ran, but the call stays cancelled.
    pub after_cancel: Vec<T>,
}

impl<T> Action<T> {
    pub fn new(call: T) -> Self {
        Self { call, task_end: None, after_cancel: Vec::new() }
    }
}

/// Each row that goes into the join comes out in exactly one of these.
#[derive(Debug)]
pub enum Joined<T> {
    Action(Action<T>),
    /// A hook's row for a call that a proxy recorded too. The proxy's row is the action.
    SeenByProxy(T),
    /// A `tool_outcome` row for which no call was waiting. It is no action of its own.
    LoneOutcome(T),
}
