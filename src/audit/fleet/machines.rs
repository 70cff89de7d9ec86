//! Whether the collector has all that each machine wrote in a period.

use std::collections::HashMap;
use std::path::Path;

use super::log_check::{CollectedLog, Fleet};
use crate::english::counted;
use crate::format::roster::{Log, Machine};
use crate::format::roster_entry::{Cause, Finding};
use crate::format::time::{self, Period, UnixMs};
use crate::format::{Age, MachineName};
use crate::ledger::read::Judgement;
use crate::os::clock;

/// For how long a machine may be silent before that needs attention. A period without an end is proven up to this long ago.
pub const STALE_AFTER: &str = "7d";

/// What the audit has found of one of a fleet's logs.
pub struct ReadLog<'a> {
    pub collected: &'a CollectedLog,
    /// How far its chain and its evidence hold.
    pub trust: Judgement,
    pub rows: u64,
    /// For a pack: the period that it claims, and the segment that its first row opens, if that opens one.
    pub pack: Option<(Period, Option<u64>)>,
}

pub struct MachineReport {
    pub name: MachineName,
    pub enrolled: Option<UnixMs>,
    pub closed: Option<UnixMs>,
    /// Up to when the collector has all its rows. `None` if it owes none.
    pub complete_until: Option<UnixMs>,
    /// If it was retired: up to when the collector has all its rows.
    pub last_known: Option<UnixMs>,
    pub rows: u64,
    /// The roster names a log of it that is not there.
    pub lacks_a_log: bool,
    /// A finding that has been accepted touches the period.
    pub has_accepted_gaps: bool,
    /// Whether the period is proven for it.
    pub judgement: Judgement,
    /// Why not, and as `Good` what else is worth knowing.
    pub remarks: Vec<(Judgement, String)>,
}

/// The report on each machine that is asked about, and what is in doubt about the fleet as a whole.
pub fn judge(
    fleet: &Fleet,
    read: &HashMap<&Path, ReadLog>,
    asked: Period,
) -> (Vec<MachineReport>, Option<String>) {
    let folder = &fleet.input.folder;
    let packed = if folder.is_pack { folder.packed_period() } else { Ok((Period::ALL, clock::now())) };
    let (roster, (packed, now)) = match (&fleet.roster, packed) {
        (Ok(roster), Ok(packed)) => (roster, packed),
        (Err(error), _) => {
            return (
                Vec::new(),
                Some(format!("the roster cannot be read ({error}), so a missing machine would not show")),
            );
        }
        (_, Err(error)) => {
            return (
                Vec::new(),
                Some(format!("the pack's fleet.json cannot be read ({error}); ask for a new pack")),
            );
        }
    };
    let is_within = [asked.since(), asked.until()].into_iter().flatten().all(|time| packed.contains(time));
    let doubt = (!is_within)
        .then(|| format!("the period that was asked about, {asked}, reaches beyond this pack's, {packed}"));
    let period = asked.intersect(packed);
    let owed_until = period.until().unwrap_or(now.saturating_sub(Age::millis_of(STALE_AFTER).unwrap_or(0)));
    let machines = roster.machines().filter(|machine| fleet.input.asks_about(&machine.name));
    let at_best = if is_within { Judgement::Good } else { Judgement::Unsure };
    let check = |machine| {
        let report = MachineCheck { fleet, read, machine, period, packed, owed_until }.report();
        MachineReport { judgement: Judgement::worst([report.judgement, at_best]), ..report }
    };
    (machines.map(check).collect(), doubt)
}

struct MachineCheck<'a> {
    fleet: &'a Fleet<'a>,
    read: &'a HashMap<&'a Path, ReadLog<'a>>,
    machine: &'a Machine,
    period: Period,
    /// The period of the pack, or else all time.
    packed: Period,
    owed_until: UnixMs,
}

