//! One pass over a set of ledgers that checks their chains, their sessions and their evidence. `verdict` sums it up.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::copies;
use super::dates::Dates;
use super::fleet::{self, Fleet, FleetInput, LogCheck, MachineReport, Repeats};
use super::inputs::{self, Inputs};
use super::ledger_report::{Disagreements, LedgerReport, NotCompared};
use super::losses::Loss;
use super::pack::PackCheck;
use super::pack_set::{self, Boundaries};
use crate::audit::sessions::{Completeness, SessionCheck, SessionCounts};
use crate::evidence::{self, Evidence, EvidenceReport, Matcher, OwnPinning, Tracker, Unmatched};
use crate::format::Event;
use crate::format::time::{Period, UnixMs};
use crate::ledger::Location;
use crate::ledger::read::log::{Cursor, Extent, LogReport, Reading};
use crate::ledger::read::{Judgement, Line, Opener, ReadError, VerifiedScope};
use crate::ledger::{collected, log_note};

#[derive(Clone, Default)]
pub struct Audit<'a> {
    /// Rows from before the chain began count as breaks.
    pub strict: bool,
    pub evidence: Option<&'a Evidence>,
    /// If there is one ledger, and it is the user's own: how it is pinned.
    pub own_pinning: Option<&'a OwnPinning>,
    pub hashes_files: bool,
    /// Only the segments that it needs are read, and only its sessions are judged.
    pub period: Period,
    /// The segments that hold rows up to this many milliseconds outside of the period are read too.
    pub margin: i64,
    /// Segments that were closed before this time must be there, and are not read.
    pub closed_since: Option<UnixMs>,
    /// Grows as the files are read, for showing progress.
    pub bytes_read: Arc<AtomicU64>,
}

pub struct Audited {
    pub ledgers: Vec<LedgerReport>,
    pub strays: Vec<Stray>,
    /// The machines of the fleets that were given.
    pub machines: Vec<MachineReport>,
    pub has_evidence: bool,
}

/// Something that was given, and is no ledger or belongs to none that was read.
pub enum Stray {
    /// Evidence whose ledger should have been among them.
    Lost(Unmatched),
    /// Only one file was asked about, or it may belong to a ledger whose own evidence was not found.
    Unasked(Unmatched),
    Checkpoint(PathBuf),
    LeftOut(PathBuf),
    /// What a roster shows of one machine, or what is in doubt about all.
    OfFleet(Judgement, String),
}

/// One of the ledgers to read, with what is known of it beforehand.
struct Ledger<'a> {
    path: &'a Path,
    copy_of: Option<&'a PathBuf>,
    in_fleet: Option<LogCheck<'a>>,
    /// The fleet whose roster it is.
    roster_of: Option<&'a FleetInput>,
}

