//! The model test's rotations, prunes and erasures, and what must hold after each.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use age::secrecy::ExposeSecret;
use fastrand::Rng;
use serde_json::Value;

use crate::format::PruneScope;
use crate::format::sealed::{Record, Records, SealedDigest};
use crate::json::{Canon, Scanner};
use crate::ledger::erase::erase;
use crate::ledger::read::log::{Cursor, Reading};
use crate::ledger::read::{Opener, declared_expiry};
use crate::ledger::sealed::{Identities, Recipients, SideFiles, Unopened};
use crate::ledger::write::SessionLog;
use crate::ledger::write::rotate::Rotation;
use crate::ledger::{Location, names, segments};
use crate::os::failing_disk::{self, FailureSchedule};
use crate::retention::prune::{self, Request};

pub struct Upkeep {
    location: Location,
    identity: String,
    recipients: Recipients,
    /// Each payload that has been sealed, with its side file.
    sealed: Vec<(PathBuf, SealedDigest)>,
    /// Each job that had something to do, with how it ended.
    pub outcomes: BTreeSet<(&'static str, &'static str)>,
}

impl Upkeep {
    #[expect(deprecated, reason = "a classic key is the quickest")]
    pub fn new(location: &Location) -> Self {
        let identity = age::x25519::Identity::generate();
        Self {
            location: location.clone(),
            identity: identity.to_string().expose_secret().into(),
            recipients: Recipients::parse(&[identity.to_public().to_string()]).unwrap(),
            sealed: Vec::new(),
            outcomes: BTreeSet::new(),
        }
    }

    fn identities(&self) -> Identities {
        let mut identities = Identities::default();
        identities.add(&self.identity).unwrap();
        identities
    }

    pub fn seal(&mut self, log: &mut SessionLog, random: &mut Rng) -> SealedDigest {
        let key = std::array::from_fn(|_| random.u8(..));
        let digest =
            SealedDigest::new(&key, Canon::default().digest(Scanner::default().scan(b"{}").unwrap()));
        let mut records = Records::default();
        records.push(Record { digest, key, payload: b"{}" });
        log.seal(&records, &self.recipients).unwrap();
        self.sealed.push((log.side_file_path().into(), digest));
        digest
    }

    pub fn step(&mut self, random: &mut Rng, failures: FailureSchedule) {
        if !self.location.path.exists() {
            return;
        }
        let may_fail = !failures.is_empty();
        // The check at the end needs the rows that are pruned too.
        for path in self.closed_segments().filter(|path| path.exists() && !archived(path).exists()) {
            fs::copy(&path, archived(&path)).unwrap();
        }
        let (job, done) = match random.u8(..6) {
            0 => ("prune", failing_disk::run(failures, || self.prune(PruneScope::Segments))),
            1 => ("prune payloads", failing_disk::run(failures, || self.prune(PruneScope::Payloads))),
            2 => ("erase", failing_disk::run(failures, || self.erase(random))),
            _ => ("rotate", failing_disk::run(failures, || self.rotate())),
        };
        assert!(may_fail || matches!(done, Some(Ok(_))), "{job}: {done:?}");
        match done {
            None => _ = self.outcomes.insert((job, "killed")),
            Some(Err(_)) => _ = self.outcomes.insert((job, "failed")),
            Some(Ok(had_work)) => self.outcomes.extend(had_work.then_some((job, "done"))),
        }
        self.check_segments();
    }

    fn rotate(&self) -> Result<bool, String> {
        let rotated =
            Rotation::begin(&self.location, Duration::ZERO).and_then(|begun| begun.finish(Duration::ZERO));
        rotated.map(|rotated| rotated.is_some()).map_err(|error| error.to_string())
    }

    fn prune(&self, scope: PruneScope) -> Result<bool, String> {
        let request =
            Request { scope, cutoff: i64::MAX, older_than: "0s".into(), force: false, has_collector: false };
        let plan = prune::PrunePlan::make(&self.location.path, &request, 0, &Opener::default()).unwrap();
        plan.removal
            .map_or(Ok(false), |removal| removal.carry_out().map(|()| true))
            .map_err(|error| error.to_string())
    }

    fn erase(&self, random: &mut Rng) -> Result<bool, String> {
        let Some((side_file, digest)) = random.choice(&self.sealed).filter(|(path, _)| path.exists()) else {
            return Ok(false);
        };
        erase(side_file, &[*digest].into(), &self.identities())
            .map(|_| true)
            .map_err(|error| error.to_string())
    }

    fn closed_segments(&self) -> impl Iterator<Item = PathBuf> {
        let active = fs::File::open(&self.location.path).map_or(1, |file| segments::number(&file));
        (1..active).map(|number| names::segment(&self.location.path, number))
    }

    /// Oldest first, with those that have been pruned.
    pub fn all_closed_segments(&self) -> Vec<PathBuf> {
        self.closed_segments().map(|path| if path.exists() { path } else { archived(&path) }).collect()
    }

    /// Only the active file may end in a torn line, which its next writer will declare.
    fn check_segments(&self) {
        let opener = Opener::default();
        let mut log = Cursor::open(&self.location.path, &opener, Reading::default()).unwrap();
        let mut last_row = None;
        log.visit(&opener, |line| last_row = last_row.max(line.row.map(|_| line.id))).unwrap();
        assert!(log.report.faults.is_empty(), "{:?}", log.report);
        let is_at_end = |line: crate::ledger::read::LineId| line.segment.is_none() && Some(line) > last_row;
        assert!(log.chain.first_breaks.iter().all(|found| is_at_end(found.line)), "{:?}", log.chain);
    }

    /// `rows` are all that were ever written. Each one's payload must be there, unless the log declares that it is gone.
    pub fn check(&self, rows: &[Value]) {
        if self.location.path.exists() {
            self.check_segments();
        }
        let expired = declared_expiry(&self.location.path).payloads;
        let erased: Vec<_> = rows.iter().filter_map(|row| row["digests"][0].as_str()).collect();
        let mut side_files = SideFiles::new(self.identities());
        let mut segment = 1;
        for row in rows {
            assert_ne!(row["kind"], "ledger_replaced");
            segment = row["segment"].as_u64().unwrap_or(segment);
            let Some(text) = row["args_digest"].as_str().filter(|_| segment > expired) else { continue };
            let digest = SealedDigest::parse(text.as_bytes()).unwrap();
            match side_files.open(&self.location.path, row["session"].as_str().unwrap(), digest) {
                Ok(_) => {}
                Err(Unopened::Erased) => assert!(erased.contains(&text), "{row}"),
                Err(unopened) => panic!("{unopened}: {row}"),
            }
        }
    }
}

fn archived(segment: &std::path::Path) -> PathBuf {
    crate::os::files::sidecar(segment, ".archived")
}
