//! One enrolment of one machine: what its messages do to its logs and to the roster. It can reach no other's logs.
//!
//! A finding goes into the roster before the rows that show it are stored. A kill between the two then has the machine send those
//! rows again, and the finding is not repeated.

use std::collections::BTreeMap;
use std::io;

use super::error::Refusal;
use super::findings;
use super::kept_log::{HeadRule, KeptLog};
use super::limits::{Allowance, COST_OF_A_FILE};
use super::store::Store;
use super::upload::Upload;
use crate::format::roster::{Log, Machine, Roster};
use crate::format::roster_entry::{LogStart, RosterEntry};
use crate::format::shipment::{MachineStatus, Malformed, Message, Reply, Request, Shipment};
use crate::format::time::UnixMs;
use crate::format::{Key, MachineName, OwnedRow};
use crate::json::{Digest, Scanner, strip_bom};
use crate::ledger::collected::Label;
use crate::ledger::fleet::ReceivedStatus;
use crate::ledger::receive::{Intake, Received, ReceivingLog, start_of};
use crate::os::{clock, files};

/// How many of the logs that one ledger has had can still be added to. Each clone of a machine needs one.
const LATEST_LOGS: usize = 16;

pub struct Sender {
    pub machine: MachineName,
    enrolment: usize,
    /// The logs that are open, by number.
    pub logs: BTreeMap<usize, KeptLog>,
    pub allowance: Allowance,
    pub upload: Option<Upload>,
}

impl Sender {
    pub fn new(machine: MachineName, enrolment: usize, quota: u64) -> Self {
        Self { machine, enrolment, logs: BTreeMap::new(), allowance: Allowance::new(quota), upload: None }
    }

    pub fn handle(
        &mut self,
        store: &Store,
        Message { request, side_files, rows }: Message,
    ) -> Result<Reply, Refusal> {
        match request {
            Request::Hello { ledger } => Ok(self.held(store, &ledger)?),
            Request::Shipment(shipment) => {
                let held = self.held(store, &shipment.ledger)?;
                match shipment.log {
                    _ if held.version != shipment.version => return Ok(Reply { is_stale: true, ..held }),
                    None => self.begin_log(store, &shipment, rows)?,
                    Some(number) if held.logs.iter().any(|(own, _)| *own == number) => {
                        // After a failure, what is on disk may differ from what is in memory, so the log stays closed.
                        let mut kept = self.logs.remove(&number).expect("`held` has opened it");
                        self.extend_log(store, (number, &mut kept), &shipment, (&side_files, rows))?;
                        self.logs.insert(number, kept);
                    }
                    Some(_) => return Err(Malformed("it names a log that this ledger does not have").into()),
                }
                if shipment.wants_checkpoint {
                    self.sign(store, KeptLog::due_head).unwrap_or_else(|error| store.note_trouble(error));
                    store.sign_roster();
                }
                Ok(self.held(store, &shipment.ledger)?)
            }
            Request::Empty { ledger } => Ok(self.note_empty(store, &ledger).map(|()| Reply::default())?),
            Request::Status(status) => Ok(self.note_status(store, status).map(|()| Reply::default())?),
            Request::Close => Ok(self.close(store).map(|()| Reply::default())?),
        }
    }

    /// Opens a log unless it is open. `None` if nothing more can be added to it.
    pub fn open(&mut self, store: &Store, number: usize) -> io::Result<Option<&KeptLog>> {
        if !self.logs.contains_key(&number) {
            self.logs.extend(KeptLog::open(store, &self.machine, number)?.map(|kept| (number, kept)));
        }
        Ok(self.logs.get(&number))
    }

    /// The numbers of this enrolment's logs that `is_wanted`, the latest first.
    pub fn numbers(&self, store: &Store, is_wanted: impl Fn(&Log) -> bool) -> Vec<usize> {
        store.with_machine(&self.machine, |machine| {
            let own =
                machine.logs_of(self.enrolment).rev().filter(|log| !log.is_pruned_whole() && is_wanted(log));
            own.map(|log| log.start.log).collect()
        })
    }

    /// What the collector has of a ledger.
    fn held(&mut self, store: &Store, ledger: &str) -> io::Result<Reply> {
        let mut reply = Reply::default();
        for number in self.numbers(store, |log| log.start.ledger == ledger).into_iter().take(LATEST_LOGS) {
            if let Some(kept) = self.open(store, number)? {
                reply.version ^= kept.version;
                reply.logs.push((number, kept.log.position().clone()));
            }
        }
        Ok(reply)
    }

    fn received(&self, number: usize) -> Option<&Received> {
        self.logs.get(&number).map(|kept| &kept.log.received)
    }

    fn is_closed(&self, machine: &Machine) -> bool {
        machine.enrolments[self.enrolment - 1].closed.is_some()
    }

