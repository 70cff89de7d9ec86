//! What this program must know of a harness.

use std::fmt::Debug;

use super::event::{HookEvent, MissingField};
use crate::json::Value;

pub trait Harness: Debug + Sync {
    /// The argument of `hook`, and the `server` of its rows.
    fn name(&self) -> &'static str;

    /// The events for which `wrap --hooks` installs our handler.
    fn subscriptions(&self) -> &'static [Subscription];

    /// What an event means. `None` for one that has no place in the record, or that another harness sent.
    fn read_event<'a>(&self, event: Value<'a>) -> Result<Option<HookEvent<'a>>, MissingField>;

    /// The exit code with which the hook answers. It must block a tool only for [`HookResult::FailedClosed`].
    /// `event` is the event that could not be recorded, if it was JSON at all.
    fn exit_code(&self, result: HookResult, event: Option<Value>) -> i32;
}

#[derive(Clone, Copy, Debug)]
pub struct Subscription {
    /// The harness's name for the event.
    pub event: &'static str,
    /// How long the harness is told to wait for the hook.
    pub timeout_seconds: u32,
}

/// What came of an attempt to record an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookResult {
    Recorded,
    Failed,
    /// It failed under `--fail-closed`. If the event announces a call, that call must not run.
    FailedClosed,
}
