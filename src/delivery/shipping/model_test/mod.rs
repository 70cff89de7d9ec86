//! Seeded random runs of machines and a collector on real files.
//!
//! The machines record, rotate, prune and ship. Meanwhile the collector is out of reach, replies are lost, messages come again, either
//! disk fills, and shippers and the collector are killed at any byte of a write. In half of the runs, machines are harmed too.
//!
//! Nothing that was acknowledged may ever be lost or changed. Each harm must be a finding, and nothing else may.

mod centre;
mod machine;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use centre::Centre;
use fastrand::Rng;
use machine::{Harm, Machine};

use crate::audit::Audit;
use crate::audit::inputs::Inputs;
use crate::collector::decisions;
use crate::evidence::{Evidence, Policy};
use crate::format::roster_entry::Cause;
use crate::format::{Event, Key};
use crate::ledger::read::Judgement;
use crate::ledger::roster_file::RosterFile;
use crate::os::failing_disk::{Failure, FailureSchedule};

const SEEDS: u64 = 24;
const STEPS: usize = 120;

fn failures(random: &mut Rng) -> FailureSchedule {
    let kinds = [Failure::Full, Failure::BrieflyFull, Failure::Kill];
    (0..random.usize(..2)).map(|_| (random.usize(..1500), random.choice(kinds).unwrap())).collect()
}

struct World {
    random: Rng,
    centre: Centre,
    machines: Vec<Machine>,
    may_harm: bool,
    /// The harm that no one has looked at yet, with its machine's name.
    harm: Option<(String, Harm)>,
    found: BTreeSet<String>,
}

impl World {
    fn step(&mut self) {
        let index = self.random.usize(..self.machines.len());
        let machine = &mut self.machines[index];
        match self.random.u8(..24) {
            0..=9 => machine.work(&mut self.random),
            10..=15 => drop(machine.ship(&mut self.centre.link(Some(self.random.fork())), &mut self.random)),
            16 => machine.rotate(&mut self.random),
            17 => machine.prune(false),
            18 => machine.take_backup(),
            19 => self.centre.repeat_a_message(&mut self.random),
            20 => self.centre.restart_or_sign(&mut self.random),
            21 => self.settle(),
            _ if self.may_harm && self.harm.is_none() => self.do_harm(index),
            _ => machine.gzip_a_segment(),
        }
        self.centre.check_nothing_changed();
        if self.harm.is_none() {
            assert_eq!(self.open_findings(), []);
        }
    }

    /// A harm can show only if it touches what the collector has, so the machine ships first.
    fn do_harm(&mut self, index: usize) {
        let machine = &mut self.machines[index];
        machine.end_sessions();
        machine.write_session();
        machine.ship_all(&mut self.centre.link(None));
        let harm = self.random.choice(Harm::ALL).unwrap();
        let twin = machine.suffer(harm, &mut self.centre.link(None), &mut self.random);
        self.harm = Some((machine.name.clone(), harm));
        self.machines.extend(twin);
    }

    fn open_findings(&self) -> Vec<(String, Cause)> {
        let roster = RosterFile::read(&self.centre.folder).unwrap().roster;
        let of_each = roster.machines().map(|machine| {
            machine.open_findings().iter().map(|found| (machine.name.to_string(), found.cause))
        });
        of_each.flatten().collect()
    }

    /// All machines ship with nothing going wrong, and someone looks at the fleet.
    fn settle(&mut self) {
        for machine in &mut self.machines {
            machine.ship_all(&mut self.centre.link(None));
            self.centre.check_has_all_of(machine);
        }
        let findings = self.open_findings();
        match self.harm.take() {
            None => assert_eq!(findings, []),
            Some((name, harm)) => {
                assert!(findings.iter().all(|(machine, _)| *machine == name), "{findings:?}");
                assert!(
                    findings.iter().any(|(_, cause)| harm.causes().contains(cause)),
                    "{harm:?}: {findings:?}"
                );
                decisions::accept(&self.centre.folder, &name, 0).unwrap();
                self.found.insert(format!("{harm:?}"));
            }
        }
    }

    /// An auditor's view at the end. It counts each call once, however many copies of a log hold it.
    fn audit(&mut self) {
        self.machines.iter_mut().for_each(Machine::end_sessions);
        self.settle();
        let mut policy = Policy::default();
        policy.add_log(fs::read_to_string(self.centre.folder.vkey()).unwrap().parse().unwrap()).unwrap();
        let evidence = Evidence { policy: Some(policy), ..Evidence::default() };
        let inputs = Inputs::expand(std::slice::from_ref(&self.centre.folder.root)).unwrap();
        let mut calls = Vec::new();
        let audited = Audit { evidence: Some(&evidence), ..Audit::default() }.run(&inputs, |_, line| {
            let call = line.row.filter(|row| line.sound && row.evt() == Some(Event::ToolCall));
            calls.extend(call.map(|row| row.text(Key::Nonce).unwrap().into_owned()));
        });
        assert_eq!(BTreeSet::from_iter(&calls).len(), calls.len());
        self.centre.check_keeps_all_it_acknowledged();
        let verdict = audited.verdict();
        if !self.found.contains("Edit") {
            assert_eq!(verdict.integrity(), Judgement::Good, "{:#?}", verdict.findings);
        }
        if self.found.is_empty() {
            assert_eq!(verdict.judgement(false), Judgement::Good, "{:#?}", verdict.findings);
            assert_eq!(verdict.vouched_rows, verdict.rows);
        }
    }
}

fn run(seed: u64, scratch: &Path) -> World {
    let machines = ["ash", "elm"].map(|name| Machine::new(name, scratch.join(name))).into();
    let (random, centre) = (Rng::with_seed(seed), Centre::new(&scratch.join("centre")));
    let mut world =
        World { random, centre, machines, may_harm: seed % 2 == 1, harm: None, found: BTreeSet::new() };
    (0..STEPS).for_each(|_| world.step());
    world.audit();
    world
}

#[test]
fn nothing_acknowledged_is_lost_each_harm_is_a_finding_and_no_honest_run_is() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let (mut harms, mut mishaps) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut world = run(seed, tempfile::tempdir().unwrap().path());
        harms.append(&mut world.found);
        mishaps.append(&mut world.centre.mishaps);
    }
    assert_eq!(harms.len(), Harm::ALL.len(), "{harms:?}");
    assert_eq!(Vec::from_iter(mishaps), ["full disk", "killed collector", "lost reply", "outage", "repeat"]);
}
