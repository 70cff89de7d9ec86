//! Seeded random runs of the writer on real files, against a simple model.
//!
//! Three sessions at a time open calls, finish them and commit. Meanwhile the disk fills, the lock is held, and
//! sessions are killed and recovered, each at any byte of a write. In half of the runs another program renames the
//! ledger. In the others it is rotated, pruned and erased from, with the same failures at any step.
//!
//! The model notes only what each commit promised. At the end every promise must be kept, and no call may have two rows.

mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::Value;
use upkeep::Upkeep;

use super::recover::{self, Claim};
use super::{End, SessionLog};
use crate::format::{
    Common, EndReason, Event, Gaps, Key, OpenRow, OpenRows, RowBuilder, RowId, Rows, Seam, Slot,
};
use crate::ledger::inflight::{self, Header, SessionOwner};
use crate::ledger::read::{self, ChainWalk, Source};
use crate::ledger::{Location, names};
use crate::os::failing_disk::{self, Failure, FailureSchedule};
use crate::os::files;

/// What the ledger must hold for a call in the end, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Promise {
    Nothing,
    SomeRow,
    AnsweredRow,
}

struct ModelCall {
    is_answered: bool,
    promise: Promise,
}

#[derive(Default)]
struct ModelSession {
    /// By call number, from 1.
    calls: Vec<ModelCall>,
    /// A commit has saved it, so it must get its beginning and its end.
    is_promised: bool,
    /// The ledger may hold rows that its in-flight file does not know of.
    may_be_ahead: bool,
}

struct LiveSession {
    log: SessionLog,
    owner: SessionOwner,
    open: OpenRows,
}

struct World {
    random: Rng,
    location: Location,
    /// The names that the ledger's earlier files were given, oldest first.
    renamed: Vec<PathBuf>,
    /// `None` if the ledger is renamed instead.
    upkeep: Option<Upkeep>,
    live: Vec<LiveSession>,
    model: BTreeMap<String, ModelSession>,
}

impl World {
    fn step(&mut self) {
        if self.live.len() < 3 && self.random.u8(..3) == 0 || self.live.is_empty() {
            return self.begin();
        }
        let index = self.random.usize(..self.live.len());
        match self.random.u8(..if self.upkeep.is_some() { 24 } else { 20 }) {
            0..=5 => self.open_call(index),
            6..=9 => self.answer_call(index),
            10..=13 => self.commit(index, true),
            14 => {
                let lock = files::open_lock(&names::lock(&self.location.path)).unwrap();
                lock.lock().unwrap();
                self.commit(index, true);
                files::unlock(&lock);
            }
            15 => drop(self.live.swap_remove(index)),
            16 => self.recover(true),
            17 => self.hand_over(index),
            _ => {
                let plan = self.plan_failures(self.upkeep.is_some());
                match &mut self.upkeep {
                    Some(upkeep) => upkeep.step(&mut self.random, plan),
                    None => self.rename(),
                }
            }
        }
    }

    fn plan_failures(&mut self, may_fail: bool) -> FailureSchedule {
        let count = if may_fail && self.random.bool() { 2 } else { 0 };
        let kinds = [Failure::Full, Failure::BrieflyFull, Failure::BrieflyFull, Failure::Kill];
        (0..count).map(|_| (self.random.usize(..1200), self.random.choice(kinds).unwrap())).collect()
    }

    fn begin(&mut self) {
        let owner = self.random.choice([SessionOwner::Process, SessionOwner::Harness]).unwrap();
        let common =
            Common::new(Seam::Stdio, "shop".into(), None, uuid::Uuid::from_u128(self.random.u128(..)));
        self.model.insert(common.id().into(), ModelSession::default());
        let fail_closed = owner == SessionOwner::Process && self.random.u8(..3) == 0;
        let mut log = SessionLog::new(self.location.clone(), Header::new(common, owner, fail_closed));
        let mut rows = Rows::default();
        rows.push(Event::SessionBegin, 0, None);
        log.add(&mut rows, Gaps::default());
        self.live.push(LiveSession { log, owner, open: OpenRows::default() });
    }

