//! Collects witnesses' cosignatures on a checkpoint.

use std::path::Path;

use super::note::{Checkpoint, SignatureLine};
use super::pin::{PinError, Pinning, SignedHead, about};
use super::policy::Witness;
use super::state::{PinState, Position, open_log};
use super::stored::checkpoint_path;
use super::tracker::Divergence;
use super::witness::{self, WitnessReply};
use super::witnessed;
use crate::format::merkle::{self, Hash, Prover};
use crate::ledger::names;
use crate::ledger::read::Opener;
use crate::os::files;

/// How often a witness is asked. When several recorders share a key, the size that it has seen can grow between two
/// of our requests, and the consistency proof must then be made again.
const ATTEMPTS: usize = 4;

/// What the witnesses said.
#[derive(Debug, Default)]
pub struct Cosigned {
    /// The names of the witnesses whose cosignature the checkpoint has.
    pub by: Vec<String>,
    /// The witnesses that gave no cosignature, each with the reason.
    pub missed: Vec<(String, String)>,
    /// The witnesses that have seen another ledger under this key.
    pub refused: Vec<(String, Divergence)>,
    pub has_quorum: bool,
}

enum CosignResult {
    Cosigned(SignatureLine),
    /// Another process with our key has already shown the witness a later checkpoint. That is no fault.
    Overtaken,
    Missed(String),
    Refused(Divergence),
}

impl Pinning {
    /// Asks each witness of the policy to cosign `head`'s checkpoint, and adds their cosignatures to it. `None` without
    /// a policy. No lock is held while the witnesses are asked, so a slow one delays no other process.
    pub fn cosign(&self, head: &mut SignedHead) -> Result<Option<Cosigned>, PinError> {
        let Some((policy, checkpoint)) = self.read_policy()?.zip(head.checkpoint.as_mut()) else {
            return Ok(None);
        };
        let state_path = self.state_path(&head.ledger);
        let mut cosigned = Cosigned::default();
        let mut keys = Vec::new();
        for (witness, outcome) in
            witness::ask_all(&policy.witnesses, |witness| ask(witness, checkpoint, &head.ledger, &state_path))
        {
            match outcome {
                CosignResult::Cosigned(line) => {
                    checkpoint.add(line);
                    keys.push(witness.key.to_string());
                }
                CosignResult::Overtaken => {}
                CosignResult::Missed(why) => cosigned.missed.push((witness.name.clone(), why)),
                CosignResult::Refused(divergence) => {
                    cosigned.refused.push((witness.name.clone(), divergence))
                }
            }
        }
        let lock = self.lock(&state_path)?;
        if let Some(mut state) = PinState::read(&state_path).map_err(about(&state_path))? {
            if !keys.is_empty() {
                state.witnesses.extend(keys.into_iter().map(|key| (key, head.position.clone())));
                state.write(&state_path).map_err(about(&state_path))?;
            }
            witnessed::write(&head.ledger, &policy, &state)
                .map_err(about(&names::witnessed(&head.ledger)))?;
        }
        let has_quorum = policy.has_quorum(checkpoint);
        if has_quorum && checkpoint.is_cosigned() && cosigned.refused.is_empty() {
            // The next pin replaces the ledger's checkpoint, even if no witness answers then.
            let kept = names::last_cosigned(&checkpoint_path(&head.ledger));
            files::replace(&kept, checkpoint.to_string().as_bytes(), head.ledger.metadata().ok())
                .map_err(about(&kept))?;
        }
        drop(lock);
        Ok(Some(Cosigned { by: policy.cosigners(checkpoint), has_quorum, ..cosigned }))
    }
}

/// Asks one witness. It needs a proof from the tree that it saw last, and names that size if we guess wrong.
fn ask(witness: &Witness, checkpoint: &Checkpoint, ledger: &Path, state_path: &Path) -> CosignResult {
    let state = || PinState::read(state_path).ok().flatten();
    let known = state().and_then(|mut state| state.witnesses.remove(&witness.key.to_string()));
    let mut old = known.as_ref().map_or(0, |known| known.tree.size().min(checkpoint.size));
    for _ in 0..ATTEMPTS {
        let start = known.as_ref().filter(|known| known.tree.size() <= old);
        let Some(proof) = consistency(ledger, start, old, checkpoint.size) else {
            return CosignResult::Missed(
                "the rows since it last cosigned could not be read for a proof".into(),
            );
        };
        match witness::submit(witness, old, &proof, checkpoint) {
            WitnessReply::Cosigned(line, _) => return CosignResult::Cosigned(line),
            WitnessReply::HasSize(size) if size <= checkpoint.size => old = size,
            WitnessReply::HasSize(size)
                if state().is_some_and(|state| size <= state.position.tree.size()) =>
            {
                return CosignResult::Overtaken;
            }
            WitnessReply::HasSize(had) => {
                return CosignResult::Refused(Divergence::Truncated { has: checkpoint.size, had });
            }
            WitnessReply::Inconsistent => return CosignResult::Refused(Divergence::Rewritten(old)),
            WitnessReply::NoAnswer(why) => return CosignResult::Missed(why),
        }
    }
    CosignResult::Missed("its size kept changing".into())
}

/// The proof that the tree of `size` leaves extends that of `old`. Reading begins at `start`, if it can.
fn consistency(ledger: &Path, start: Option<&Position>, old: u64, size: u64) -> Option<Vec<Hash>> {
    if !(1..size).contains(&old) {
        return Some(Vec::new());
    }
    let mut log = open_log(ledger, start, old).ok()?;
    let mut prover = Prover::consistency(old, size, log.start.tree.clone());
    log.visit(&Opener::default(), |line| prover.push(merkle::leaf(line.text))).ok()?;
    // A wrong proof would make the witness call the log rewritten.
    prover.finish().filter(|_| log.start.tree.size() <= old && log.report.faults.is_empty())
}