    /// Appends what `decide` gives to the roster, without the findings that say nothing new.
    fn record(
        &mut self,
        store: &Store,
        decide: impl FnOnce(&Self, &Roster, &Machine) -> Vec<RosterEntry>,
    ) -> io::Result<()> {
        let rows = store.record(|roster| {
            let Some(machine) = roster.machine(self.machine.as_str()) else { return Vec::new() };
            let entries = decide(self, roster, machine).into_iter().filter_map(|entry| match entry {
                RosterEntry::Finding(new) => {
                    findings::unless_known(new, machine.open_findings()).map(RosterEntry::Finding)
                }
                other => Some(other),
            });
            entries.map(|entry| (self.machine.clone(), entry)).collect()
        })?;
        self.allowance.charge_roster_rows(rows);
        Ok(())
    }

    /// Begins a log with the first line of `rows`. The reply tells the machine to go on from there.
    fn begin_log(&mut self, store: &Store, shipment: &Shipment, rows: &[u8]) -> Result<(), Refusal> {
        let ledger = shipment.ledger.as_str();
        let blank = rows.len() - strip_bom(rows).trim_ascii_start().len();
        let line = &rows[..memchr::memchr(b'\n', &rows[blank..]).map_or(0, |end| blank + end + 1)];
        let position = start_of(line)?;
        let first_row = OwnedRow::parse(&line[blank..], &mut Scanner::default());
        let mut start = LogStart {
            log: 0,
            enrolment: self.enrolment,
            ledger: ledger.into(),
            id: position.id,
            first_segment: position.segment,
            first_row_ms: first_row.and_then(|row| row.get().time(Key::Ts)).unwrap_or(0),
        };
        self.record(store, |sender, roster, machine| {
            let is_forgotten = shipment.has_dropped_shipped && !roster.first_senders.contains_key(&start.id);
            let forgotten = is_forgotten.then(|| RosterEntry::Finding(findings::forgotten(&start, line)));
            forgotten.into_iter().chain(sender.announce(store, roster, machine, &mut start)).collect()
        })?;
        let machine_folder = ledger.trim_end_matches(|char| char != '/' && char != '\\');
        let label = Label {
            collected: 1,
            machine: self.machine.clone(),
            log: start.log,
            folder: Digest::short_hex(
                format!("{} {} {machine_folder}", self.machine, self.enrolment).as_bytes(),
                16,
            ),
            first_segment: start.first_segment,
            expired: Default::default(),
        };
        ReceivingLog::create(store.folder().log(&self.machine, start.log), &label, line)?;
        let created = self.open(store, start.log)?.ok_or(Malformed("a log must begin with a row"))?;
        store.count_rows(created.log.position().through.rows - position.through.rows);
        Ok(self.sign(store, KeptLog::due_head)?)
    }

    /// Gives a new log its number, and returns what the roster must say of it.
    fn announce(
        &self,
        store: &Store,
        roster: &Roster,
        machine: &Machine,
        start: &mut LogStart,
    ) -> Vec<RosterEntry> {
        // A kill may have come between a log's row in the roster and its files.
        let is_unborn =
            |log: &Log| log.heads.is_empty() && !store.folder().log(&self.machine, log.start.log).exists();
        let earlier = machine.logs_of(self.enrolment).rfind(|log| log.start.ledger == start.ledger);
        if let Some(unborn) = earlier.filter(|log| is_unborn(log))
            && (&unborn.start.id, unborn.start.first_segment) == (&start.id, start.first_segment)
        {
            start.log = unborn.start.log;
            return Vec::new();
        }
        start.log = machine.logs.len() + 1;
        let finding = match earlier {
            Some(earlier) if is_unborn(earlier) && earlier.start.id == start.id => None,
            Some(earlier) if earlier.is_pruned_whole() && earlier.start.id == start.id => None,
            Some(earlier)
                if earlier.is_missed(self.complete(store, earlier)) && earlier.start.id != start.id =>
            {
                None
            }
            Some(earlier) => Some(findings::new_log(start, earlier, self.received(earlier.start.log))),
            None => findings::cloned(roster, &self.machine, start),
        };
        let reopened = self.is_closed(machine).then_some(RosterEntry::Reopened { enrolment: self.enrolment });
        finding
            .map(RosterEntry::Finding)
            .into_iter()
            .chain(reopened)
            .chain([RosterEntry::LogBegun(start.clone())])
            .collect()
    }

