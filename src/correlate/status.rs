//! The status that readers give a row.

use crate::format::{Event, Key, Row, Seam, Status};
use crate::protocol::harness;

/// The row's own status, unless that is an `ok` which its harness never told, or a failure that is routine.
///
/// Releases up to 1.1.0 wrote `ok` for every call that returned, also for a tool whose failures the harness hides.
pub fn of(row: Row) -> Option<Status> {
    let status = row.status().filter(|_| routine_end(row).is_none())?;
    let is_hooks_ok = status == Status::Ok && row.word(Key::Seam) == Some(Seam::Hook.word().as_bytes());
    Some(if is_hooks_ok && is_unconfirmed(row) { Status::Unknown } else { status })
}

fn is_unconfirmed(row: Row) -> bool {
    let harness = row.text(Key::Server).and_then(|name| harness::by_name(&name));
    harness.is_some_and(|harness| harness.hides_failure_of(row.word(Key::Tool).unwrap_or_default()))
        && row.flag(Key::Confirmed) != Some(true)
}

/// How a request ends that has a failure's status in its row, and always ends so.
pub enum RoutineEnd {
    ProbeDeclined,
    ListenedToTheEnd,
}

pub fn routine_end(row: Row) -> Option<RoutineEnd> {
    let method = row
        .word(Key::Method)
        .filter(|_| row.evt() == Some(Event::McpRequest) && row.status() != Some(Status::Ok))?;
    let reason = row.text(Key::Reason).unwrap_or_default();
    let was_left_open =
        reason.starts_with("session_ended:") || ["client_disconnected", "stream_ended"].contains(&&*reason);
    // A server of an earlier revision refuses the probe or ignores it, and the client then shakes hands.
    let is_declined = ["", "http_status:400", "http_status:404", "http_status:405"].contains(&&*reason);
    match method {
        b"server/discover" if is_declined || was_left_open => Some(RoutineEnd::ProbeDeclined),
        b"subscriptions/listen" if was_left_open || row.status() == Some(Status::Cancelled) => {
            Some(RoutineEnd::ListenedToTheEnd)
        }
        _ => None,
    }
}
