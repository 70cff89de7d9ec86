//! The last rows of a session whose owner has not come back.

use super::end::End;
use super::session_log::SessionLog;
use crate::format::time::UnixMs;
use crate::format::{OpenRows, RowId, Rows};
use crate::ledger::Location;
use crate::ledger::inflight::SavedSession;
use crate::ledger::sealed::Recipients;
use crate::ledger::spool::{ObserveUnread, Observed};

/// Whether the payloads of the requests in a spool go to the session's side file. A reader stores none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Payloads {
    Store,
    Drop,
}

/// Resumes a session and ends it at `time`, unless its owner got that far itself. Nothing is committed yet.
pub fn end_abandoned(
    location: Location,
    mut saved: SavedSession,
    observe: ObserveUnread,
    payloads: Payloads,
    time: UnixMs,
) -> SessionLog {
    let end = End { time, all_saved: saved.all_saved, ..End::new(saved.reason_when_gone()) };
    let unread = saved.unread.take();
    let known = std::mem::take(&mut saved.after_mark);
    let (mut log, mut open) = SessionLog::resume(location, saved);
    log.mark_recovered();
    if log.is_ended() {
        return log;
    }
    let mut rows = Rows::default();
    let mut gaps = log.gaps();
    if let Some(unread) = unread {
        let observed = observe(&unread, gaps);
        gaps = observed.gaps;
        let count = observed.sealed.lengths().len() as u64;
        let recipients = unread.recipe.seal.and_then(|texts| Recipients::parse(&texts).ok());
        if count > 0
            && payloads == Payloads::Store
            && recipients.is_none_or(|recipients| log.seal(&observed.sealed, &recipients).is_err())
        {
            gaps.payloads_unstored += count;
        }
        add_new(&observed, |id| !known.contains(&id), &mut open, &mut rows);
    }
    open.abandon(end.reason, time, &gaps, &mut rows);
    log.add(&mut rows, gaps);
    log.end(&end);
    log
}

/// A kill can fall between a write to the ledger and the mark after it. So some requests in the spool have their rows already.
fn add_new(observed: &Observed, is_new: impl Fn(RowId) -> bool, open: &mut OpenRows, rows: &mut Rows) {
    for (meta, fields) in observed.finished.iter().filter(|(meta, _)| meta.row_id.is_some_and(&is_new)) {
        rows.push(meta.evt, meta.time, meta.row_id).extend(fields);
    }
    for (_, row) in observed.open.iter().filter(|(_, row)| is_new(row.id)) {
        open.insert(row.clone());
    }
}
