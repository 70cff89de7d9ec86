//! Appends rows that are about the ledger itself, and belong to no session.

use std::time::{Duration, Instant};

use super::locked::Blocked;
use super::writer::LedgerWriter;
use crate::format::Rows;
use crate::ledger::Location;
use crate::os::files;

const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(1);

/// Waits for the ledger's lock, and has the rows on disk on return.
pub fn append_standalone(location: &Location, rows: &Rows) -> Result<(), Blocked> {
    location.probe()?;
    let mut writer = LedgerWriter::without_session(location.clone());
    let start = Instant::now();
    loop {
        match writer.append(rows).1 {
            Ok(()) => return Ok(files::sync_file(&location.path)?),
            Err(Blocked::Locked) if start.elapsed() < LOCK_PATIENCE => std::thread::sleep(PAUSE),
            Err(blocked) => return Err(blocked),
        }
    }
}
