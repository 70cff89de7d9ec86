//! What a pack of a ledger would leave out: all that only the ledger's own machine knows of.

use std::path::Path;

use super::losses::Loss;
use crate::english::counted;
use crate::format::pack::{Omission, OmissionState};
use crate::format::time::{self, Period};
use crate::format::{Event, Key};
use crate::ledger::inflight::{self, Liveness};
use crate::ledger::missed::Markers;
use crate::ledger::read::ChainWalk;
use crate::ledger::{Location, log_note};
use crate::os::{clock, files};
use crate::recorder::preview;

/// Calls past this many are counted, and not named.
const NAMED: usize = 100;

pub fn omissions(ledger: &Path, period: Period) -> Vec<Omission> {
    let ledger = Location::new(ledger).path;
    let markers = Markers::find(&files::list(files::folder(&ledger))).of(&ledger);
    let lost =
        log_note::unacknowledged_loss(&ledger).ok().flatten().filter(|lost| lost.period.overlaps(period));
    let of_loss = |loss: Loss| {
        let extent = loss.extent();
        Omission {
            message: loss.to_string(),
            state: OmissionState::Lost,
            rows: extent.count,
            period: extent.period,
        }
    };
    let losses = lost.map(Loss::Log).into_iter().chain(Loss::undeclared(markers, period));
    losses.map(of_loss).chain(calls_without_rows(&ledger, period)).collect()
}

/// The calls of the period that are only in an in-flight file or a spool, and the sessions whose other rows wait there.
fn calls_without_rows(ledger: &Path, period: Period) -> Vec<Omission> {
    let mut found = Vec::new();
    for session in inflight::open_sessions(ledger) {
        let state =
            if session.state == Liveness::Running { OmissionState::Running } else { OmissionState::Pending };
        let one_row =
            |message, time| Omission { message, state, rows: 1, period: Period::whole_seconds(time, time) };
        let mut has_calls = false;
        ChainWalk::new(false).feed(&preview(ledger, &session), &mut |line| {
            let Some(row) = line.row.filter(|row| row.evt() == Some(Event::ToolCall)) else { return };
            has_calls = true;
            if let Some(began) = row.time(Key::Started).filter(|&began| period.contains(began)) {
                let [tool, server] = [Key::Tool, Key::Server].map(|key| row.text(key).unwrap_or_default());
                let message = format!(
                    "a call of {tool:.100} ({server:.100}) began at {}, and had no row yet",
                    time::utc(began)
                );
                found.push(one_row(message, began));
            }
        });
        let last_saved =
            session.path.metadata().and_then(|file| file.modified()).map_or_else(|_| clock::now(), clock::of);
        if session.owes_rows && !has_calls && period.contains(last_saved) {
            let message = format!("the last rows of session {} were not in the ledger yet", session.id);
            found.push(one_row(message, last_saved));
        }
    }
    let rest = found.split_off(found.len().min(NAMED));
    let add = |all: Omission, next: Omission| Omission {
        message: format!("{} more had no row yet", counted(all.rows + 1, "call")),
        state: all.state.max(next.state),
        rows: all.rows + 1,
        period: all.period.join(Some(next.period)),
    };
    found.extend(rest.into_iter().reduce(add));
    found
}
