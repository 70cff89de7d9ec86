//! Lets a key go on signing after the segment that holds its last checkpoint has been pruned.
//!
//! A key signs only what extends the tree that it signed last, and showing that takes the rows in between. So before
//! `prune` removes those, it stores the consistency proof that they give. The proofs need no trust: each is checked.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::stored::published;
use crate::format::merkle::{self, Edge, Hash, Prover};
use crate::ledger::{Location, names};
use crate::os::files;

/// A tree's size and root.
type Head = (u64, Hash);

/// A proof that one tree extends another.
#[derive(Clone, Serialize, Deserialize)]
struct ConsistencyProof {
    from: u64,
    to: Edge,
    proof: Vec<String>,
}

/// A ledger's stored proofs.
#[derive(Default, Serialize, Deserialize)]
pub struct ConsistencyProofs {
    #[serde(rename = "bridges")]
    proofs: Vec<ConsistencyProof>,
}

impl ConsistencyProofs {
    pub(super) fn read(ledger: &Path) -> Self {
        let bytes = std::fs::read(names::consistency_proofs(&Location::new(ledger).path)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// The proofs are on disk on return.
    pub fn write(&self, ledger: &Path) -> io::Result<()> {
        files::replace(&names::consistency_proofs(ledger), &serde_json::to_vec(self)?, ledger.metadata().ok())
    }

    /// The first tree of at least `size` leaves that is proved to extend `head`.
    pub(super) fn extend(&self, mut head: Head, size: u64) -> Option<Head> {
        while head.0 < size {
            head = self.proofs.iter().filter_map(|proof| proof.lead_on(head)).max()?;
        }
        Some(head)
    }
}

impl ConsistencyProof {
    fn lead_on(&self, head: Head) -> Option<Head> {
        let end = (self.to.size(), self.to.root());
        let holds = self.from == head.0
            && end.0 > head.0
            && merkle::extends(&merkle::from_base64(&self.proof)?, head, end);
        holds.then_some(end)
    }
}

/// Builds the proof over the segments that are about to be pruned.
pub struct ConsistencyProver {
    stored: ConsistencyProofs,
    head: Head,
    to: Edge,
    prover: Prover,
}

impl ConsistencyProver {
    /// The segments lie between the trees `start` and `end`. `None` if the ledger's checkpoint needs no proof over them.
    pub fn new(ledger: &Path, start: &Edge, end: &Edge) -> Option<Self> {
        let checkpoint = published(ledger).ok()??;
        let mut stored = ConsistencyProofs::read(ledger);
        stored.proofs.retain(|proof| proof.from >= checkpoint.size);
        let head = stored
            .extend((checkpoint.size, checkpoint.root), start.size())
            .filter(|head| head.0 < end.size())?;
        let prover = Prover::consistency(head.0, end.size(), start.clone());
        Some(Self { stored, head, to: end.clone(), prover })
    }

    pub fn push(&mut self, line: &[u8]) {
        self.prover.push(merkle::leaf(line));
    }

    /// `None` if the segments do not extend the checkpoint.
    pub fn finish(mut self) -> Option<ConsistencyProofs> {
        let proof = ConsistencyProof {
            from: self.head.0,
            to: self.to,
            proof: merkle::to_base64(&self.prover.finish()?),
        };
        proof.lead_on(self.head)?;
        self.stored.proofs.push(proof);
        Some(self.stored)
    }
}