    fn open_call(&mut self, index: usize) {
        let live = &mut self.live[index];
        let calls = &mut self.model.get_mut(live.log.session_id()).unwrap().calls;
        calls.push(ModelCall { is_answered: false, promise: Promise::Nothing });
        // Now and then a large row, so that the in-flight file gets compacted.
        let tool = "x".repeat(if self.random.u8(..20) == 0 { 40_000 } else { 1 });
        let mut row = RowBuilder::new();
        row.summary.text(Key::Tool, &tool).number(Key::Call, calls.len());
        if let Some(upkeep) = &mut self.upkeep {
            row.summary.text(Key::ArgsDigest, &upkeep.seal(&mut live.log, &mut self.random).to_string());
        }
        live.open.insert(OpenRow::new(RowId::Call(calls.len() as u64), row));
    }

    fn answer_call(&mut self, index: usize) {
        let live = &mut self.live[index];
        let slots: Vec<Slot> = live.open.iter().map(|(slot, _)| slot).collect();
        let Some(open) = self.random.choice(slots).and_then(|slot| live.open.remove(slot)) else { return };
        let RowId::Call(number) = open.id else { unreachable!() };
        self.model.get_mut(live.log.session_id()).unwrap().calls[number as usize - 1].is_answered = true;
        let mut rows = Rows::default();
        open.row.write_to(rows.push(Event::ToolCall, 0, Some(open.id))).text(Key::Status, "ok");
        live.log.add(&mut rows, Gaps::default());
    }

    /// The session is gone from `live` afterwards if the commit was killed.
    fn commit(&mut self, index: usize, may_fail: bool) {
        let plan = self.plan_failures(may_fail);
        let live = &mut self.live[index];
        let model = self.model.get_mut(live.log.session_id()).unwrap();
        let Some(result) = failing_disk::run(plan, || live.log.commit(&live.open)) else {
            model.may_be_ahead = true;
            return drop(self.live.swap_remove(index));
        };
        model.may_be_ahead = result.inflight.is_err();
        model.is_promised |= result.inflight.is_ok();
        for call in &mut model.calls {
            if call.is_answered && (result.ledger.is_ok() || result.inflight.is_ok()) {
                call.promise = Promise::AnsweredRow;
            } else if result.inflight.is_ok() {
                call.promise = Promise::SomeRow;
            }
        }
    }

    /// Gives a hook session to a new process, as each event does. The ledger's lock is held during the last
    /// commit, so that the new process finds waiting rows too.
    fn hand_over(&mut self, index: usize) {
        if self.live[index].owner != SessionOwner::Harness {
            return;
        }
        let lock = files::open_lock(&names::lock(&self.location.path)).unwrap();
        lock.lock().unwrap();
        self.commit(index, false);
        files::unlock(&lock);
        if self.model[self.live[index].log.session_id()].may_be_ahead {
            return;
        }
        let path = self.live.swap_remove(index).log.inflight_path().to_owned();
        let claim = Claim::take(&self.location, &path, false, Default::default()).unwrap();
        let (log, open) = claim.and_then(Claim::resume).unwrap();
        self.live.push(LiveSession { log, owner: SessionOwner::Harness, open });
    }

    fn recover(&mut self, may_fail: bool) {
        let plan = self.plan_failures(may_fail);
        let may_fail = !plan.is_empty();
        // Recovery tries again and again while the disk is full, until it is told to give up.
        let asked = std::cell::Cell::new(0);
        let give_up = || may_fail && asked.replace(asked.get() + 1) > 4;
        let failures = failing_disk::run(plan, || {
            let observe = |_: &_, _| unreachable!("these sessions have no spool");
            recover::Recovery {
                location: &self.location,
                own_file: Path::new(""),
                observe,
                give_up: &give_up,
            }
            .run()
        });
        assert!(may_fail || failures.is_some_and(|failures| failures.is_empty()));
        for (id, model) in &mut self.model {
            if self.live.iter().all(|live| live.log.session_id() != id) {
                model.may_be_ahead = may_fail;
            }
        }
    }

    /// Recovery cannot see rows that went with a renamed file (`docs/reference/recording.md` says so). So the ledger is
    /// renamed only while each in-flight file knows of all its session's rows.
    fn rename(&mut self) {
        if self.location.path.exists() && self.model.values().all(|model| !model.may_be_ahead) {
            let name = self.location.path.with_extension(self.renamed.len().to_string());
            fs::rename(&self.location.path, &name).unwrap();
            self.renamed.push(name);
        }
    }