    fn extend_log(
        &mut self,
        store: &Store,
        (number, kept): (usize, &mut KeptLog),
        shipment: &Shipment,
        (side_files, rows): (&[(uuid::Uuid, &[u8])], &[u8]),
    ) -> Result<(), Refusal> {
        let complete = kept.log.received.complete_until_ms;
        let mut intake = Intake::new(kept.log.received.clone(), kept.log.begun.clone());
        intake.payloads = complete.map(|_| Vec::new());
        intake.add_shipment(shipment, rows, clock::now())?;

        let is_erased = |tag| store.with_roster(|roster| roster.erased.contains(&tag));
        let log = &mut kept.log;
        let mut new_files = u64::from(shipment.opens_segment);
        for &side_file in side_files {
            new_files += u64::from(log.payloads.store(&log.path, side_file, &is_erased)?);
        }
        self.allowance.charge(new_files * COST_OF_A_FILE);
        let missing = log.payloads.count_missing(
            &log.path,
            intake.payloads.as_deref().unwrap_or_default(),
            &is_erased,
        )?;

        let mut entries = Vec::from_iter(
            findings::of_intake(&intake, number, complete, missing).into_iter().map(RosterEntry::Finding),
        );
        if shipment.opens_segment {
            // The closed segment keeps this checkpoint, which spares an auditor the reading of all later ones.
            kept.sign(store, &self.machine)?;
            entries.extend(
                store
                    .with_machine(&self.machine, |machine| kept.new_head(machine.log(number)?))
                    .map(RosterEntry::Head),
            );
        }
        if intake.has_new_work && store.with_machine(&self.machine, |machine| self.is_closed(machine)) {
            entries.push(RosterEntry::Reopened { enrolment: self.enrolment });
        }
        if !entries.is_empty() {
            self.record(store, |_, _, _| entries)?;
        }

        let has_changed = !rows.is_empty() || intake.begun != kept.log.begun;
        let new_rows = intake.received.position.through.rows - kept.log.position().through.rows;
        kept.log.append(rows, intake)?;
        // A repeat of a shipment must not say once more that the machine has no further row.
        kept.touch(has_changed || shipment.is_complete);
        if has_changed {
            store.count_rows(new_rows);
        }
        Ok(())
    }

    /// Signs each open log, and has the roster name the heads that `head` gives.
    fn sign(&mut self, store: &Store, head: HeadRule) -> io::Result<()> {
        self.logs.values_mut().try_for_each(|kept| kept.sign(store, &self.machine))?;
        if store.with_machine(&self.machine, |machine| self.heads(machine, head).is_empty()) {
            return Ok(());
        }
        self.record(store, |sender, _, machine| sender.heads(machine, head))
    }

    pub fn heads(&self, machine: &Machine, head: HeadRule) -> Vec<RosterEntry> {
        self.logs
            .iter()
            .filter_map(|(&number, kept)| head(kept, machine.log(number)?))
            .map(RosterEntry::Head)
            .collect()
    }

    /// When the collector last had all of a log.
    fn complete(&self, store: &Store, log: &Log) -> Option<UnixMs> {
        let saved = || Received::complete_until(store.folder(), &self.machine, log);
        self.received(log.start.log).map_or_else(saved, |received| received.complete_until_ms)
    }

    fn note_empty(&mut self, store: &Store, ledger: &str) -> io::Result<()> {
        self.record(store, |sender, _, machine| {
            let (enrolment, is_closed) = (sender.enrolment, sender.is_closed(machine));
            let live = machine.logs_of(enrolment).filter(|log| log.is_live(sender.complete(store, log)));
            let (gone, others): (Vec<_>, Vec<_>) = live.partition(|log| log.start.ledger == ledger);
            let found = gone
                .last()
                .filter(|_| !is_closed)
                .map(|log| findings::log_gone(log, sender.complete(store, log)));
            let is_news = clock::now() >= machine.enrolments[enrolment - 1].owes_since + 1000;
            let idle =
                (others.is_empty() && !is_closed && is_news).then_some(RosterEntry::Idle { enrolment });
            let gone = gone.iter().map(|log| RosterEntry::LogGone { log: log.start.log });
            found.map(RosterEntry::Finding).into_iter().chain(gone).chain(idle).collect()
        })?;
        self.sign(store, KeptLog::due_head)?;
        store.sign_roster();
        Ok(())
    }

    fn note_status(&mut self, store: &Store, status: MachineStatus) -> io::Result<()> {
        let path = store.folder().status(&self.machine, self.enrolment);
        let earlier: Option<ReceivedStatus> = files::read_json(&path).unwrap_or_default();
        let stopped = earlier
            .and_then(|earlier| findings::recording_stopped(&earlier.status, earlier.received_ms, &status));
        if let Some(finding) = stopped {
            self.record(store, |_, _, _| vec![RosterEntry::Finding(finding)])?;
        }
        files::replace_json(&path, &ReceivedStatus { received_ms: clock::now(), status })
    }

    fn close(&mut self, store: &Store) -> io::Result<()> {
        self.sign(store, KeptLog::new_head)?;
        self.record(store, |sender, _, machine| {
            Vec::from_iter(
                (!sender.is_closed(machine)).then_some(RosterEntry::Closed { enrolment: sender.enrolment }),
            )
        })?;
        store.sign_roster();
        Ok(())
    }
}
