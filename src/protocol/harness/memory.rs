//! What a hook session keeps from one event to the next, beside its open rows. It holds short digests, and no names.
//!
//! If our handler is installed twice, each event comes twice. These lists tell such a repeat from a new call.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::format::time::UnixMs;

/// How many finished calls are remembered, beside those whose end may still come.
const FINISHED_CALLS: usize = 32;
const UNENDED_CALLS: usize = 128;
const DELIVERIES: usize = 64;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HookMemory {
    /// The latest finished calls, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    finished: Vec<FinishedCall>,
    /// The latest events that have no id, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deliveries: Vec<Delivery>,
    /// By the number of an open call: the length of its arguments, if they are sealed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) input_lengths: BTreeMap<u64, u64>,
}

/// What tells one call from another.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallKey {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<String>,
    pub tool: String,
    pub input: String,
}

#[derive(Serialize, Deserialize)]
struct FinishedCall {
    #[serde(flatten)]
    key: CallKey,
    #[serde(default)]
    number: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unended: Option<Unended>,
}

/// A call whose row was written before the harness had reported its end.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Unended {
    pub call: u64,
    pub began: UnixMs,
}

#[derive(Serialize, Deserialize)]
struct Delivery {
    event: String,
    /// How often each handler has brought an event that reads like this one.
    counts: BTreeMap<String, u64>,
}

impl HookMemory {
    pub fn note_finished(&mut self, key: CallKey, number: u64, unended: Option<Unended>) {
        self.finished.insert(0, FinishedCall { key, number, unended });
        let mut seen = 0;
        self.finished.retain(|call| {
            seen += 1;
            seen <= FINISHED_CALLS || (call.unended.is_some() && seen <= FINISHED_CALLS + UNENDED_CALLS)
        });
    }

    /// Whether this very call has finished. A call without an id can never be known for the same.
    pub fn has_finished(&self, key: &CallKey) -> bool {
        key.id.is_some() && self.finished.iter().any(|call| call.key == *key)
    }

    /// Whether a call that began after the one with this number had the same id, and has finished.
    pub fn was_id_reused(&self, key: &CallKey, number: u64) -> bool {
        self.finished.iter().any(|call| call.key.id == key.id && call.number > number)
    }

    /// The call that a late end belongs to, which then waits no more.
    pub fn take_unended(&mut self, key: &CallKey) -> Option<Unended> {
        let is_same = |call: &CallKey| {
            call.id == key.id && call.tool == key.tool && (key.id.is_some() || call.input == key.input)
        };
        let fits =
            |call: &&mut FinishedCall| is_same(&call.key) && (key.id.is_some() || call.unended.is_some());
        let call = self.finished.iter_mut().find(fits)?;
        let unended = call.unended.take()?;
        call.key = key.clone();
        Some(unended)
    }

    /// Notes that `handler` has brought an event, and says whether another handler brought the same one before.
    ///
    /// Two identical calls give identical events, even in their timestamps. So the second such event from one handler
    /// is new, unless another handler has brought two as well.
    pub fn is_repeat(&mut self, event: String, handler: &str) -> bool {
        let earlier = self.deliveries.iter().position(|delivery| delivery.event == event);
        let mut counts = earlier.map(|index| self.deliveries.remove(index).counts).unwrap_or_default();
        let most = counts.values().copied().max().unwrap_or(0);
        let count = counts.entry(handler.into()).or_default();
        *count = count.saturating_add(1);
        let is_repeat = *count <= most;
        self.deliveries.insert(0, Delivery { event, counts });
        self.deliveries.truncate(DELIVERIES);
        is_repeat
    }

    /// Whether any handler has brought this event.
    pub fn has_seen(&self, event: &str) -> bool {
        self.deliveries.iter().any(|delivery| delivery.event == event)
    }
}
