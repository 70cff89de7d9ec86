//! Holds the packs of one log against each other, and against that log's ledger if it was given too.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::ledger_report::LedgerReport;
use super::pack::PackReport;
use crate::evidence::{self, Checkpoint, Tracker, VouchedBy};
use crate::format::segment::LogId;
use crate::format::time::Period;
use crate::ledger::pack;
use crate::ledger::read::Judgement;
use crate::ledger::read::log::{Cursor, SegmentFault};

/// The sizes of the Merkle tree at which two parts of a log can be compared: the ends of each pack, and each checkpoint.
#[derive(Default)]
pub struct Boundaries {
    packed_logs: HashSet<LogId>,
    sizes: Vec<u64>,
}

impl Boundaries {
    pub fn of(paths: &[PathBuf]) -> Self {
        let mut found = Self::default();
        let packs = paths.iter().filter(|path| paths.len() > 1 && pack::is_rows(path));
        for manifest in packs.filter_map(|path| pack::read_manifest(path).ok()) {
            let start = manifest.before.tree.size();
            found.sizes.extend([start, start.saturating_add(manifest.lines)]);
            found.packed_logs.insert(manifest.log);
        }
        if !found.sizes.is_empty() {
            found.sizes.extend(paths.iter().filter_map(|path| Some(checkpoint(path)?.size)));
        }
        found
    }

    /// A tracker that notes the root at each boundary. `None` unless `log` has a pack among the inputs.
    pub fn tracker(&self, log: &Cursor) -> Option<Tracker> {
        let is_packed = self.packed_logs.contains(log.report.id.as_ref()?);
        is_packed.then(|| Tracker::new(0, Some(log.start.tree.clone()), self.sizes.iter().copied(), &[]))
    }
}

fn checkpoint(ledger: &Path) -> Option<Checkpoint> {
    evidence::read_checkpoint(&evidence::checkpoint_to_read(ledger)).ok()?
}

/// Which log a pack or a ledger belongs to. Nothing signs a pack's word on that, so a signer counts before an id.
#[derive(PartialEq, Eq, Hash)]
enum Owner {
    /// The key with the log's origin, since a collector signs many.
    Signer(String),
    Log {
        id: Option<LogId>,
        is_proven: bool,
    },
}

fn signer(ledger: &LedgerReport) -> Option<String> {
    ledger.evidence.as_ref()?.vouchers.iter().find_map(|voucher| match &voucher.by {
        VouchedBy::Checkpoint { key, .. } => Some(format!("{key} {}", checkpoint(&ledger.path)?.origin)),
        VouchedBy::Pins { .. } => None,
    })
}

/// Finds the contradictions and the holes, and whether the packs of each log answer for the period that was `asked`.
pub fn judge(ledgers: &mut [LedgerReport], asked: Period) {
    let mut by_owner = HashMap::<_, Vec<_>>::new();
    // The packs of a fleet are held against its roster instead.
    for ledger in ledgers.iter_mut().filter(|ledger| ledger.collected.is_none() && !ledger.is_roster) {
        let is_proven = ledger.evidence.as_ref().is_some_and(|evidence| !evidence.vouchers.is_empty());
        let owner =
            signer(ledger).map_or_else(|| Owner::Log { id: ledger.log.id.clone(), is_proven }, Owner::Signer);
        by_owner.entry(owner).or_default().push(ledger);
    }
    for (owner, mut parts) in by_owner {
        let packs: Vec<_> = parts.iter().filter_map(|part| part.pack.as_ref()).collect();
        if packs.is_empty() {
            continue;
        }
        let falls_short = !PackReport::cover(&packs, asked);
        parts
            .iter_mut()
            .filter_map(|part| part.pack.as_mut())
            .for_each(|pack| pack.falls_short = falls_short);
        // A part that fails by itself must not put a sound one in doubt.
        parts.retain(|part| {
            part.read.is_ok() && part.chain() != Judgement::Bad && part.evidence_failure().is_none()
        });
        parts.sort_by_key(|part| part.log.counted.start);
        let overclaiming = follow_packs(&mut parts, asked);
        // Without a key, two that differ may be honest logs of machines that were cloned from one.
        if !matches!(owner, Owner::Signer(_)) {
            continue;
        }
        let contradictions = [other_trees(&parts), overclaiming].concat();
        for (one, other) in contradictions.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]) {
            let (own, theirs) = (period(parts[one]), period(parts[other]));
            let shared = Period { first: own.first.max(theirs.first), last: own.last.min(theirs.last) };
            let period = if own.overlaps(theirs) { shared } else { own.join(Some(theirs)) };
            let fault = SegmentFault::Contradicts { other: parts[other].path.clone(), period };
            if parts[one].log.faults.is_empty() {
                parts[one].log.faults.push(fault);
            }
            if let Some(pack) = &mut parts[one].pack {
                pack.proven = None;
            }
        }
    }
}

/// The period that a part holds. A pack without an end holds all that came before its last row's second.
fn period(part: &LedgerReport) -> Period {
    match &part.pack {
        Some(pack) => Period::between(
            pack.claimed.since(),
            pack.claimed.until().or(pack.last_row_time.map(|time| time - 1)),
        ),
        None => part.dates.period.map_or(Period::ALL, |(first, last)| Period::whole_seconds(first, last)),
    }
}

/// The indexes of each two parts that are of different logs, or that give a tree of one size different roots.
fn other_trees(parts: &[&mut LedgerReport]) -> Vec<(usize, usize)> {
    let mut first_roots = HashMap::new();
    let mut found = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let signed = checkpoint(&part.path).map(|signed| (signed.size, signed.root));
        let differing = part.roots.iter().copied().chain(signed).filter_map(|(size, root)| {
            let (first, first_root) = *first_roots.entry(size).or_insert((index, root));
            (first_root != root && first != index).then_some(first)
        });
        let other = differing.min().or((part.log.id != parts[0].log.id).then_some(0));
        found.extend(other.map(|other| (other, index)));
    }
    found
}

/// Goes through the packs in the order of their lines, and notes each hole. Returns the indexes of each two packs that
/// have lines between them and no time: one of the two leaves out rows of its own period.
fn follow_packs(parts: &mut [&mut LedgerReport], asked: Period) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    let mut furthest: Option<usize> = None;
    for index in 0..parts.len() {
        if parts[index].pack.is_none() {
            continue;
        }
        let before = *furthest.get_or_insert(index);
        let Ok([earlier, later]) = parts.get_disjoint_mut([before, index]) else { continue };
        let between = Period {
            first: period(earlier).last.saturating_add(1),
            last: period(later).first.saturating_sub(1),
        };
        let skipped = later.log.counted.start.saturating_sub(earlier.log.counted.end);
        if between.first > between.last {
            // The earlier pack's last row and the later one's first do not count, and are there all the same.
            found.extend((skipped > 2).then_some((before, index)));
        }
        if let Some(pack) = &mut later.pack {
            let is_hole = skipped > 0 && between.first <= between.last && later.copy_of.is_none();
            pack.hole_before = Some(between).filter(|hole| is_hole && hole.overlaps(asked));
            pack.expired.take_if(|_| !is_hole);
        }
        if later.log.counted.end >= earlier.log.counted.end {
            furthest = Some(index);
            // A pack without an end has its own doubts, which take the place of the earlier pack's.
            let is_open = later.pack.as_ref().is_some_and(|pack| pack.claimed.until().is_none());
            if let Some(evidence) = earlier.evidence.as_mut().filter(|_| is_open) {
                evidence.doubts_about_end.clear();
            }
        }
    }
    found
}
