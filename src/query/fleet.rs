//! What `fleet` finds: how each machine stands, from the roster and the collector's small files. It reads no machine's rows.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io;

use crate::audit::Audit;
use crate::audit::inputs::Inputs;
use crate::audit::verdict::Tone;
use crate::evidence::{self, Evidence, Policy};
use crate::format::MachineName;
use crate::format::roster::{Log, Machine};
use crate::format::roster_entry::Finding;
use crate::format::shipment::MachineStatus;
use crate::format::time::UnixMs;
use crate::ledger::fleet::{FleetFolder, ReceivedStatus};
use crate::ledger::receive::Received;
use crate::ledger::roster_file::RosterFile;
use crate::ledger::segments;
use crate::os::files;

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineState {
    Open,
    /// The collector has not had all its rows for too long.
    Stale,
    Closed,
    Revoked,
}

pub struct MachineOverview {
    pub name: MachineName,
    pub state: MachineState,
    pub enrolled: Option<UnixMs>,
    pub last_contact: Option<UnixMs>,
    /// Up to when the collector has all its rows. `None` if it owes none.
    pub complete_until: Option<UnixMs>,
    pub last_call: Option<UnixMs>,
    /// `None` if it has sent none.
    pub status: Option<MachineStatus>,
    pub unrecorded_harnesses: Vec<String>,
    pub unrecorded_servers: Vec<String>,
    /// Those of the unrecorded harnesses and servers that nobody has accepted.
    pub unaccepted: Vec<String>,
    /// Each setting in which it differs from most machines, with its own value if it has one.
    pub differing_settings: BTreeMap<String, Option<String>>,
    pub findings: Vec<Finding>,
    /// What is wrong now, and ends once it is fixed.
    pub problems: Vec<String>,
}

pub struct FleetOverview {
    pub machines: Vec<MachineOverview>,
    /// What is wrong with the roster itself.
    pub roster_problems: Vec<String>,
}

impl FleetOverview {
    /// A machine is stale if the collector has all its rows only up to some time before `stale_before`.
    pub fn read(folder: &FleetFolder, stale_before: UnixMs) -> io::Result<Self> {
        let roster = RosterFile::read(folder)?.roster;
        let mut machines = Vec::from_iter(
            roster.machines().map(|machine| MachineOverview::of(folder, machine, stale_before)),
        );
        compare_settings(&mut machines);
        Ok(Self { machines, roster_problems: check_roster(folder)? })
    }
}

/// Checks the roster against the folder's own key. That shows damage, though not a forgery by whoever can write the folder.
fn check_roster(folder: &FleetFolder) -> io::Result<Vec<String>> {
    let mut policy = Policy::default();
    evidence::read_text(&folder.vkey())?
        .parse()
        .and_then(|key| policy.add_log(key))
        .map_err(io::Error::other)?;
    let evidence = Evidence { policy: Some(policy), ..Evidence::default() };
    let audited =
        Audit { evidence: Some(&evidence), ..Audit::default() }.run(&Inputs::one(folder.roster()), |_, _| {});
    Ok(audited
        .verdict()
        .findings
        .into_iter()
        .filter(|finding| finding.tone > Tone::Calm)
        .map(|finding| finding.text)
        .collect())
}

