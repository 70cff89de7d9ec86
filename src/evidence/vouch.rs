//! Compares one ledger with its pins, its checkpoint and what the witnesses have seen.

use std::path::Path;

use super::keys::Verifier;
use super::note::{Checkpoint, Signed};
use super::pinfile::Pin;
use super::policy::{CLOCK_SKEW, Policy, Postdated};
use super::report::{EvidenceFailure, EvidenceReport, Level, VouchedBy, Voucher};
use super::stored::last_cosigned;
use super::syntax::encode;
use super::tracker::{Divergence, Tracker};
use super::witness::{self, WitnessReply};
use crate::english::counted;
use crate::format::segment::Prefix;
use crate::format::time::UnixMs;
use crate::format::{Key, merkle};
use crate::ledger::read::log::{Cursor, LogReport};
use crate::ledger::read::{ChainVerdict, Line, LineId, Opener, ReadError};
use crate::ledger::{names, pack};
use crate::os::clock;

const GOES_ON: &str =
    "the log has grown since it was packed, or was rolled back before; ask for a pack of the rest";

/// Which witnesses are asked about a checkpoint.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Asking {
    Nobody,
    ForLedger,
    /// Later rows do not bear on a period that has an end, so then a witness that has cosigned has nothing to add.
    ForPack {
        has_end: bool,
    },
}

/// The evidence for one ledger, to be compared with its lines.
#[derive(Default)]
pub struct EvidenceCheck {
    pub(super) report: EvidenceReport,
    tracker: Tracker,
    /// The part of the log before the lines that are compared.
    start: Prefix,
    /// `None` if no pins were found for this ledger.
    namespace: Option<String>,
    pins: Vec<Pin>,
    /// A checkpoint that a trusted key has signed, with that key.
    checkpoint: Option<(Checkpoint, Verifier)>,
    /// The newest checkpoint, if it lacks the quorum and an earlier one stands in for it. It vouches for nothing, and the
    /// ledger must still match it.
    without_quorum: Option<Checkpoint>,
    /// The witnesses that cosigned the checkpoint, if they make the policy's quorum, and when the last of them did.
    cosigners: Vec<(String, Verifier)>,
    cosigned_at: Option<UnixMs>,
    /// The first cosigned row that is dated after its cosignature.
    postdated: Option<(LineId, Postdated)>,
    /// Witnesses that have seen a larger tree, with its size.
    ahead: Vec<(String, u64)>,
    /// The `ts` of the last row that the pins cover, and of the last that the checkpoint does.
    pinned_row_time: Option<UnixMs>,
    signed_row_time: Option<UnixMs>,
}

impl EvidenceCheck {
    pub(super) fn signer(&self) -> Option<&Verifier> {
        self.checkpoint.as_ref().map(|(_, key)| key)
    }

    /// The key that has signed the checkpoint, if it did so as the collector of this log.
    pub(super) fn collectors_key(&self) -> Option<&Verifier> {
        self.checkpoint.as_ref().filter(|(checkpoint, _)| checkpoint.is_collectors()).map(|(_, key)| key)
    }

    pub(super) fn has_witness_ahead(&self) -> bool {
        !self.ahead.is_empty()
    }

    pub(super) fn set_pins(&mut self, namespace: String, pins: &[Pin]) {
        self.namespace = Some(namespace);
        self.pins = pins.into();
    }

    /// How many leaves its checkpoint covers, and how many rows its pins do. `None` if it has neither.
    pub fn claimed_extent(&self) -> Option<(u64, u64)> {
        let leaves = self.checkpoint.as_ref().map_or(0, |(checkpoint, _)| checkpoint.size);
        Some((leaves, self.pins.last().map_or(0, |pin| pin.rows))).filter(|extent| *extent != (0, 0))
    }

    /// Gets ready for the lines of `log`, once all the evidence is here.
    pub fn start(&mut self, log: &Cursor) {
        self.start = log.start.clone();
        let tree = self.checkpoint.as_ref().map(|_| log.start.tree.clone());
        self.tracker = Tracker::new(log.start.rows, tree, self.signed_sizes(), &self.pins);
    }

