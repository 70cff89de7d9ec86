//! What a roster's rows add up to: each machine, with its enrolments, its logs and its findings.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::machine_name::MachineName;
use super::roster_entry::{Finding, Head, LogStart, Pruned, RosterEntry};
use super::sealed::{SealedDigest, Tag};
use super::segment::LogId;
use super::time::{Period, UnixMs};
use super::{Event, Key, Row};

#[derive(Default)]
pub struct Roster {
    /// Each machine, by its name in lower case.
    machines: BTreeMap<String, Machine>,
    /// By the digest of a credential: whose it is, and the number of that enrolment.
    credentials: HashMap<String, (MachineName, usize)>,
    /// The machine that was the first to ship each log.
    pub first_senders: HashMap<LogId, MachineName>,
    /// The payloads that were erased at the collector.
    pub erased: HashSet<Tag>,
    pub vkey: Option<String>,
    /// Each log keeps all its heads, and not only the latest.
    pub keeps_all_heads: bool,
}

pub struct Machine {
    pub name: MachineName,
    pub enrolments: Vec<Enrolment>,
    pub logs: Vec<Log>,
    pub findings: Vec<Finding>,
    /// How many of the findings, from the first, have been accepted.
    pub accepted: usize,
    pub accepted_unrecorded: Vec<String>,
}

#[derive(Default)]
pub struct Enrolment {
    pub number: usize,
    pub enrolled: UnixMs,
    /// The machine owes nothing before this time: it was not enrolled, was closed, or said that it had no row.
    pub owes_since: UnixMs,
    pub closed: Option<UnixMs>,
    pub is_revoked: bool,
}

pub struct Log {
    pub start: LogStart,
    pub begun: UnixMs,
    pub heads: Vec<Head>,
    pub last_head_time: Option<UnixMs>,
    /// When the machine last said that the ledger was gone, or began another log in it.
    displaced: Option<UnixMs>,
    /// A finding has said that the ledger is gone.
    was_missed: bool,
    pub pruned: Option<Pruned>,
}

impl Roster {
    /// Takes the next row. Unless it `is_trusted`, it cannot let a machine owe less.
    pub fn add(&mut self, row: Row, is_trusted: bool) {
        if row.evt() == Some(Event::Erasure) {
            let digests: Vec<String> = row.parse(Key::Digests).unwrap_or_default();
            self.erased
                .extend(digests.iter().filter_map(|text| Some(SealedDigest::parse(text.as_bytes())?.tag())));
        }
        let entry = row.parse::<RosterEntry>(Key::Entry).filter(|entry| is_trusted || !entry.excuses());
        match (entry, row.parse::<MachineName>(Key::Machine), row.time(Key::Ts)) {
            (Some(RosterEntry::Key { vkey }), ..) => self.vkey = Some(vkey),
            (Some(entry), Some(name), Some(time)) => self.add_for(name, entry, time),
            _ => {}
        }
    }

    fn add_for(&mut self, name: MachineName, entry: RosterEntry, time: UnixMs) {
        let machine = self.machines.entry(name.as_str().to_lowercase()).or_insert_with(|| Machine {
            name,
            enrolments: Vec::new(),
            logs: Vec::new(),
            findings: Vec::new(),
            accepted: 0,
            accepted_unrecorded: Vec::new(),
        });
        match &entry {
            RosterEntry::Enrolled { credential } => {
                self.credentials
                    .insert(credential.clone(), (machine.name.clone(), machine.enrolments.len() + 1));
            }
            RosterEntry::LogBegun(start) => {
                self.first_senders.entry(start.id.clone()).or_insert_with(|| machine.name.clone());
            }
            _ => {}
        }
        machine.add(entry, time, self.keeps_all_heads);
    }

    /// In the order of their names.
    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.machines.values()
    }

    pub fn machine(&self, name: &str) -> Option<&Machine> {
        self.machines.get(&name.to_lowercase())
    }

    pub fn by_credential(&self, digest: &str) -> Option<(&Machine, &Enrolment)> {
        let (name, number) = self.credentials.get(digest)?;
        let machine = self.machine(name.as_str())?;
        Some((machine, machine.enrolments.get(number - 1)?))
    }
}

fn numbered<T>(list: &mut [T], number: usize) -> Option<&mut T> {
    list.get_mut(number.checked_sub(1)?)
}

