//! Each thing that a collector holds against a machine, in words.

use crate::english::counted;
use crate::format::MachineName;
use crate::format::roster::{Log, Roster};
use crate::format::roster_entry::{Cause, Finding, LogStart};
use crate::format::segment::FirstLine;
use crate::format::shipment::{MachineStatus, Position};
use crate::format::time::{self, Period, UnixMs};
use crate::ledger::receive::{Intake, Received};
use crate::os::clock;

/// A finding that puts the time from `since` until now in doubt.
fn since(since: UnixMs, cause: Cause, message: String) -> Finding {
    Finding { cause, message, period: Period::whole_seconds(since, clock::now()) }
}

/// `None` if one of the `open` findings says the same of the same time. A harm that comes again may go on with each shipment, so
/// its next finding puts the coming hour in doubt too, and the roster stays small.
pub fn unless_known(mut new: Finding, open: &[Finding]) -> Option<Finding> {
    const HOUR_MS: i64 = 3_600_000;
    let alike = Vec::from_iter(open.iter().filter(|open| open.message == new.message));
    if alike.iter().any(|open| open.period.covers(new.period)) {
        return None;
    }
    new.period.last = new.period.last.saturating_add(if alike.is_empty() { 0 } else { HOUR_MS });
    Some(new)
}

/// `known` is when the collector last had all that the earlier enrolments wrote.
pub fn second_enrolment(number: usize, known: UnixMs) -> Finding {
    let message = format!(
        "it has enrolled again (enrolment {number}): it was re-imaged, or another machine uses its name"
    );
    since(known, Cause::SecondEnrolment, message)
}

/// A machine begins a new log in a ledger that had the `earlier` one. `received` is `None` if that one cannot be opened.
pub fn new_log(start: &LogStart, earlier: &Log, received: Option<&Received>) -> Finding {
    let known = received.and_then(|received| received.complete_until_ms).unwrap_or(earlier.begun);
    let (cause, what) = match received.map(|received| &received.position) {
        _ if start.id != earlier.start.id => {
            (Cause::LogReplaced, "was deleted or replaced, and a new log has begun")
        }
        Some(held) if start.first_segment > held.segment => (
            Cause::SegmentsMissing,
            "goes on after segments that were removed or changed before they were shipped, or that a restored collector has lost",
        ),
        Some(_) => (
            Cause::LogDiverged,
            "does not extend what was shipped: it was rewritten or rolled back, or the machine was cloned",
        ),
        None => (Cause::LogDiverged, "was shipped again, since the collector's copy is missing or damaged"),
    };
    since(
        known,
        cause,
        format!("{} {what}; log {} is kept apart from log {}", start.ledger, start.log, earlier.start.log),
    )
}

/// The collector knows nothing of a log that it had acknowledged. `first_line` is the oldest line that the machine still has.
pub fn forgotten(start: &LogStart, first_line: &[u8]) -> Finding {
    let opening = FirstLine::of(first_line).and_then(|first| first.opening);
    let message = format!(
        "the collector lacks rows or payloads of {} that it had acknowledged: its folder was restored from a backup, or replaced",
        start.ledger
    );
    since(
        opening.map_or(start.first_row_ms, |opening| opening.earlier_period.first).min(clock::now()),
        Cause::CopyLost,
        message,
    )
}

/// A log that another machine is shipping too.
pub fn cloned(roster: &Roster, name: &MachineName, start: &LogStart) -> Option<Finding> {
    let other =
        roster.machine(roster.first_senders.get(&start.id).filter(|first| *first != name)?.as_str())?;
    let is_open = other.enrolments.iter().any(|enrolment| enrolment.closed.is_none());
    let message =
        format!("log {} begins as one of {} does: the machine was cloned or renamed", start.log, other.name);
    is_open.then(|| since(clock::now(), Cause::LogCloned, message))
}

pub fn log_gone(log: &Log, complete: Option<UnixMs>) -> Finding {
    let message =
        format!("{} was deleted or emptied; log {} has what was shipped", log.start.ledger, log.start.log);
    since(complete.unwrap_or(log.begun), Cause::LogGone, message)
}

/// What a shipment shows. `complete` is when the collector last had all of the log, if it ever did. What was lost before that first
/// time was lost before the machine owed anything, or has a finding of its own.
pub fn of_intake(
    intake: &Intake,
    log: usize,
    complete: Option<UnixMs>,
    missing_payloads: usize,
) -> Vec<Finding> {
    let Position { segment, .. } = intake.received.position;
    let broken = intake.broken.map(|period| Finding {
        cause: Cause::ChainBroken,
        message: format!("segment {segment} of log {log} came with a broken chain or a false opening row; run verify for details"),
        period,
    });
    let lost = intake.lost.filter(|_| complete.is_some()).map(|lost| Finding {
        cause: Cause::RowsLost,
        message: format!("log {log} declares that it lost {lost}"),
        period: Period::whole_seconds(lost.period.first, lost.period.last),
    });
    let payloads = complete.filter(|_| missing_payloads > 0).map(|complete| {
        let what = "were erased, removed or never stored before they were shipped, or a restored collector has lost them";
        since(complete, Cause::PayloadsMissing, format!("payloads of segment {segment} of log {log} {what}"))
    });
    let withdrawn = intake.withdrawn.iter().min().map(|&began| {
        let (calls, first) = (counted(intake.withdrawn.len() as u64, "call"), time::utc(began));
        let message = format!(
            "log {log} never got a row for {calls} that had begun, from {first} on; `log` shows what is known"
        );
        since(began.min(clock::now()), Cause::CallWithdrawn, message)
    });
    [broken, lost, payloads, withdrawn].into_iter().flatten().collect()
}

/// Harnesses and servers that were recorded when `earlier` came, at the time `received`, and are not now.
pub fn recording_stopped(earlier: &MachineStatus, received: UnixMs, now: &MachineStatus) -> Option<Finding> {
    // Another folder, or other variables, may have other configs.
    let was_recorded =
        |name| earlier.context == now.context && earlier.coverage().any(|entry| entry == (name, &true));
    let stopped = now.coverage().filter(|&(name, &is_recorded)| !is_recorded && was_recorded(name));
    let names = Vec::from_iter(stopped.map(|(name, _)| name.as_str())).join(", ");
    (!names.is_empty())
        .then(|| since(received, Cause::RecordingStopped, format!("recording has stopped for {names:.1000}")))
}

/// A machine that is retired or revoked, and was last known to have shipped all at the time `known`.
pub fn silent(known: UnixMs) -> Finding {
    since(
        known,
        Cause::Silent,
        format!("it was given up with its log still open, and is known only up to {}", time::utc(known)),
    )
}