impl Audit<'_> {
    /// Reads the ledgers one after another, and shows each line to `visit` with the index of its file.
    pub fn run(&self, inputs: &Inputs, mut visit: impl FnMut(usize, Line) + Send) -> Audited {
        self.run_with(inputs, &mut visit)
    }

    /// The work of [`Audit::run`], which is too large to be compiled once for each caller.
    fn run_with(&self, inputs: &Inputs, visit: &mut (dyn FnMut(usize, Line) + Send)) -> Audited {
        let paths = &inputs.ledgers;
        let mut matcher = self.evidence.map(|evidence| evidence.matcher(&inputs.originals()));
        let opener = Opener::of(paths, self.bytes_read.clone());
        let boundaries = self.evidence.map(|_| Boundaries::of(paths)).unwrap_or_default();
        let policy = self.evidence.and_then(|evidence| evidence.policy.as_ref());
        let fleets = Vec::from_iter(inputs.fleets.iter().map(|input| Fleet::read(input, policy)));
        let in_roster = |path: &Path| fleets.iter().find_map(|fleet| Some(fleet.log(path)?.1));
        let mut repeats = Repeats::among(
            paths
                .iter()
                .filter(|_| !inputs.shows_repeats)
                .filter_map(|path| Some(&in_roster(path)?.start.id)),
        );
        let (mut ledgers, mut sessions, mut sharing_sessions) =
            (Vec::new(), SessionCheck::new(self.period), Vec::new());
        // They are read in the order of their paths, so that no answer depends on the order in which they were given. Of a fleet's
        // logs the older come first, and so keep the rows that a later copy repeats.
        let mut order = Vec::from_iter(0..paths.len());
        order.sort_by_cached_key(|&index| (in_roster(&paths[index]).map(|log| log.begun), &paths[index]));
        for &index in &order {
            let path = &paths[index];
            let ledger = Ledger {
                path,
                copy_of: inputs.copies.get(path),
                in_fleet: fleets.iter().find_map(|fleet| fleet.begin(path)),
                roster_of: inputs.fleets.iter().find(|fleet| fleet.folder.roster() == *path),
            };
            // No session goes on from one of a fleet's logs into another, though two may have the same start.
            let mut own_sessions = ledger.in_fleet.is_some().then(|| SessionCheck::new(self.period));
            let checks = (matcher.as_mut(), own_sessions.as_mut().unwrap_or(&mut sessions), &mut repeats);
            ledgers.push(self.read(ledger, &boundaries, &opener, checks, |line| visit(index, line)));
            let last = ledgers.len() - 1;
            match own_sessions {
                Some(own) => add_sessions(own.finish(Vec::new), &mut ledgers, &[last]),
                None => sharing_sessions.push(last),
            }
        }
        // A session may go on in another file, so sessions are judged only now.
        let completeness = sessions.finish(|| opener.listing.open_sessions_of_others().collect());
        add_sessions(completeness, &mut ledgers, &sharing_sessions);
        let mut numbered = Vec::from_iter(order.into_iter().zip(ledgers));
        numbered.sort_by_key(|&(index, _)| index);
        let mut ledgers = Vec::from_iter(numbered.into_iter().map(|(_, ledger)| ledger));
        relate(&mut ledgers);
        pack_set::judge(&mut ledgers, self.period);
        let mut new_files = 0;
        for ledger in
            ledgers.iter_mut().filter(|ledger| ledger.awaits_first_row && ledger.evidence_failure().is_none())
        {
            // There has been nothing to pin yet.
            ledger.evidence = None;
            new_files += 1;
        }

        let stray = |unmatched: Unmatched| {
            if inputs.is_set && unmatched.lacks_a_ledger {
                Stray::Lost(unmatched)
            } else {
                Stray::Unasked(unmatched)
            }
        };
        let unmatched = matcher.into_iter().flat_map(|matcher| matcher.unmatched(new_files)).map(stray);
        let mut strays: Vec<_> =
            unmatched.chain(inputs.lone_checkpoints.iter().cloned().map(Stray::Checkpoint)).collect();
        let pin_file = self.evidence.and_then(|evidence| evidence.pin_file.as_ref());
        let is_pin_file = |path: &PathBuf| {
            pin_file.is_some_and(|pins| same_file::is_same_file(pins, path).unwrap_or(false))
        };
        strays.extend(inputs.left_out.iter().filter(|path| !is_pin_file(path)).cloned().map(Stray::LeftOut));
        let machines = judge_fleets(&fleets, &ledgers, self.period, &mut strays);
        Audited { ledgers, strays, machines, has_evidence: self.evidence.is_some() }
    }

    fn read(
        &self,
        Ledger { path, copy_of, mut in_fleet, roster_of }: Ledger,
        boundaries: &Boundaries,
        opener: &Opener,
        (mut matcher, sessions, repeats): (Option<&mut Matcher>, &mut SessionCheck, &mut Repeats),
        mut visit: impl FnMut(Line) + Send,
    ) -> LedgerReport {
        // The evidence is read first. A checkpoint made after we had read a live ledger would make it look truncated.
        let is_copy = copy_of.is_some();
        let mut check = matcher.as_mut().and_then(|matcher| {
            if is_copy { matcher.begin_copy(path) } else { Some(matcher.begin(path, in_fleet.is_some())) }
        });
        let extent = if is_copy {
            Extent::OneFile
        } else {
            self.closed_since.map_or(Extent::Period(self.period), Extent::Recent)
        };
        let vouched = check.as_ref().and_then(|check| check.claimed_extent());
        let reading = Reading {
            strict: self.strict,
            hashes_files: self.hashes_files,
            extent,
            margin: self.margin,
            vouched,
        };
        let log = Cursor::open(path, opener, reading);
        let open_sessions = match &log {
            _ if is_copy => Vec::new(),
            Ok(log) => log.open_sessions.clone(),
            // After an outside rename, a recorder that has had nothing to write yet has an in-flight file and no ledger.
            Err(_) => opener.listing.open_sessions(&Location::new(path).path, None),
        };
        if let (Some(matcher), Some(check), Ok(log)) = (matcher, &mut check, &log) {
            matcher.prefer_kept_checkpoint(check, log);
            check.start(log);
        }
        if let (Some(in_fleet), Ok(log)) = (&mut in_fleet, &log) {
            in_fleet.start(log);
        }
        sessions.begin_file(&open_sessions);
        let (mut dates, mut has_model_side) = (Dates::default(), false);
        let mut pack = log.as_ref().ok().and_then(|log| log.report.pack.clone()).map(PackCheck::new);
        let mut tracker = log.as_ref().ok().and_then(|log| boundaries.tracker(log));
        let each = |line: Line| {
            if let Some(tracker) = &mut tracker {
                tracker.visit(line);
            }
            if let Some(check) = &mut check {
                check.visit(line);
            }
            if let Some(in_fleet) = &mut in_fleet {
                in_fleet.visit(line);
            }
            if let Some(row) = line.row {
                dates.visit(row, line.id);
            }
            if let Some(pack) = &mut pack {
                pack.visit(line);
            }
            if !is_copy && !pack.as_ref().is_some_and(|pack| pack.manifest.is_guard(line.id.number, line.row))
            {
                has_model_side |= matches!(
                    line.row.and_then(|row| row.evt()),
                    Some(Event::ModelCall | Event::ToolProposed)
                );
                sessions.visit(line);
                match (&mut in_fleet, roster_of) {
                    (Some(in_fleet), _) => {
                        let is_repeat = repeats.has_seen(&in_fleet.log.start.id, line);
                        in_fleet.found.repeated_rows += u64::from(is_repeat);
                        if !is_repeat {
                            visit(line);
                        }
                    }
                    (_, Some(fleet)) if !line.row.is_some_and(|row| fleet.shows(row)) => {}
                    _ => visit(line),
                }
            }
        };
        let (read, mut log) = match log {
            Ok(mut log) => {
                let mut read = log.visit(opener, each);
                if let (Some(check), Ok(())) = (&mut check, &read) {
                    read = check.read_further(&mut log, opener);
                }
                (read.map(|()| log.chain), log.report)
            }
            Err(error) => (Err(error), LogReport::default()),
        };
        sessions.end_file(&log);
        if let (Some(pack), Ok(_)) = (&pack, &read) {
            log.faults.extend(pack.faults(path));
        }
        let evidence = check.zip(read.as_ref().ok()).map(|(check, chain)| check.finish(chain, &log));
        let pack = pack.zip(read.as_ref().ok()).map(|(pack, chain)| {
            let is_sound = |evidence: &&EvidenceReport| {
                // A period rests on the dates of the rows at its ends.
                evidence.failure().is_none()
                    && evidence.postdated.is_none()
                    && chain.breaks == 0
                    && log.faults.is_empty()
            };
            pack.finish(path, chain.rows, evidence.as_ref().filter(is_sound))
        });
        let real_path = Location::new(path).path;
        let noted = log_note::unacknowledged_loss(&real_path);
        let mut losses = Vec::from_iter(noted.as_ref().ok().and_then(|lost| lost.map(Loss::Log)));
        losses.extend(Loss::undeclared(opener.listing.markers.of(&real_path), self.period));
        let omissions = log.pack.iter().flat_map(|pack| &pack.omissions);
        losses.extend(
            omissions.filter(|omission| omission.period.overlaps(self.period)).cloned().map(Loss::Omitted),
        );
        let has_key = self.evidence.is_some_and(|evidence| evidence.policy.is_some());
        LedgerReport {
            path: path.into(),
            machine: collected::machine_of(path),
            collected: in_fleet.map(|check| check.finish(read.is_ok().then_some(&log))),
            is_roster: roster_of.is_some(),
            roots: tracker.iter().flat_map(Tracker::roots).collect(),
            sessions: SessionCounts::default(),
            findings: Vec::new(),
            losses,
            disagreements: if has_model_side { Err(NotCompared) } else { Ok(Disagreements::default()) },
            unreadable_note: noted.err(),
            evidence,
            pinning_stopped: self.own_pinning.and_then(|own| own.why_stopped(path)),
            pack,
            open_sessions,
            dates,
            log,
            unchecked_checkpoint: Some(evidence::checkpoint_to_read(path))
                .filter(|checkpoint| !has_key && checkpoint.is_file()),
            copy_of: copy_of.cloned(),
            overlaps: None,
            awaits_first_row: false,
            read,
        }
    }
}

