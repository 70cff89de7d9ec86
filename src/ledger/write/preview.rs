//! Shows readers what a session has in its in-flight file and not yet in the ledger. Nothing here changes a file.

use std::fs::File;
use std::path::Path;

use super::abandoned::{Payloads, end_abandoned};
use crate::format::{ChainValue, Counts, Event, Key, Renderer, RowId, Rows, Status};
use crate::ledger::Location;
use crate::ledger::inflight::{self, Header, Liveness, OpenSession, ReplayError, SavedSession};
use crate::ledger::spool::ObserveUnread;
use crate::os::clock;

/// Ledger lines, chained from `genesis`: the open calls of a running session, or all that recovery would add for a dead one.
///
/// There are none if the file cannot be read, as on Windows while its recorder holds the lock.
pub fn preview(ledger: &Path, session: &OpenSession, observe: ObserveUnread) -> Vec<u8> {
    if let Some(calls) = &session.shipped_calls {
        return calls.clone().into();
    }
    let lines = match session.state {
        Liveness::Running | Liveness::Unended => open_calls(ledger, &session.path),
        Liveness::Gone => recovered_rows(ledger, &session.path, observe),
        Liveness::Idle => Ok(Vec::new()),
    };
    lines.unwrap_or_default()
}

fn open_calls(ledger: &Path, inflight: &Path) -> Result<Vec<u8>, ReplayError> {
    let Some(saved) = SavedSession::read_if_calls_open(&File::open(inflight)?, ledger)? else {
        return Ok(Vec::new());
    };
    let mut rows = Rows::default();
    for (_, open) in saved.open.iter().filter(|(_, open)| matches!(open.id, RowId::Call(_))) {
        open.row
            .write_to(rows.push(Event::ToolCall, clock::now(), None))
            .text(Key::Status, Status::Open.word());
    }
    Ok(render(&saved.header, saved.mark.progress.counts, &rows))
}

fn recovered_rows(ledger: &Path, inflight: &Path, observe: ObserveUnread) -> Result<Vec<u8>, ReplayError> {
    let file = File::open(inflight)?;
    let Some(saved) = SavedSession::read(&file, ledger)? else { return Ok(Vec::new()) };
    let last_sign_of_life = clock::now() - inflight::idle_time(&file).as_millis() as i64;
    let header = saved.header.clone();
    let counts = saved.mark.progress.counts;
    let log = end_abandoned(Location::new(ledger), saved, observe, Payloads::Drop, last_sign_of_life);
    Ok(render(&header, counts, &log.waiting))
}

fn render(header: &Header, mut counts: Counts, rows: &Rows) -> Vec<u8> {
    let mut renderer = Renderer::new(&header.common, Default::default);
    let mut chain = ChainValue::genesis();
    let mut text = Vec::new();
    for row in rows.iter() {
        renderer.render(row, &mut chain, &mut counts, &mut text);
    }
    text
}
