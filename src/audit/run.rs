//! One pass over a set of ledgers that checks their chains, their sessions and their evidence. `verdict` sums it up.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::copies;
use super::dates::Dates;
use super::inputs::{self, Inputs};
use super::ledger_report::{Disagreements, LedgerReport, NotCompared};
use super::losses::Loss;
use super::pack::PackCheck;
use super::pack_set::{self, Boundaries};
use crate::audit::sessions::{SessionCheck, SessionCounts};
use crate::evidence::{self, Evidence, EvidenceReport, Matcher, OwnPinning, Tracker, Unmatched};
use crate::format::Event;
use crate::format::time::{Period, UnixMs};
use crate::ledger::Location;
use crate::ledger::log_note;
use crate::ledger::read::log::{Cursor, Extent, LogReport, Reading};
use crate::ledger::read::{Line, Opener, ReadError, VerifiedScope};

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
}

impl Audit<'_> {
    /// Reads the ledgers one after another, and shows each line to `visit` with the index of its file.
    pub fn run(&self, inputs: &Inputs, mut visit: impl FnMut(usize, Line) + Send) -> Audited {
        let paths = &inputs.ledgers;
        let mut matcher = self.evidence.map(|evidence| evidence.matcher(&inputs.originals()));
        let opener = Opener::of(paths, self.bytes_read.clone());
        let mut sessions = SessionCheck::new(self.period);
        let boundaries = self.evidence.map(|_| Boundaries::of(paths)).unwrap_or_default();
        let mut ledgers = Vec::new();
        // They are read in the order of their paths, so that no answer depends on the order in which they were given.
        let mut order = Vec::from_iter(0..paths.len());
        order.sort_by_key(|&index| &paths[index]);
        for &index in &order {
            let path = &paths[index];
            let copy_of = inputs.copies.get(path);
            ledgers.push(self.read(
                (path, copy_of),
                &boundaries,
                &opener,
                matcher.as_mut(),
                &mut sessions,
                |line| visit(index, line),
            ));
        }
        // A session may go on in another file, so sessions are judged only now.
        let completeness = sessions.finish(|| opener.listing.open_sessions_of_others().collect());
        for (ledger, counts) in ledgers.iter_mut().zip(completeness.files) {
            ledger.sessions = counts;
        }
        for finding in completeness.findings {
            ledgers[finding.file].findings.push(finding);
        }
        for declared in completeness.losses {
            ledgers[declared.file].add_declared_loss(declared);
        }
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
        Audited { ledgers, strays, has_evidence: self.evidence.is_some() }
    }

    fn read(
        &self,
        (path, copy_of): (&Path, Option<&PathBuf>),
        boundaries: &Boundaries,
        opener: &Opener,
        mut matcher: Option<&mut Matcher>,
        sessions: &mut SessionCheck,
        mut visit: impl FnMut(Line) + Send,
    ) -> LedgerReport {
        // The evidence is read first. A checkpoint made after we had read a live ledger would make it look truncated.
        let is_copy = copy_of.is_some();
        let mut check = matcher
            .as_mut()
            .and_then(|matcher| if is_copy { matcher.begin_copy(path) } else { Some(matcher.begin(path)) });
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
                visit(line);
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

/// Finds the ledgers that overlap, and the new files after an outside rename.
fn relate(ledgers: &mut [LedgerReport]) {
    let rotated =
        inputs::rotated_ledgers(ledgers.iter().filter(|ledger| ledger.rows() > 0).map(|ledger| &ledger.path));
    let logs = ledgers.iter().map(|ledger| Some(&ledger.log).filter(|_| ledger.copy_of.is_none()));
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
