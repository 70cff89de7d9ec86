//! Appends rows that are about the ledger itself, and belong to no session.

use std::time::Duration;

use super::locked::{Blocked, LockedLedger};
use super::writer::LedgerWriter;
use crate::format::Rows;
use crate::ledger::Location;
use crate::os::files;

const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// Waits for the ledger's lock, and has the rows on disk on return.
pub fn append_standalone(location: &Location, rows: &Rows) -> Result<(), Blocked> {
    location.probe()?;
    let mut ledger = LockedLedger::lock_within(location, LOCK_PATIENCE)?;
    let (_, written) = LedgerWriter::without_session(location.clone()).append_locked(&mut ledger, rows);
    let file = ledger.unlock();
    Ok(written.and_then(|()| files::sync(&file))?)
}