impl MachineCheck<'_> {
    fn read(&self, log: &Log) -> Option<&ReadLog<'_>> {
        self.read.get(&*self.fleet.input.folder.log(&self.machine.name, log.start.log))
    }

    /// Up to when the rows that were read are all that the machine wrote to a log.
    fn complete(&self, log: &Log) -> Option<UnixMs> {
        let read = self.read(log)?;
        let receipt = read.collected.receipt?;
        // A pack that has an end also has a later row. That shows the period to be over only if the collector's clock agrees.
        read.pack
            .and_then(|(claimed, _)| claimed.until())
            .map_or(receipt.complete_until, |end| Some(end.min(receipt.time)))
    }

    /// A log that has no head yet may have no file yet.
    fn is_missing(&self, log: &Log) -> bool {
        let is_left_out = self.fleet.input.folder.is_pack && !self.machine.may_hold(log, self.packed);
        self.read(log).is_none() && !(log.is_pruned_whole() || log.heads.is_empty() || is_left_out)
    }

    fn report(&self) -> MachineReport {
        let machine = self.machine;
        let complete_until = machine.owing(|log| self.complete(log)).map(|(_, known)| known).min();
        let mut remarks = Vec::from_iter(machine.logs.iter().flat_map(|log| self.of_log(log)));
        remarks.extend(self.of_findings());
        if let Some(known) = complete_until.filter(|&known| known < self.owed_until) {
            let advice =
                if self.owed_until > clock::now() { "the period is not over" } else { "run `ship` there" };
            remarks.push((
                Judgement::Unsure,
                format!("the collector has all its rows only up to {}; {advice}", time::utc(known)),
            ));
        }
        let closed = machine.closed(|log| self.complete(log));
        let is_retirement = |finding: &&Finding| {
            finding.cause == Cause::Silent
                && closed.is_some_and(|closed| finding.period.widened(1000).contains(closed))
        };
        MachineReport {
            last_known: machine.findings.iter().rfind(is_retirement).map(|finding| finding.period.first),
            name: machine.name.clone(),
            enrolled: machine.enrolments.first().map(|enrolment| enrolment.enrolled),
            closed,
            complete_until,
            rows: machine.logs.iter().filter_map(|log| self.read(log)).map(|read| read.rows).sum(),
            has_accepted_gaps: machine.findings[..machine.accepted]
                .iter()
                .any(|finding| finding.period.overlaps(self.period)),
            lacks_a_log: machine.logs.iter().any(|log| self.is_missing(log)),
            judgement: Judgement::worst(remarks.iter().map(|(judgement, _)| *judgement)),
            remarks,
        }
    }

    fn of_findings(&self) -> impl Iterator<Item = (Judgement, String)> {
        let findings = self.machine.findings.iter().enumerate();
        findings.filter(|(_, finding)| finding.period.overlaps(self.period)).map(|(index, finding)| {
            let doubt = format!("{}. That leaves {} in doubt", finding.message, finding.period);
            match index < self.machine.accepted {
                false => (Judgement::Bad, doubt),
                // An accepted finding is a declared gap. It matters only to someone who asks about its time.
                true if self.period == Period::ALL => (Judgement::Good, format!("accepted: {doubt}")),
                true => (Judgement::Unsure, format!("accepted: {doubt}")),
            }
        })
    }

    fn of_log(&self, log: &Log) -> Vec<(Judgement, String)> {
        let (number, read) = (log.start.log, self.read(log));
        let expired =
            log.pruned.as_ref().and_then(|pruned| Some((pruned.expired.segments, pruned.expired.period?)));
        let mut remarks = Vec::new();
        if let Some((_, expired)) = expired.filter(|(_, expired)| expired.overlaps(self.period)) {
            let is_asked_for = self.period.since().is_some() || expired.contains(self.period.last);
            let judgement = if is_asked_for { Judgement::Bad } else { Judgement::Good };
            remarks.push((judgement, format!("the rows of log {number} from {expired} have expired")));
        }
        let Some(read) = read else {
            remarks.extend(
                self.is_missing(log)
                    .then(|| (Judgement::Bad, format!("log {number} is in the roster, and is missing"))),
            );
            return remarks;
        };
        remarks.extend(
            read.collected.contradictions.iter().map(|how| (Judgement::Bad, format!("log {number} {how}"))),
        );
        if read.trust != Judgement::Good {
            remarks.push((read.trust, format!("log {number} does not pass its own check")));
        }
        let oldest = log.start.first_segment.max(expired.map_or(0, |(segments, _)| segments + 1));
        if let Some((claimed, _)) =
            read.pack.filter(|(claimed, first)| claimed.first > self.period.first && *first != Some(oldest))
        {
            remarks.push((
                Judgement::Unsure,
                format!("the pack of log {number} has only the period from {claimed}"),
            ));
        }
        if let Some(end) =
            read.pack.and_then(|(claimed, _)| claimed.until()).filter(|&end| end < self.period.last)
        {
            remarks.push((Judgement::Unsure, format!("the pack of log {number} ends at {}", time::utc(end))));
        }
        if read.collected.rows_after_head > 0
            && self.fleet.policy.is_some_and(|policy| !policy.witnesses.is_empty())
        {
            let rows = counted(read.collected.rows_after_head, "row");
            remarks.push((Judgement::Good, format!("no witness covers the last {rows} of log {number} yet")));
        }
        remarks
    }
}
