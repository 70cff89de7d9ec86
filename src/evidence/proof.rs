//! A C2SP tlog-proof: one row, and the hashes that lead from it to a signed checkpoint.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use super::note::Checkpoint;
use super::policy::Policy;
use super::stored::{last_cosigned, read_text};
use super::syntax::{Malformed, decimal, decode, decode_hash, encode, malformed};
use crate::diagnostics::{CommandError, ErrorKind};
use crate::format::Key;
use crate::format::merkle::{self, Hash, Prover};
use crate::ledger::names;
use crate::ledger::read::log::{Cursor, Extent};
use crate::ledger::read::{self, Opener, ReadError};
use crate::os::text;

const HEADER: &str = "c2sp.org/tlog-proof@v1";

#[derive(Debug)]
pub struct Proof {
    /// The row's text, from the `extra` line. No signature covers that line; it is believed because it hashes to the leaf.
    pub row: Option<Vec<u8>>,
    /// The records of the row's sealed payloads, if they are disclosed. In the `extra` line they follow the row and an LF.
    pub disclosed: Vec<u8>,
    /// The row's place among the tree's leaves, from 0.
    pub index: u64,
    pub(super) hashes: Vec<Hash>,
    pub checkpoint: Checkpoint,
}

#[derive(Debug, thiserror::Error)]
pub enum ProveError {
    #[error("cannot read the checkpoint: {0}; run pin --key first")]
    NoCheckpoint(std::io::Error),
    #[error("the checkpoint is damaged: {0}")]
    BadCheckpoint(Malformed),
    #[error("cannot read the ledger: {0}")]
    Unreadable(#[from] ReadError),
    #[error("line {0} holds no row; lines count from 1")]
    NoRow(u64),
    #[error("the checkpoint covers only the first {0} rows; run pin again")]
    NotCovered(u64),
    #[error("the ledger is not the one that the checkpoint was made of; run verify for details")]
    Diverged,
}

/// Why a proof does not hold.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProofFailure {
    #[error("its checkpoint is not signed by the given key, or a signature in it is forged")]
    NotSigned,
    #[error("its checkpoint lacks the quorum of cosignatures that the policy asks for")]
    NoQuorum,
    #[error("its row is not in the tree that was signed")]
    NotIncluded,
}

impl CommandError for ProveError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoRow(_) => ErrorKind::Usage,
            Self::Diverged | Self::BadCheckpoint(_) => ErrorKind::Finding,
            _ => ErrorKind::CouldNotLook,
        }
    }
}

impl Proof {
    /// Whether a file starts as a proof does.
    pub fn is_one(path: &Path) -> bool {
        // A pipe must not be read here, since what is read from it would be gone.
        if !path.is_file() {
            return false;
        }
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
        read.is_ok() && text::decode(&start).is_ok_and(|file| file.text.starts_with("c2sp.org/tlog-proof"))
    }

    /// Proves the row on a line of `file`, which is a log's active file or a closed segment, in two passes and little memory.
    ///
    /// A proof holds the hash of a row next to its own, which confirms a right guess of that row unless it has a nonce.
    /// So this also returns whether the rows before and after both have one.
    pub fn make(file: &Path, number: u64, checkpoint_path: &Path) -> Result<(Self, bool), ProveError> {
        let checkpoint: Checkpoint = read_text(checkpoint_path)
            .map_err(ProveError::NoCheckpoint)?
            .parse()
            .map_err(ProveError::BadCheckpoint)?;
        let opener = Opener::default();
        let mut own_file = Cursor::open(file, &opener, Extent::OneFile.into())?;
        let mut index = own_file.start.tree.size();
        let mut row = None;
        let find = |line: read::Line| {
            index += u64::from(line.id.number < number);
            if line.id.number == number && line.row.is_some() {
                row = Some(line.text.to_vec());
            }
        };
        own_file.visit(&opener, find)?;
        if row.is_none() {
            return Err(ProveError::NoRow(number));
        }
        if index >= checkpoint.size {
            return Err(ProveError::NotCovered(checkpoint.size));
        }
        let cosigned = last_cosigned(checkpoint_path, &checkpoint);
        let checkpoint = cosigned
            .filter(|kept| index < kept.size && kept.names_all_signers_of(&checkpoint))
            .unwrap_or(checkpoint);
        let mut log =
            Cursor::open(&names::ledger_of(file), &opener, Extent::FromLeaf(index.saturating_sub(1)).into())?;
        let mut prover = Prover::inclusion(index, checkpoint.size, log.start.tree.clone());
        let mut leaves = log.start.tree.size();
        let mut hides_neighbours = true;
        log.visit(&opener, |line| {
            if index.abs_diff(leaves) == 1 && leaves < checkpoint.size {
                hides_neighbours &= line.row.is_some_and(|row| row.raw(Key::Nonce).is_some());
            }
            leaves += 1;
            prover.push(merkle::leaf(line.text))
        })?;
        let proof =
            prover.finish().map(|hashes| Self { row, disclosed: Vec::new(), index, hashes, checkpoint });
        let proof = proof.filter(|proof| proof.row.as_ref().is_some_and(|row| proof.includes(row)));
        Ok((proof.ok_or(ProveError::Diverged)?, hides_neighbours))
    }

    fn includes(&self, row: &[u8]) -> bool {
        let Checkpoint { size, root, .. } = &self.checkpoint;
        merkle::includes(merkle::leaf(row), self.index, &self.hashes, (*size, root))
    }

    /// Checks the row against the checkpoint, and the checkpoint against the policy.
    pub fn check(&self, row: &[u8], policy: &Policy) -> Result<(), ProofFailure> {
        if policy.signer_of(&self.checkpoint).is_none() {
            Err(ProofFailure::NotSigned)
        } else if !policy.has_quorum(&self.checkpoint) {
            Err(ProofFailure::NoQuorum)
        } else if !self.includes(row) {
            Err(ProofFailure::NotIncluded)
        } else {
            Ok(())
        }
    }
}

impl FromStr for Proof {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let (head, note) = text.split_once("\n\n").ok_or_else(|| malformed("it has no checkpoint"))?;
        let mut lines = head.split('\n').peekable();
        lines.next_if_eq(&HEADER).ok_or_else(|| malformed(format!("its first line is not {HEADER}")))?;
        let extra =
            lines.next_if(|line| line.starts_with("extra ")).map(|line| decode(&line["extra ".len()..]));
        let mut row =
            extra.map(|row| row.ok_or_else(|| malformed("its extra line is damaged"))).transpose()?;
        let mut disclosed = Vec::new();
        if let Some(row) = &mut row
            && let Some(end) = memchr::memchr(b'\n', row)
        {
            disclosed = row.split_off(end + 1);
            row.truncate(end);
        }
        let index = lines.next().and_then(|line| decimal(line.strip_prefix("index ")?));
        let index = index.ok_or_else(|| malformed("it has no index"))?;
        let hashes: Option<_> = lines.map(decode_hash).collect();
        let hashes = hashes.ok_or_else(|| malformed("one of its hashes is damaged"))?;
        Ok(Self { row, disclosed, index, hashes, checkpoint: note.parse()? })
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}")?;
        if let Some(row) = &self.row {
            let separator: &[u8] = if self.disclosed.is_empty() { b"" } else { b"\n" };
            writeln!(f, "extra {}", encode([row, separator, &self.disclosed].concat()))?;
        }
        writeln!(f, "index {}", self.index)?;
        for hash in &self.hashes {
            writeln!(f, "{}", encode(hash))?;
        }
        write!(f, "\n{}", self.checkpoint)
    }
}