    fn signed_sizes(&self) -> impl Iterator<Item = u64> {
        let checkpoints = self.checkpoint.iter().map(|(checkpoint, _)| checkpoint);
        checkpoints.chain(&self.without_quorum).map(|checkpoint| checkpoint.size)
    }

    pub(super) fn read_checkpoint(&mut self, policy: &Policy, path: &Path, note: &std::io::Result<String>) {
        let unsigned = Level::Failed(EvidenceFailure::Unsigned);
        let (level, problem) = match note.as_ref().map(|note| note.parse::<Checkpoint>()) {
            Ok(Ok(checkpoint)) => {
                if let Some(key) = policy.signer_of(&checkpoint) {
                    self.checkpoint = Some((checkpoint, key.clone()));
                    return;
                }
                let origin = checkpoint.origin;
                (
                    unsigned,
                    format!("of '{origin}' has no valid signature by the given key, or holds a forged one"),
                )
            }
            Ok(Err(error)) => (unsigned, format!("is damaged: {error}")),
            Err(_) if names::ledger_of_checkpoint(path).is_some_and(|rows| pack::is_rows(&rows)) => {
                (Level::Unsure, "is not in the pack, or cannot be read".into())
            }
            Err(error) => {
                (Level::Unsure, format!("cannot be read: {error}; run pin --key, or give --checkpoint"))
            }
        };
        self.report.say(level, format!("the checkpoint {} {problem}", path.display()));
    }

    /// Asks witnesses whether the checkpoint, which is at `path`, is the newest that they have seen, and counts the cosignatures.
    pub(super) fn consult(&mut self, policy: &Policy, path: &Path, asking: Asking) {
        let Some((checkpoint, key)) = self.checkpoint.as_mut().filter(|_| !policy.witnesses.is_empty())
        else {
            return;
        };
        let shown = checkpoint.only(key);
        // Stored cosignatures show how long the rows have stood, which the fresh ones do not.
        let stored_at = policy.cosigned_at(checkpoint).filter(|_| policy.has_quorum(checkpoint));
        let mut asked = policy.witnesses.clone();
        asked.retain(|witness| match asking {
            Asking::Nobody => false,
            Asking::ForPack { has_end: true } => checkpoint.signed_by(&witness.key) == Signed::No,
            Asking::ForPack { .. } | Asking::ForLedger => true,
        });
        let is_pack = matches!(asking, Asking::ForPack { .. });
        for (witness, reply) in
            witness::ask_all(&asked, |witness| witness::submit(witness, shown.size, &[], &shown))
        {
            let (level, what) = match reply {
                WitnessReply::Cosigned(line, time)
                    if time.abs_diff((clock::now() / 1000) as u64) <= CLOCK_SKEW =>
                {
                    checkpoint.add(line);
                    self.report.is_confirmed_newest = true;
                    (Level::Note, "confirms that it has seen nothing newer".into())
                }
                // An old cosignature may have been played back.
                WitnessReply::Cosigned(..) => (
                    Level::Unsure,
                    "answered with an old cosignature, or one of the two clocks is wrong".into(),
                ),
                WitnessReply::HasSize(size) if size > shown.size && is_pack => (
                    Level::Unsure,
                    format!("has seen {size} rows, and this checkpoint has {}: {GOES_ON}", shown.size),
                ),
                WitnessReply::HasSize(size) if size > shown.size => {
                    self.ahead.push((witness.name.clone(), size));
                    continue;
                }
                WitnessReply::HasSize(size) => {
                    (Level::Unsure, format!("has seen only {}; run pin again", counted(size, "row")))
                }
                WitnessReply::Inconsistent => (
                    Level::Failed(EvidenceFailure::Rewritten),
                    format!("has seen other rows: the ledger was {}", Divergence::Rewritten(shown.size)),
                ),
                WitnessReply::NoAnswer(why) => {
                    (Level::Unsure, format!("could not be asked: {why}; --offline skips the asking"))
                }
            };
            let text = format!("witness {} {what}", witness.name);
            match level {
                // A pack is read long after it was made, and often where no witness can be reached.
                Level::Unsure if is_pack => self.report.doubts_about_end.push(text),
                _ => self.report.say(level, text),
            }
        }
        if policy.has_quorum(checkpoint) {
            self.cosigners = cosigners(policy, checkpoint);
            self.cosigned_at = stored_at.or_else(|| policy.cosigned_at(checkpoint));
            return;
        }
        let problem = format!(
            "the policy's quorum is not met: the checkpoint is cosigned by [{}]",
            policy.cosigners(checkpoint).join(", ")
        );
        let newest = checkpoint.clone();
        if self.prefer_earlier(policy, last_cosigned(path, &newest).into_iter()) {
            self.without_quorum = Some(newest);
            let advice = "so only an earlier one counts; run pin again once the witnesses answer";
            self.report.say(Level::Unsure, format!("{problem}, {advice}"));
        } else {
            self.report.say(Level::Failed(EvidenceFailure::NoQuorum), problem);
        }
    }