impl MachineOverview {
    pub fn of(folder: &FleetFolder, machine: &Machine, stale_before: UnixMs) -> Self {
        let name = &machine.name;
        let received =
            Vec::from_iter(machine.logs.iter().map(|log| Received::saved(&folder.log(name, log.start.log))));
        let complete = |log: &Log| received[log.start.log - 1].as_ref()?.complete_until_ms;
        let complete_until = machine.owing(complete).map(|(_, known)| known).min();
        let state = match complete_until {
            _ if machine.enrolments.iter().all(|enrolment| enrolment.is_revoked) => MachineState::Revoked,
            None => MachineState::Closed,
            Some(known) if known < stale_before => MachineState::Stale,
            Some(_) => MachineState::Open,
        };

        let statuses = machine.enrolments.iter().filter_map(|enrolment| {
            files::read_json::<ReceivedStatus>(&folder.status(name, enrolment.number)).ok()?
        });
        let latest = statuses.max_by_key(|status| status.received_ms);
        let contacts = received.iter().flatten().filter_map(|received| received.last_contact_ms);
        let contacts = contacts.chain(machine.enrolments.iter().map(|enrolment| enrolment.owes_since));
        let last_contact = contacts.chain(latest.as_ref().map(|latest| latest.received_ms)).max();
        let status = latest.map(|latest| latest.status);
        let unrecorded = |coverage: fn(&MachineStatus) -> &BTreeMap<String, bool>| {
            let all = status.iter().flat_map(coverage);
            Vec::from_iter(all.filter(|(_, is_recorded)| !**is_recorded).map(|(name, _)| name.clone()))
        };
        let (unrecorded_harnesses, unrecorded_servers) =
            (unrecorded(|status| &status.harnesses), unrecorded(|status| &status.servers));
        let all_unrecorded = unrecorded_harnesses.iter().chain(&unrecorded_servers);
        let unaccepted =
            all_unrecorded.filter(|name| !machine.accepted_unrecorded.contains(name)).cloned().collect();

        let damaged = machine
            .logs
            .iter()
            .zip(&received)
            .filter(|(log, received)| !is_there(folder, name, log, received.as_ref()));
        let damaged = damaged.map(|(log, _)| {
            format!("the collector's copy of log {} is missing or cut; restore it", log.start.log)
        });
        let is_torn = |(_, received): &(&Log, &Option<Received>)| {
            received.as_ref().is_some_and(|received| received.ends_torn)
        };
        let torn = machine.logs.iter().zip(&received).filter(is_torn);
        let torn = torn.map(|(log, _)| format!("log {} ends in a line that is no row", log.start.log));
        let own_problems =
            status.iter().filter(|_| complete_until.is_some()).flat_map(|status| status.problems.clone());
        Self {
            name: name.clone(),
            state,
            enrolled: machine.enrolments.first().map(|enrolment| enrolment.enrolled),
            last_contact,
            complete_until,
            last_call: received.iter().flatten().filter_map(|received| received.last_call_ms).max(),
            problems: damaged.chain(torn).chain(own_problems).collect(),
            status,
            unrecorded_harnesses,
            unrecorded_servers,
            unaccepted,
            differing_settings: BTreeMap::new(),
            findings: machine.open_findings().into(),
        }
    }

    pub fn needs_attention(&self) -> bool {
        self.state == MachineState::Stale
            || !(self.findings.is_empty() && self.problems.is_empty() && self.unaccepted.is_empty())
    }
}

/// Whether a log's active file still reaches as far as the collector has signed.
fn is_there(folder: &FleetFolder, machine: &MachineName, log: &Log, received: Option<&Received>) -> bool {
    let has = |(file, received): (File, &Received)| {
        let position = &received.position;
        segments::number(&file) > position.segment
            || files::bytes_before(&file, position.offset).is_ok_and(|found| found == position.last_bytes)
    };
    let file = File::open(folder.log(machine, log.start.log)).ok();
    log.is_pruned_whole() || log.heads.is_empty() || file.zip(received).is_some_and(has)
}

/// Gives each machine that still owes rows the settings in which it differs from most of those. With no majority, all differ.
fn compare_settings(machines: &mut [MachineOverview]) {
    let mut compared = Vec::from_iter(
        machines.iter_mut().filter(|machine| machine.complete_until.is_some() && machine.status.is_some()),
    );
    let value = |machine: &MachineOverview, key: &str| machine.status.as_ref()?.settings.get(key).cloned();
    let mut counts = HashMap::<(String, String), usize>::new();
    for setting in
        compared.iter().flat_map(|machine| &machine.status).flat_map(|status| status.settings.clone())
    {
        *counts.entry(setting).or_default() += 1;
    }
    let total = compared.len();
    let usual = BTreeMap::from_iter(
        counts.into_iter().filter(|&(_, count)| 2 * count > total).map(|(setting, _)| setting),
    );
    for machine in &mut compared {
        let own = machine.status.iter().flat_map(|status| status.settings.keys());
        let keys = BTreeSet::from_iter(own.chain(usual.keys()).filter(|key| *key != "machine"));
        let differing = keys
            .into_iter()
            .map(|key| (key.clone(), value(machine, key)))
            .filter(|(key, own)| own.as_ref() != usual.get(key));
        machine.differing_settings = differing.collect();
    }
}
