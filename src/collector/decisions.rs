//! What a person decides about a machine. Each decision is a row in the roster, which a running collector heeds at once.

use super::error::CollectorError;
use super::findings;
use crate::evidence;
use crate::format::roster::{Enrolment, Log, Machine};
use crate::format::roster_entry::RosterEntry;
use crate::format::time::UnixMs;
use crate::ledger::fleet::FleetFolder;
use crate::ledger::receive::Received;
use crate::ledger::roster_file::{self, RosterFile};
use crate::query::fleet::MachineOverview;

/// Accepts all that is held against a machine now. If it has been silent since before `stale_before`, it is retired too.
/// Returns what was accepted, in words.
pub fn accept(folder: &FleetFolder, name: &str, stale_before: UnixMs) -> Result<Vec<String>, CollectorError> {
    let mut accepted = Vec::new();
    decide(folder, name, |machine| {
        let mut entries = retire(folder, machine, stale_before);
        let retired = entries
            .iter()
            .filter_map(|entry| if let RosterEntry::Finding(finding) = entry { Some(finding) } else { None });
        accepted.extend(machine.open_findings().iter().chain(retired).map(|finding| finding.message.clone()));
        let findings = machine.accepted + accepted.len();
        let overview = MachineOverview::of(folder, machine, stale_before);
        accepted.extend(overview.unaccepted.iter().map(|name| format!("{name} is not recorded")));
        let unrecorded = [overview.unrecorded_harnesses, overview.unrecorded_servers].concat();
        entries.extend((!accepted.is_empty()).then_some(RosterEntry::Accepted { findings, unrecorded }));
        entries
    })?;
    Ok(accepted)
}

/// Revokes each credential that a machine has, and retires it. Its logs stay.
pub fn revoke(folder: &FleetFolder, name: &str) -> Result<(), CollectorError> {
    decide(folder, name, |machine| {
        let valid = machine.enrolments.iter().filter(|enrolment| !enrolment.is_revoked);
        let revoked = valid.map(|enrolment| RosterEntry::Revoked { enrolment: enrolment.number });
        revoked.chain(retire(folder, machine, UnixMs::MAX)).collect()
    })
}

/// Closes the enrolments that have been silent since before a time, each with a finding for that silence.
fn retire(folder: &FleetFolder, machine: &Machine, silent_before: UnixMs) -> Vec<RosterEntry> {
    let complete = |log: &Log| Received::complete_until(folder, &machine.name, log);
    let silent = machine.owing(complete).filter(|&(_, known)| known < silent_before);
    let closing = |(enrolment, known): (&Enrolment, _)| {
        [RosterEntry::Finding(findings::silent(known)), RosterEntry::Closed { enrolment: enrolment.number }]
    };
    silent.flat_map(closing).collect()
}

fn decide(
    folder: &FleetFolder,
    name: &str,
    entries: impl FnOnce(&Machine) -> Vec<RosterEntry>,
) -> Result<(), CollectorError> {
    let path = folder.roster();
    let roster = RosterFile::read(folder).map_err(CollectorError::at(&path))?.roster;
    let machine = roster.machine(name).ok_or_else(|| CollectorError::NoMachine(name.into()))?;
    // Whoever cannot sign must not leave a row for the collector to sign.
    evidence::sign_roster(folder)?;
    let entries = entries(machine).into_iter().map(|entry| (Some(&machine.name), entry));
    roster_file::append(folder, entries).map_err(CollectorError::at(&path))?;
    Ok(evidence::sign_roster(folder)?)
}
