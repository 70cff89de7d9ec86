//! How far pins, a checkpoint and its witnesses vouch for a ledger.

use std::path::{Path, PathBuf};

use super::merkle::Edge;
use super::note::Checkpoint;
use super::pinfile::{Pin, PinFile, PinFileError, default_namespace};
use super::policy::Policy;
use super::stored::{checkpoint_path, read_text};
use super::tracker::{Divergence, Tracker};
use super::witness::{self, WitnessReply};
use crate::english::counted;
use crate::ledger::read::{Judgement, Line};
use crate::os::clock;

/// A cosignature whose time is further than this many seconds from ours may be an old one, played back.
const FRESH: u64 = 600;

/// What the person who verifies has given.
#[derive(Debug, Default)]
pub struct Evidence {
    pub pin_file: Option<PathBuf>,
    pub namespace: Option<String>,
    pub policy: Option<Policy>,
    pub checkpoint: Option<PathBuf>,
    pub offline: bool,
}

/// How grave a remark about the evidence is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Note,
    Unsure,
    Failed(EvidenceFailure),
}

/// Only the greatest of a ledger's failures goes in its headline. So those that say what was done to the ledger
/// come last, and are not hidden by a lesser one such as a missing quorum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EvidenceFailure {
    NoQuorum,
    Unsigned,
    BrokenPins,
    RolledBack,
    Rewritten,
    Truncated,
}

impl EvidenceFailure {
    pub fn words(self) -> &'static str {
        match self {
            Self::NoQuorum => "the quorum of witnesses is not met",
            Self::Unsigned => "the checkpoint is not signed by the given key",
            Self::BrokenPins => "the pin file is broken",
            Self::RolledBack => "the checkpoint was rolled back",
            Self::Rewritten => "rewritten",
            Self::Truncated => "truncated",
        }
    }
}

#[derive(Debug, Default)]
pub struct EvidenceReport {
    remarks: Vec<(Level, String)>,
    rows: u64,
    /// How many rows, from the first, a pin, a signature and the quorum of witnesses vouch for.
    pub pinned: u64,
    pub signed: u64,
    pub witnessed: u64,
}

/// The pins of one ledger in a pin file.
struct PinsFound {
    namespace: String,
    /// The rows that the last pin covers.
    rows: u64,
    count: usize,
}

/// The evidence for one ledger, to be compared with its lines.
pub struct EvidenceCheck {
    tracker: Tracker,
    evidence: EvidenceReport,
    pins: Option<PinsFound>,
    checkpoint: Option<Checkpoint>,
    /// The witnesses that cosigned the checkpoint, if they make the policy's quorum.
    cosigners: Option<Vec<String>>,
    /// Witnesses that have seen a larger tree, with its size.
    ahead: Vec<(String, u64)>,
}

impl Evidence {
    /// Reads the evidence, and asks the witnesses. A ledger that `is_alone` needs no `--ns` if the pin file has one name.
    pub fn begin(&self, ledger: &Path, is_alone: bool) -> EvidenceCheck {
        let path = self.checkpoint.clone().unwrap_or_else(|| checkpoint_path(ledger));
        let mut tries = 0;
        loop {
            let mut check = EvidenceCheck {
                tracker: Default::default(),
                evidence: Default::default(),
                pins: None,
                checkpoint: None,
                cosigners: None,
                ahead: Vec::new(),
            };
            let pins = self.pins(ledger, is_alone, &mut check);
            let note = read_text(&path);
            if let Some(policy) = &self.policy {
                check.read_checkpoint(policy, &path, &note);
                check.consult(policy, self.offline);
            }
            tries += 1;
            // A witness that is ahead suggests a rollback. But if the checkpoint has changed meanwhile, a running
            // recorder has merely pinned again, so start over with the new one.
            if check.ahead.is_empty() || tries == 5 || read_text(&path).ok() == note.ok() {
                let size = check.checkpoint.as_ref().map(|checkpoint| checkpoint.size);
                return EvidenceCheck {
                    tracker: Tracker::new(0, size.map(|_| Edge::default()), size, &pins),
                    ..check
                };
            }
        }
    }

    fn pins(&self, ledger: &Path, is_alone: bool, check: &mut EvidenceCheck) -> Vec<Pin> {
        let Some(path) = &self.pin_file else { return Vec::new() };
        let (level, problem) = match PinFile::read(path) {
            Ok(mut file) => {
                let only = file.pins.keys().next().filter(|_| is_alone && file.pins.len() == 1).cloned();
                let namespace = self.namespace.clone().or(only).unwrap_or_else(|| default_namespace(ledger));
                if let Some(pins) = file.pins.remove(&namespace) {
                    let rows = pins.last().map_or(0, |pin| pin.rows);
                    check.pins = Some(PinsFound { namespace, rows, count: pins.len() });
                    return pins;
                }
                let others: Vec<_> = file.pins.into_keys().collect();
                (
                    Level::Unsure,
                    format!("has no pin for '{namespace}'; give --ns one of [{}]", others.join(", ")),
                )
            }
            Err(PinFileError::Io(error)) => (Level::Unsure, format!("cannot be read: {error}")),
            Err(broken) => (Level::Failed(EvidenceFailure::BrokenPins), format!("is broken: {broken}")),
        };
        check.evidence.say(level, format!("the pin file {} {problem}", path.display()));
        Vec::new()
    }
}

