//! Declares in a ledger what its markers say was missed.

use std::time::Duration;

use super::end::End;
use super::locked::{Blocked, LockedLedger};
use super::writer::LedgerWriter;
use crate::format::{Common, EndReason, Event, Gaps, Key, Notice, Rows};
use crate::ledger::missed::{self, Marker, Total};
use crate::ledger::{Location, Progress};
use crate::os::files;

const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

/// Gives each source a session of its own that says what it missed, and removes its markers. After an error, the rest stay.
pub fn declare_missed(location: &Location, mut markers: Vec<Marker>) -> Result<(), Blocked> {
    markers.retain(|marker| !marker.is_held());
    if markers.is_empty() {
        return Ok(());
    }
    // The lock is kept until the markers are gone, so that no other process declares them too.
    let mut ledger = LockedLedger::lock_within(location, LOCK_TIMEOUT)?;
    markers.retain(|marker| marker.path.exists());
    let declared = missed::totals(markers).iter().try_for_each(|total| {
        let common = Common::new(total.source.seam, total.source.server.clone(), None, uuid::Uuid::new_v4());
        let mut writer = LedgerWriter::new(location.clone(), &common, Progress::default());
        writer.renderer.mark_recovered();
        writer.append_locked(&mut ledger, &session_of(total)).1?;
        files::sync(&ledger.file)?;
        total.markers.iter().try_for_each(|path| files::remove(path))
    });
    ledger.unlock();
    Ok(declared?)
}

/// The rows are dated by the loss, so that a check of that period finds them.
fn session_of(total: &Total) -> Rows {
    let mut rows = Rows::default();
    let begin = rows.push(Event::SessionBegin, total.period.first, None);
    begin.text(Key::AdapterVersion, env!("CARGO_PKG_VERSION"));
    if let Some(conversation) = &total.source.conversation {
        begin.digest(Key::HarnessSessionDigest, conversation);
    }
    let time = total.period.last;
    if total.is_diverted {
        rows.push_notice(Notice::Diverted, time);
    }
    if total.rows > 0 {
        rows.push_notice(Notice::RowsUnlogged, time).number(Key::Count, total.rows);
    }
    End { time, ..End::new(EndReason::EventLost) }.add_row(Gaps::default(), total.rows, &mut rows);
    rows
}
