//! For `status`: what is wrong with each ledger that is in use, and when each server last wrote a row there.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::last_seen;
use crate::audit::Audit;
use crate::audit::losses::Loss;
use crate::clients::Coverage;
use crate::evidence::{Evidence, OwnPinning};
use crate::format::time::UnixMs;
use crate::ledger::obstacles::{self, Obstacle};
use crate::ledger::read::log::LogReport;
use crate::ledger::read::{ChainVerdict, Judgement, ReadError};
use crate::ledger::shipped::{ShipFailure, Shipped};
use crate::ledger::write::acknowledge_loss;
use crate::ledger::{Location, log_note};
use crate::recorder::defaults::Defaults;

#[derive(Clone, Copy)]
pub struct LastSeen {
    pub time: Option<UnixMs>,
    /// Another entry writes rows under the same name to the same ledger, so the time may be that one's.
    pub is_shared: bool,
}

/// A ledger that the settings or a client's config names.
struct InUse {
    path: PathBuf,
    /// Something is set up to write it.
    is_written: bool,
    pinning: Option<OwnPinning>,
}

/// What was found of one ledger.
pub struct LedgerState {
    /// The files that were read.
    pub log: LogReport,
    /// Whether the rows that were read hold. `None` while there are none.
    pub trust: Option<Judgement>,
    /// The time of each server's last row.
    times: HashMap<String, UnixMs>,
    pub problems: Vec<String>,
    /// What is worth knowing, and is no problem.
    pub remarks: Vec<String>,
    /// `None` unless the settings name a collector.
    pub shipping: Option<ShippingState>,
}

/// How far a ledger is ahead of its collector.
pub struct ShippingState {
    pub rows_behind: u64,
    pub shipped: Shipped,
}

pub struct Ledgers {
    pub checked: BTreeMap<PathBuf, LedgerState>,
    /// How many entries write to each ledger under each name.
    writers: HashMap<(PathBuf, String), usize>,
}

impl Ledgers {
    /// Reads the user's own ledger and those of the `listed` entries, each once. `all` has the entries of other clients too.
    pub fn check<'a>(
        listed: impl Iterator<Item = &'a Coverage>,
        all: impl Iterator<Item = &'a Coverage>,
        defaults: &Defaults,
        acknowledges: bool,
        bytes_read: &Arc<AtomicU64>,
    ) -> Self {
        let mut writers = HashMap::new();
        for (ledger, entry) in all.filter_map(|entry| Some((entry.ledger.as_ref()?, entry))) {
            *writers.entry((resolved(ledger), entry.label.clone())).or_default() += 1;
        }
        let mut ledgers = BTreeMap::new();
        if let Ok(path) = defaults.ledger() {
            let pinning = defaults.own_pinning(&path);
            ledgers.insert(resolved(&path), InUse { path, is_written: defaults.names_ledger(), pinning });
        }
        for (path, entry) in listed.filter_map(|entry| Some((entry.ledger.clone()?, entry))) {
            let ledger =
                ledgers.entry(resolved(&path)).or_insert(InUse { path, is_written: false, pinning: None });
            ledger.is_written |= entry.is_recorded();
            if ledger.pinning.is_none() && entry.is_recorded() {
                ledger.pinning =
                    entry.pinning.clone().map(|pinning| OwnPinning { pinning, is_automatic: true });
            }
        }
        let check_one = |(resolved, ledger): (PathBuf, InUse)| {
            let servers =
                writers.keys().filter(|(path, _)| *path == resolved).map(|(_, label)| label.as_str());
            let mut checked = check(&ledger, &Vec::from_iter(servers), acknowledges, bytes_read.clone());
            if ledger.is_written {
                checked.problems.extend(obstacles_to(&ledger.path, defaults));
            }
            checked.shipping =
                defaults.shipping().map(|shipping| ShippingState::of(&resolved, shipping.collector()));
            let failure = checked.shipping.as_ref().and_then(|state| state.shipped.failure.as_ref());
            checked.problems.extend(
                failure
                    .filter(|failure| failure.is_lasting)
                    .map(|failure| format!("shipping has stopped: {}", failure.message)),
            );
            (resolved, checked)
        };
        let checked = ledgers.into_iter().map(check_one).collect();
        Self { checked, writers }
    }

    pub fn has_problem(&self) -> bool {
        self.checked.values().any(|checked| !checked.problems.is_empty())
    }

    /// `None` for an entry without a ledger.
    pub fn last_seen(&self, found: &Coverage) -> Option<LastSeen> {
        let ledger = resolved(found.ledger.as_ref()?);
        let time = self.checked.get(&ledger)?.times.get(&found.label).copied();
        let writers = self.writers.get(&(ledger, found.label.clone()));
        Some(LastSeen { time, is_shared: writers.is_some_and(|&count| count > 1) })
    }
}