    /// With the disk in order again: kills some sessions, ends the others, and recovers.
    fn settle(&mut self) {
        for LiveSession { mut log, mut open, .. } in std::mem::take(&mut self.live) {
            if self.random.bool() {
                let mut rows = Rows::default();
                open.abandon(EndReason::ChildExit, 0, &Gaps::default(), &mut rows);
                log.add(&mut rows, Gaps::default());
                log.end(&End::new(EndReason::ChildExit));
                assert!(log.commit(&open).ledger.is_ok());
                let model = self.model.get_mut(log.session_id()).unwrap();
                model.is_promised = true;
                for call in &mut model.calls {
                    call.promise = if call.is_answered { Promise::AnsweredRow } else { Promise::SomeRow };
                }
                log.close().unwrap();
            }
        }
        self.recover(false);
    }

    /// The rows of all files, oldest first. The chain of each must hold.
    fn read_rows(&self) -> Vec<Value> {
        let mut rows = Vec::new();
        let ledger = &self.location.path;
        let closed = self.upkeep.as_ref().map(Upkeep::all_closed_segments).unwrap_or_default();
        for path in self.renamed.iter().chain(&closed).chain([ledger]).filter(|path| path.exists()) {
            let mut last_row_line = 0;
            let visit = |line: read::Line| {
                if line.row.is_some() {
                    last_row_line = line.id.number;
                    rows.push(serde_json::from_slice(line.text).unwrap());
                }
            };
            let verdict = read::walk(&mut Source::open(path).unwrap(), ChainWalk::new(true), visit).unwrap();
            // Only the next writer can name a torn line, and after a file's last line there has been none.
            assert!(
                verdict.first_breaks.iter().all(|found| found.line.number > last_row_line),
                "{verdict:?}"
            );
        }
        rows
    }

    fn check(&self) {
        let all_rows = self.read_rows();
        if let Some(upkeep) = &self.upkeep {
            upkeep.check(&all_rows);
        }
        for (id, model) in &self.model {
            let rows: Vec<_> = all_rows.iter().filter(|row| row["session"] == **id).collect();
            let of = |evt| rows.iter().filter(move |row| row["evt"] == evt);
            assert!(
                rows.iter().zip(1..).all(|(row, seq)| row["seq"] == seq),
                "{id} has a gap or a repeat in seq"
            );
            for (call, number) in model.calls.iter().zip(1..) {
                let statuses: Vec<_> = of("tool_call")
                    .filter(|row| row["call"] == number)
                    .map(|row| row["status"].as_str().unwrap())
                    .collect();
                let is_allowed = match statuses[..] {
                    [] => call.promise == Promise::Nothing,
                    ["unanswered"] => call.promise < Promise::AnsweredRow,
                    ["ok"] => call.is_answered,
                    _ => false,
                };
                assert!(
                    is_allowed,
                    "call {number} of {id} was promised {:?}, and has {statuses:?}",
                    call.promise
                );
            }
            if model.is_promised {
                assert_eq!((of("session_begin").count(), of("session_end").count()), (1, 1), "{id}");
                let end = rows.last().unwrap();
                assert_eq!(end["rows_before_end"], rows.len() - 1, "{id}");
                assert_eq!(end["calls"], of("tool_call").count(), "{id}");
                let path = names::inflight(&self.location.path, id);
                assert!(inflight::find(&self.location.path).iter().all(|found| found.path != path), "{id}");
            }
        }
    }
}

#[test]
fn random_runs_of_appends_kills_full_disks_renames_and_rotations_keep_every_promise() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..400 {
        // A failing test shows its output, whose last line is then the seed.
        println!("seed {seed}");
        let folder = tempfile::tempdir().unwrap();
        let location = Location::new(&folder.path().join("ledger.jsonl"));
        let mut world = World {
            random: Rng::with_seed(seed),
            upkeep: (seed >= 200).then(|| Upkeep::new(&location)),
            location,
            renamed: Vec::new(),
            live: Vec::new(),
            model: BTreeMap::new(),
        };
        for _ in 0..80 {
            world.step();
        }
        world.settle();
        world.check();
        outcomes.extend(world.upkeep.into_iter().flat_map(|upkeep| upkeep.outcomes));
    }
    assert_eq!(outcomes.len(), 12, "each of four jobs must have been done, failed and killed: {outcomes:?}");
}