    /// Takes the first of `kept` that is as well signed as the newest checkpoint, in place of that. Returns whether it took one.
    pub(super) fn prefer_earlier(
        &mut self,
        policy: &Policy,
        mut kept: impl Iterator<Item = Checkpoint>,
    ) -> bool {
        let Some((newest, key)) = &mut self.checkpoint else { return false };
        let is_as_good = |kept: &Checkpoint| {
            let has_quorum = newest.is_collectors() || policy.has_quorum(kept);
            kept.origin == newest.origin && policy.signer_of(kept) == Some(key) && has_quorum
        };
        let Some(earlier) = kept.find(is_as_good).filter(|earlier| earlier.size < newest.size) else {
            return false;
        };
        self.cosigners = cosigners(policy, &earlier);
        self.cosigned_at = policy.cosigned_at(&earlier);
        *newest = earlier;
        true
    }

    /// After the rows of a period: reads on as far as the checkpoint, and the first pin that covers them.
    pub fn read_further(&mut self, log: &mut Cursor, opener: &Opener) -> Result<(), ReadError> {
        let leaves = self.signed_sizes().max().unwrap_or(0);
        let rows = self.pins.iter().map(|pin| pin.rows).find(|&rows| rows >= self.tracker.rows).unwrap_or(0);
        log.visit_further(opener, (leaves, rows), |line| self.tracker.visit(line))
    }

    pub fn visit(&mut self, line: Line) {
        self.tracker.visit(line);
        let Some(row) = line.row else { return };
        if self.tracker.last_pinned_row == Some(self.tracker.rows) {
            self.pinned_row_time = row.time(Key::Ts);
        }
        let signed = self.checkpoint.as_ref().map_or(0, |(checkpoint, _)| checkpoint.size);
        if signed == self.tracker.leaves() {
            self.signed_row_time = row.time(Key::Ts);
        }
        if let Some(cosigned_at) =
            self.cosigned_at.filter(|_| self.tracker.leaves() <= signed && self.postdated.is_none())
        {
            self.postdated =
                row.time(Key::Ts).and_then(|ts| Postdated::of(ts, cosigned_at)).map(|found| (line.id, found));
        }
    }

    pub fn finish(mut self, chain: &ChainVerdict, log: &LogReport) -> EvidenceReport {
        self.report.signer = self.signer().map(|key| key.name.clone());
        self.report.rows = chain.rows;
        self.report.rows_before = self.start.rows;
        if !log.is_unbroken() {
            self.report.say(Level::Unsure, "the evidence cannot be compared across a missing segment".into());
            return self.report;
        }
        if log.stops_before_end() {
            let is_open_pack = log.pack.as_ref().is_some_and(|pack| pack.period.until().is_none());
            if let Some(last) = self.pins.last().filter(|last| is_open_pack && last.rows > self.tracker.rows)
            {
                let later = counted(last.rows - self.tracker.rows, "row");
                self.report.doubts_about_end.push(format!("pins show {later} after these: {GOES_ON}"));
            }
            self.pins.retain(|pin| pin.rows <= self.tracker.rows);
            self.tracker.forget_later_pins();
        }
        self.compare_pins(chain.breaks == 0 && log.faults.is_empty());
        if let Some((checkpoint, key)) = self.checkpoint.take() {
            if let Some(newest) = self.without_quorum.take() {
                self.compare_checkpoint(&newest, &key, Vec::new(), log);
            }
            let cosigners = std::mem::take(&mut self.cosigners);
            if let Some((by, rows)) = self.compare_checkpoint(&checkpoint, &key, cosigners, log) {
                self.vouch(by, rows, self.signed_row_time, self.cosigned_at);
                self.report.postdated = self.postdated;
            }
        }
        for (name, had) in self.ahead {
            let has = self.tracker.leaves();
            if had > has && !log.stops_before_end() {
                self.report.diverges(format_args!("witness {name}"), Divergence::Truncated { has, had });
            } else {
                let problem = format!(
                    "witness {name} has seen a newer checkpoint, of {had} rows: this one was put back, and the rows after it may be rewritten"
                );
                self.report.say(Level::Failed(EvidenceFailure::RolledBack), problem);
            }
        }
        self.report
    }