impl Machine {
    /// `None` if the entry names an enrolment or a log that the machine does not have.
    fn add(&mut self, entry: RosterEntry, time: UnixMs, keeps_all_heads: bool) -> Option<()> {
        match entry {
            RosterEntry::Key { .. } | RosterEntry::TokenReplaced => {}
            RosterEntry::Enrolled { .. } => self.enrolments.push(Enrolment {
                number: self.enrolments.len() + 1,
                enrolled: time,
                owes_since: time,
                ..Enrolment::default()
            }),
            RosterEntry::Idle { enrolment } => numbered(&mut self.enrolments, enrolment)?.owes_since = time,
            RosterEntry::Closed { enrolment } => {
                numbered(&mut self.enrolments, enrolment)?.closed = Some(time)
            }
            RosterEntry::Reopened { enrolment } => {
                let enrolment = numbered(&mut self.enrolments, enrolment)?;
                // What the machine has recorded since its close may still be on its way.
                enrolment.owes_since = enrolment.closed.take().unwrap_or(enrolment.owes_since);
            }
            RosterEntry::Revoked { enrolment } => {
                numbered(&mut self.enrolments, enrolment)?.is_revoked = true
            }
            RosterEntry::LogBegun(start) if start.log != self.logs.len() + 1 => return None,
            RosterEntry::LogBegun(start) => {
                for earlier in self.logs.iter_mut().filter(|log| log.is_of(start.enrolment, &start.ledger)) {
                    earlier.displaced = Some(time);
                }
                let heads = Vec::new();
                self.logs.push(Log {
                    start,
                    begun: time,
                    heads,
                    last_head_time: None,
                    displaced: None,
                    was_missed: false,
                    pruned: None,
                });
            }
            RosterEntry::Head(head) => {
                // Two of a collector's threads may name heads of one log at once, the older one last.
                let log = numbered(&mut self.logs, head.log)
                    .filter(|log| log.heads.last().is_none_or(|last| last.size <= head.size))?;
                log.heads.pop_if(|_| !keeps_all_heads);
                log.heads.push(head);
                log.last_head_time = Some(time);
            }
            RosterEntry::LogGone { log } => {
                let log = numbered(&mut self.logs, log)?;
                log.displaced = Some(time);
                log.was_missed = numbered(&mut self.enrolments, log.start.enrolment)?.closed.is_none();
            }
            RosterEntry::Pruned(pruned) => {
                numbered(&mut self.logs, pruned.log)?.pruned = Some(pruned.clone())
            }
            RosterEntry::Finding(finding) => self.findings.push(finding),
            RosterEntry::Accepted { findings, unrecorded } => {
                (self.accepted, self.accepted_unrecorded) = (findings.min(self.findings.len()), unrecorded);
            }
        }
        Some(())
    }

    pub fn log(&self, number: usize) -> Option<&Log> {
        self.logs.get(number.checked_sub(1)?)
    }

    pub fn logs_of(&self, enrolment: usize) -> impl DoubleEndedIterator<Item = &Log> {
        self.logs.iter().filter(move |log| log.start.enrolment == enrolment)
    }

    pub fn open_findings(&self) -> &[Finding] {
        &self.findings[self.accepted..]
    }

    /// When the machine closed its last enrolment, if it has closed them all.
    pub fn closed(&self, complete: impl Fn(&Log) -> Option<UnixMs>) -> Option<UnixMs> {
        let is_owing = self.owing(complete).next().is_some();
        self.enrolments.iter().filter_map(|enrolment| enrolment.closed).max().filter(|_| !is_owing)
    }

    /// Each enrolment that still owes rows, with the time up to which the collector has all of them.
    ///
    /// `complete` gives that time for one log. An enrolment that has been silent since a later one began owes nothing more:
    /// the finding about the later one covers that silence.
    pub fn owing(
        &self,
        complete: impl Fn(&Log) -> Option<UnixMs>,
    ) -> impl Iterator<Item = (&Enrolment, UnixMs)> {
        let open = self.enrolments.iter().filter(|enrolment| enrolment.closed.is_none());
        open.filter_map(move |enrolment| {
            let live = self.logs_of(enrolment.number).map(|log| (log, complete(log)));
            let live = live.filter(|(log, complete)| log.is_live(*complete));
            let known = live.map(|(log, complete)| complete.unwrap_or(log.start.first_row_ms.min(log.begun)));
            let known = known.min().unwrap_or(enrolment.owes_since).max(enrolment.owes_since);
            let latest = self.enrolments.last().filter(|latest| latest.number != enrolment.number);
            latest.is_none_or(|latest| is_after_second(known, latest.enrolled)).then_some((enrolment, known))
        })
    }

    /// Whether a log can have rows of a period, as far as the roster tells.
    pub fn may_hold(&self, log: &Log, period: Period) -> bool {
        let closed = self.enrolments.iter().find(|enrolment| enrolment.number == log.start.enrolment);
        let closed = closed.and_then(|enrolment| enrolment.closed);
        log.start.first_row_ms.min(log.begun) <= period.last
            && closed.is_none_or(|closed| !is_after_second(period.first, closed))
    }
}

/// The roster's times have whole seconds, so a time is surely later than one of them only from the next second on.
fn is_after_second(time: UnixMs, second: UnixMs) -> bool {
    time >= second.saturating_add(1000)
}

impl Log {
    pub fn is_of(&self, enrolment: usize, ledger: &str) -> bool {
        self.start.enrolment == enrolment && self.start.ledger == ledger
    }

    pub fn is_pruned_whole(&self) -> bool {
        self.pruned.as_ref().is_some_and(|pruned| pruned.whole)
    }

    /// Whether a finding says that the ledger is gone, and it has not come back. The next log in it needs no finding then.
    pub fn is_missed(&self, complete: Option<UnixMs>) -> bool {
        self.was_missed && !self.is_live(complete)
    }

    /// Whether the machine still has this log, given when the collector last had all of it. A clone goes on with a log that its
    /// twin has displaced.
    pub fn is_live(&self, complete: Option<UnixMs>) -> bool {
        let goes_on = |displaced| complete.is_some_and(|complete| is_after_second(complete, displaced));
        !self.is_pruned_whole() && self.displaced.is_none_or(goes_on)
    }
}
