//! Remembers the ids of server-sent events. Up to 2025-11-25 a client may resume a broken stream with a GET
//! that names the last event it saw, and the server may then send events again.

use super::traffic::EventId;
use crate::protocol::ExchangeId;
use crate::protocol::Recent;
use crate::protocol::mcp::requests::Requests;
use crate::protocol::mcp::route::{McpSessionId, Route};
use crate::protocol::output::Fingerprint;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EventKey {
    pub mcp_session: Option<McpSessionId>,
    pub id: EventId,
}

#[derive(Default)]
pub struct EventHistory {
    /// The exchange whose stream each event was on. `None` if that is unknown.
    origins: Recent<EventKey, Option<ExchangeId>>,
    /// Each event with its data, since some servers number the events of every stream from 1.
    seen: Recent<(EventKey, Fingerprint), ()>,
}

impl EventHistory {
    /// The exchange that a GET with this `Last-Event-ID` continues.
    pub fn origin(&self, event: EventKey) -> Option<ExchangeId> {
        *self.origins.get(&event)?
    }

    /// Notes that an event came on this route.
    pub fn note_origin(&mut self, event: EventKey, route: Route, requests: &Requests) {
        let rival =
            self.origin(event).filter(|&other| Some(other) != route.exchange && requests.has_open(other));
        // If two waiting exchanges have used this id, a later GET could mean either, so it continues neither.
        let origin = rival.xor(route.exchange);
        self.origins.insert(event, origin);
    }

    /// Notes an event's data, and returns whether the same event has come before.
    pub fn note_data(&mut self, event: EventKey, data: &[u8]) -> bool {
        let key = (event, Fingerprint::of_bytes(data));
        let is_known = self.seen.get(&key).is_some();
        self.seen.insert(key, ());
        is_known
    }
}
