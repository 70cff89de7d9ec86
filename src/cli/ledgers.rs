//! For `status`: what is wrong with each ledger that is in use, and when each server last wrote a row there.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::progress::ReadProgress;
use crate::audit::Audit;
use crate::audit::losses::Loss;
use crate::clients::Coverage;
use crate::evidence::{Evidence, OwnPinning};
use crate::format::time::UnixMs;
use crate::ledger::obstacles::{self, Obstacle};
use crate::ledger::read::Judgement;
use crate::ledger::write::acknowledge_loss;
use crate::ledger::{Location, log_note};
use crate::output::terminal::{BAD, BOLD, Paint, safe};
use crate::output::wording;
use crate::query::last_seen;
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
struct LedgerState {
    /// The time of each server's last row.
    times: HashMap<String, UnixMs>,
    problems: Vec<String>,
    /// What is worth knowing, and is no problem.
    remarks: Vec<String>,
}

pub struct Ledgers {
    checked: BTreeMap<PathBuf, LedgerState>,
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
            let mut checked = check(&ledger, &Vec::from_iter(servers), acknowledges);
            if ledger.is_written {
                checked.problems.extend(obstacles_to(&ledger.path, defaults));
            }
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

    /// A section for each ledger of which there is anything to say.
    pub fn describe(&self) -> String {
        let section = |(path, checked): (&PathBuf, &LedgerState)| {
            let problems =
                checked.problems.iter().map(|problem| format!("  {}\n", Paint(BAD, safe(problem))));
            let lines: String = problems
                .chain(checked.remarks.iter().map(|remark| format!("  {}\n", safe(remark))))
                .collect();
            let heading = format!("The ledger {}", path.display());
            (!lines.is_empty()).then(|| format!("{}\n{lines}\n", Paint(BOLD, safe(&heading))))
        };
        self.checked.iter().filter_map(section).collect()
    }

    pub fn to_json(&self) -> Value {
        let ledger = |(path, checked): (&PathBuf, &LedgerState)| json!({"file": path.to_string_lossy(), "ok": checked.problems.is_empty(), "problems": checked.problems, "remarks": checked.remarks});
        self.checked.iter().map(ledger).collect()
    }
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn check(ledger: &InUse, servers: &[&str], acknowledges: bool) -> LedgerState {
    let own_pinning = ledger.pinning.as_ref();
    // `status` asks no witness: the cosignatures that the checkpoint has show whether they are being reached.
    let evidence = own_pinning
        .and_then(|own| own.evidence(&ledger.path))
        .map(|evidence| Evidence { offline: true, ..evidence });
    let progress = ReadProgress::of_bytes(0);
    let audit = Audit {
        evidence: evidence.as_ref(),
        own_pinning,
        bytes_read: progress.read.clone(),
        ..Audit::default()
    };
    let (times, report) = last_seen::check(audit, &ledger.path, servers);
    let mut checked = LedgerState { times, problems: Vec::new(), remarks: Vec::new() };
    if report.log.skips_segments() {
        checked.remarks.extend(
            wording::checked_segments(&report.log)
                .map(|checked| format!("{checked}; `verify` checks them all")),
        );
    }
    if report.chain() == Judgement::Bad {
        checked.problems.push("it is BROKEN; run verify for details".into());
    } else if report.sessions.shows_removal {
        checked.problems.push("rows of its sessions were removed; run verify for details".into());
    }
    let remarks = report.evidence.iter().flat_map(|evidence| evidence.remarks());
    checked
        .problems
        .extend(remarks.filter(|(judgement, _)| *judgement == Judgement::Bad).map(|(_, text)| text.into()));
    checked
        .problems
        .extend(report.pinning_stopped.iter().map(|error| format!("pinning has stopped: {error}")));
    checked.problems.extend(report.unreadable_note.iter().map(ToString::to_string));
    for loss in &report.losses {
        match loss {
            Loss::Log(rows) if acknowledges => match acknowledge_loss(&Location::new(&ledger.path)) {
                Ok(()) => {
                    checked.remarks.push(format!("acknowledged: the log now declares that it lost {rows}"))
                }
                Err(error) => {
                    checked.problems.push(format!("the loss of {rows} cannot be acknowledged: {error}"))
                }
            },
            Loss::Acknowledged { .. } => checked.remarks.push(loss.to_string()),
            _ => checked.problems.push(loss.to_string()),
        }
    }
    checked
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