impl EvidenceCheck {
    fn read_checkpoint(&mut self, policy: &Policy, path: &Path, note: &std::io::Result<String>) {
        let unsigned = Level::Failed(EvidenceFailure::Unsigned);
        let (level, problem) = match note.as_ref().map(|note| note.parse::<Checkpoint>()) {
            Ok(Ok(checkpoint)) if policy.signer_of(&checkpoint).is_some() => {
                self.checkpoint = Some(checkpoint);
                return;
            }
            Ok(Ok(checkpoint)) => (
                unsigned,
                format!(
                    "of '{}' has no valid signature by the given key, or holds a forged one",
                    checkpoint.origin
                ),
            ),
            Ok(Err(error)) => (unsigned, format!("is damaged: {error}")),
            Err(error) => {
                (Level::Unsure, format!("cannot be read: {error}; run pin --key, or give --checkpoint"))
            }
        };
        self.evidence.say(level, format!("the checkpoint {} {problem}", path.display()));
    }

    /// Asks each witness whether the checkpoint is the newest that it has seen, and counts the cosignatures.
    fn consult(&mut self, policy: &Policy, offline: bool) {
        let Some(checkpoint) = self.checkpoint.as_mut().filter(|_| !policy.witnesses.is_empty()) else {
            return;
        };
        let shown =
            policy.signer_of(checkpoint).map_or_else(|| checkpoint.clone(), |key| checkpoint.only(key));
        let asked = if offline { &[][..] } else { &policy.witnesses };
        for (witness, reply) in
            witness::ask_all(asked, |witness| witness::submit(witness, shown.size, &[], &shown))
        {
            let (level, what) = match reply {
                WitnessReply::Cosigned(line, time)
                    if time.abs_diff((clock::now() / 1000) as u64) <= FRESH =>
                {
                    checkpoint.add(line);
                    (Level::Note, "confirms that it has seen nothing newer".into())
                }
                WitnessReply::Cosigned(..) => (
                    Level::Unsure,
                    "answered with an old cosignature, or one of the two clocks is wrong".into(),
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
            self.evidence.say(level, format!("witness {} {what}", witness.name));
        }
        if offline {
            self.evidence.say(
                Level::Note,
                "offline: no witness was asked, so an old ledger put back with its old checkpoint would pass"
                    .into(),
            );
        }
        let cosigners = policy.cosigners(checkpoint);
        if policy.has_quorum(checkpoint) {
            self.cosigners = Some(cosigners).filter(|cosigners| !cosigners.is_empty());
        } else {
            let problem = format!(
                "the policy's quorum is not met: the checkpoint is cosigned by [{}]",
                cosigners.join(", ")
            );
            self.evidence.say(Level::Failed(EvidenceFailure::NoQuorum), problem);
        }
    }

    pub fn visit(&mut self, line: Line) {
        self.tracker.visit(line);
    }

    pub fn finish(self) -> EvidenceReport {
        let Self { tracker, mut evidence, .. } = self;
        evidence.rows = tracker.rows;
        if let Some(PinsFound { namespace, rows, count }) = self.pins {
            let by = format!("{} of '{namespace}'", counted(count as u64, "pin"));
            evidence.pinned = evidence.judge(&by, tracker.against_pins().map(|()| rows));
        }
        if let Some(checkpoint) = &self.checkpoint {
            let by = format!("the checkpoint signed by {}", checkpoint.origin);
            let by = self
                .cosigners
                .as_ref()
                .map_or_else(|| by.clone(), |names| format!("{by} and cosigned by {}", names.join(", ")));
            evidence.signed = evidence.judge(&by, tracker.against_tree(checkpoint.size, &checkpoint.root));
            evidence.witnessed = if self.cosigners.is_some() { evidence.signed } else { 0 };
        }
        for (name, had) in self.ahead {
            if had > tracker.leaves() {
                evidence.judge(
                    &format!("witness {name}"),
                    Err(Divergence::Truncated { has: tracker.leaves(), had }),
                );
            } else {
                let problem = format!(
                    "witness {name} has seen a newer checkpoint, of {had} rows: this one was put back, and the rows after it may be rewritten"
                );
                evidence.say(Level::Failed(EvidenceFailure::RolledBack), problem);
            }
        }
        evidence
    }
}

impl EvidenceReport {
    fn say(&mut self, level: Level, text: String) {
        self.remarks.push((level, text));
    }

    /// Remarks on how the ledger compares with the evidence named `by`. Returns the number of rows vouched for.
    fn judge(&mut self, by: &str, outcome: Result<u64, Divergence>) -> u64 {
        match outcome {
            Ok(rows) => self.say(Level::Note, format!("rows 1 to {rows} match {by}")),
            Err(divergence) => {
                let failure = if matches!(divergence, Divergence::Truncated { .. }) {
                    EvidenceFailure::Truncated
                } else {
                    EvidenceFailure::Rewritten
                };
                self.say(Level::Failed(failure), format!("compared with {by}, the ledger was {divergence}"));
            }
        }
        outcome.unwrap_or(0)
    }

    fn worst(&self) -> Level {
        self.remarks.iter().map(|(level, _)| *level).max().unwrap_or(Level::Note)
    }

    pub fn judgement(&self) -> Judgement {
        match self.worst() {
            Level::Note => Judgement::Good,
            Level::Unsure => Judgement::Unsure,
            Level::Failed(_) => Judgement::Bad,
        }
    }

    /// The gravest failure, if there is one.
    pub fn failure(&self) -> Option<EvidenceFailure> {
        if let Level::Failed(failure) = self.worst() { Some(failure) } else { None }
    }

    /// The rows at the end that neither a pin nor a signature covers.
    pub fn unvouched(&self) -> u64 {
        self.rows - self.pinned.max(self.signed)
    }

    pub fn lines(&self) -> Vec<String> {
        let rest = self
            .failure()
            .is_none()
            .then(|| format!("{} at the end that nothing vouches for yet", counted(self.unvouched(), "row")));
        self.remarks.iter().map(|(_, text)| text.clone()).chain(rest).collect()
    }
}