/// `indexes` has the index among `ledgers` of each file that the check has seen.
fn add_sessions(completeness: Completeness, ledgers: &mut [LedgerReport], indexes: &[usize]) {
    for (&index, counts) in indexes.iter().zip(completeness.files) {
        ledgers[index].sessions = counts;
    }
    for finding in completeness.findings {
        ledgers[indexes[finding.file]].findings.push(finding);
    }
    for declared in completeness.losses {
        ledgers[indexes[declared.file]].add_declared_loss(declared);
    }
}

/// Reports on each machine of the fleets, and adds to `strays` all that the verdict must know of that.
fn judge_fleets(
    fleets: &[Fleet],
    ledgers: &[LedgerReport],
    period: Period,
    strays: &mut Vec<Stray>,
) -> Vec<MachineReport> {
    let read = HashMap::from_iter(
        ledgers.iter().filter_map(|ledger| Some((&*ledger.path, ledger.as_log_of_fleet()?))),
    );
    let mut all = Vec::new();
    for fleet in fleets {
        let (machines, doubt) = fleet::judge(fleet, &read, period);
        strays.extend(doubt.map(|doubt| Stray::OfFleet(Judgement::Unsure, doubt)));
        for MachineReport { name, remarks, .. } in &machines {
            strays.extend(
                remarks
                    .iter()
                    .map(|(judgement, text)| Stray::OfFleet(*judgement, format!("machine {name}: {text}"))),
            );
        }
        let is_unlisted = |ledger: &&LedgerReport| {
            ledger.collected.is_none() && ledger.path.starts_with(fleet.input.folder.machines())
        };
        let unlisted = ledgers.iter().filter(is_unlisted).filter(|_| fleet.roster.is_ok());
        strays.extend(unlisted.map(|ledger| {
            Stray::OfFleet(Judgement::Bad, format!("the roster does not name {}", ledger.name()))
        }));
        all.extend(machines);
    }
    all
}

/// Finds the ledgers that overlap, and the new files after an outside rename.
fn relate(ledgers: &mut [LedgerReport]) {
    let rotated =
        inputs::rotated_ledgers(ledgers.iter().filter(|ledger| ledger.rows() > 0).map(|ledger| &ledger.path));
    let logs = ledgers.iter().map(|ledger| {
        Some(&ledger.log)
            .filter(|_| ledger.copy_of.is_none() && ledger.collected.is_none() && !ledger.is_roster)
    });
    for (index, other) in copies::overlapping(logs) {
        ledgers[index].overlaps = Some(ledgers[other].path.clone());
    }
    for ledger in ledgers {
        let has_recorder = !ledger.open_sessions.is_empty();
        let is_new = match &ledger.read {
            Ok(chain) => {
                chain.scope() == VerifiedScope::Empty && (has_recorder || rotated.contains(&ledger.path))
            }
            Err(error) => matches!(error, ReadError::Missing) && has_recorder,
        };
        // If a running session's rows are in no file, this one was emptied and not rotated.
        ledger.awaits_first_row = is_new && !ledger.log.is_segmented() && ledger.sessions.rowless == 0;
    }
}