impl ShippingState {
    fn of(ledger: &Path, collector: String) -> Self {
        let shipped = Shipped::read(ledger).filter(|shipped| shipped.collector == collector);
        let mut shipped = shipped.unwrap_or(Shipped { collector, ..Shipped::default() });
        #[cfg(not(feature = "network"))]
        shipped.failure.replace(ShipFailure { message: crate::net::NoNetwork.to_string(), is_lasting: true });
        let rows_behind = shipped.lines_behind(ledger).unwrap_or_else(|error| {
            shipped.failure = Some(ShipFailure { message: error.to_string(), is_lasting: true });
            0
        });
        Self { rows_behind, shipped }
    }
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn check(ledger: &InUse, servers: &[&str], acknowledges: bool, bytes_read: Arc<AtomicU64>) -> LedgerState {
    let own_pinning = ledger.pinning.as_ref();
    // `status` asks no witness: the cosignatures that the checkpoint has show whether they are being reached.
    let evidence = own_pinning.and_then(|own| own.evidence(&ledger.path));
    let evidence = evidence.map(|evidence| Evidence { offline: true, ..evidence });
    let audit = Audit { evidence: evidence.as_ref(), own_pinning, bytes_read, ..Audit::default() };
    let (times, report) = last_seen::check(audit, &ledger.path, servers);
    let (mut problems, mut remarks) = (Vec::new(), Vec::new());
    if report.chain() == Judgement::Bad {
        problems.push("it is BROKEN; run verify for details".into());
    } else if report.sessions.shows_removal {
        problems.push("rows of its sessions were removed; run verify for details".into());
    }
    let said = report.evidence.iter().flat_map(|evidence| evidence.remarks());
    problems.extend(said.filter(|(judgement, _)| *judgement == Judgement::Bad).map(|(_, text)| text.into()));
    problems.extend(report.pinning_stopped.iter().map(|error| format!("pinning has stopped: {error}")));
    problems.extend(report.unreadable_note.iter().map(ToString::to_string));
    for loss in &report.losses {
        match loss {
            Loss::Log(rows) if acknowledges => match acknowledge_loss(&Location::new(&ledger.path)) {
                Ok(()) => remarks.push(format!("acknowledged: the log now declares that it lost {rows}")),
                Err(error) => problems.push(format!("the loss of {rows} cannot be acknowledged: {error}")),
            },
            Loss::Acknowledged { .. } => remarks.push(loss.to_string()),
            _ => problems.push(loss.to_string()),
        }
    }
    let is_empty = matches!(report.read, Err(ReadError::Missing) | Ok(ChainVerdict { rows: 0, .. }));
    let trust = (!is_empty).then(|| report.chain());
    LedgerState { log: report.log, trust, times, problems, remarks, shipping: None }
}

fn obstacles_to(ledger: &Path, defaults: &Defaults) -> Option<String> {
    let location = Location::new(ledger);
    let to_note = || {
        let obstacle =
            Obstacle::to_writing(&log_note::path(&location.path).filter(|_| defaults.is_own(ledger))?)?;
        Some(format!("a loss of rows would not show, since {obstacle}"))
    };
    obstacles::find(&location).map(|obstacle| obstacle.to_string()).or_else(to_note)
}
