//! Appends rows that are about the ledger itself, and belong to no session.

use std::io;
use std::time::Duration;

use super::locked::{Blocked, LockedLedger};
use super::writer::LedgerWriter;
use crate::format::{Notice, Rows};
use crate::ledger::Location;
use crate::ledger::log_note::OpenNote;
use crate::os::{clock, files};

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// Waits for the ledger's lock, and has the rows on disk on return.
pub fn append_standalone(location: &Location, rows: &Rows) -> Result<(), Blocked> {
    with_lock(location, |ledger, writer| writer.append_locked(ledger, rows).1)
}

/// Records that the user knows of the rows that the log has lost.
pub fn acknowledge_loss(location: &Location) -> Result<(), Blocked> {
    with_lock(location, |ledger, writer| {
        let mut note = OpenNote::open(&location.path);
        if let Some(note) = &mut note {
            writer.declare_loss(ledger, note)?;
            note.unacknowledged = None;
        }
        let mut rows = Rows::default();
        rows.push_notice(Notice::LossAcknowledged, clock::now());
        writer.append_noting(ledger, &rows, note.as_mut()).1
    })
}

fn with_lock(
    location: &Location,
    write: impl FnOnce(&mut LockedLedger, &mut LedgerWriter) -> io::Result<()>,
) -> Result<(), Blocked> {
    location.probe()?;
    let mut ledger = LockedLedger::lock_within(location, LOCK_TIMEOUT)?;
    let written = write(&mut ledger, &mut LedgerWriter::without_session(location.clone()));
    let file = ledger.unlock();
    Ok(written.and_then(|()| files::sync(&file))?)
}
