//! The status that readers give a row.

use crate::format::{Key, Row, Seam, Status};
use crate::protocol::harness;

/// The row's own status, unless that is an `ok` which its harness never told.
///
/// Releases up to 1.1.0 wrote `ok` for every call that returned, also for a tool whose failures the harness hides.
#[inline]
pub fn of(row: Row) -> Option<Status> {
    let status = row.status()?;
    let is_hooks_ok = status == Status::Ok && row.word(Key::Seam) == Some(Seam::Hook.word().as_bytes());
    Some(if is_hooks_ok && is_unconfirmed(row) { Status::Unknown } else { status })
}

fn is_unconfirmed(row: Row) -> bool {
    let harness = row.text(Key::Server).and_then(|name| harness::by_name(&name));
    harness.is_some_and(|harness| harness.hides_failure_of(row.word(Key::Tool).unwrap_or_default()))
        && row.flag(Key::Confirmed) != Some(true)
}