    /// A pin holds only a chain value, so it vouches for nothing unless the chain `is_unbroken`.
    fn compare_pins(&mut self, is_unbroken: bool) {
        let Some(namespace) = self.namespace.take() else { return };
        self.pins.retain(|pin| pin.rows > self.start.rows);
        let Some(&Pin { rows, as_of, .. }) = self.pins.last() else {
            return self.report.say(Level::Note, format!("no pin of '{namespace}' falls among these rows"));
        };
        let by = VouchedBy::Pins { namespace, count: self.pins.len() };
        match self.tracker.against_pins() {
            Ok(()) if is_unbroken => self.vouch(by, rows, self.pinned_row_time, as_of),
            Ok(()) => {}
            Err(divergence) => self.report.diverges(by, divergence),
        }
    }

    /// Adds somebody who vouches for the log's first `rows` rows.
    fn vouch(&mut self, by: VouchedBy, rows: u64, last_row_time: Option<UnixMs>, as_of: Option<UnixMs>) {
        let among_these = rows - self.start.rows;
        let last_row_time = last_row_time.filter(|_| among_these <= self.report.rows);
        let rows = among_these.min(self.report.rows);
        self.report.vouchers.push(Voucher { by, rows, last_row_time, as_of });
    }

    /// Returns how many of the log's rows the checkpoint vouches for. If it vouches for none, the report says why.
    fn compare_checkpoint(
        &mut self,
        checkpoint: &Checkpoint,
        key: &Verifier,
        cosigners: Vec<(String, Verifier)>,
        log: &LogReport,
    ) -> Option<(VouchedBy, u64)> {
        let by = VouchedBy::Checkpoint { key: key.clone().into(), root: encode(checkpoint.root), cosigners };
        let ends_earlier = format!("{by} ends before these rows; run pin again");
        // A pack whose period has an end may stop short of the checkpoint, and then holds the proof that joins the two.
        let has_end_in_pack = log.pack.as_ref().is_some_and(|pack| pack.period.until().is_some());
        let is_proved_start = || {
            let (Some(pack), Some(tree)) = (&log.pack, &self.tracker.tree) else { return false };
            let signed = (checkpoint.size, checkpoint.root);
            has_end_in_pack && merkle::extends(&pack.consistency, (tree.size(), tree.root()), signed)
        };
        match self.tracker.against_tree(checkpoint.size, &checkpoint.root) {
            _ if checkpoint.size < self.start.tree.size() => self.report.say(Level::Note, ends_earlier),
            Ok(rows) if rows == self.start.rows && log.is_cut_at_start => {
                self.report.say(Level::Note, ends_earlier)
            }
            Ok(rows) => return Some((by, rows)),
            Err(Divergence::Truncated { .. }) if is_proved_start() => return Some((by, self.tracker.rows)),
            Err(Divergence::Truncated { has, .. }) if has_end_in_pack => {
                self.report.diverges(by, Divergence::Rewritten(has))
            }
            Err(Divergence::Truncated { .. }) if log.stops_before_end() && log.pack.is_none() => {
                self.report.say(Level::Unsure, format!("{by} ends after these rows; check the whole log"))
            }
            Err(divergence) => self.report.diverges(by, divergence),
        }
        None
    }
}

fn cosigners(policy: &Policy, checkpoint: &Checkpoint) -> Vec<(String, Verifier)> {
    let names = policy.cosigners(checkpoint);
    let witnesses = policy.witnesses.iter().filter(|witness| names.contains(&witness.name));
    witnesses.map(|witness| (witness.name.clone(), witness.key.clone())).collect()
}
