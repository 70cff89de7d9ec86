//! Pinning a ledger's head: check that it extends all that was pinned before, sign it, and publish.
//!
//! Pinning has lock files of its own, so it never holds up a recorder's writes. It fsyncs the ledger before it signs:
//! otherwise a power cut could lose signed rows, which would look like tampering.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::consistency::ConsistencyProofs;
use super::keys::Signer;
use super::note::Checkpoint;
use super::pinfile::{Pin, PinFile, PinFileError, default_namespace};
use super::policy::Policy;
use super::state::{PinState, Position, open_log};
use super::stored::{CheckpointError, checkpoint_path, published, read_text};
use super::tracker::{Divergence, Tracker};
use crate::diagnostics::{CommandError, ErrorKind};
use crate::format::ChainValue;
use crate::format::merkle::Hash;
use crate::ledger::read::{Opener, ReadError};
use crate::ledger::{Anchor, names, pack};
use crate::os::{clock, files};

/// What to pin with.
#[derive(Clone, Debug, Default)]
pub struct Pinning {
    pub pin_file: Option<PathBuf>,
    pub namespace: Option<String>,
    pub key: Option<PathBuf>,
    pub policy: Option<PathBuf>,
    /// How long to wait for another process that is pinning.
    pub lock_timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Check every row.
    Whole,
    /// Check only the rows since the last pin, if its last row is still in place.
    NewRows,
}

#[derive(Debug, thiserror::Error)]
pub enum PinError {
    #[error("the ledger is broken ({0}), so nothing was pinned; run verify for details")]
    Broken(String),
    #[error("a closed segment is pinned as a part of its log; give {}", .0.display())]
    ClosedSegment(PathBuf),
    #[error("the ledger has no chained row to pin")]
    Empty,
    #[error(
        "nothing was pinned: compared with {}, the ledger is {divergence}. A key and a --ns each serve one ledger, so a second \
         ledger needs a new key (keygen, with a new --origin) and a new --ns. If another program rotated it, the new file is a second \
         ledger; keep the old one with its .checkpoint. The rotate command needs none of this",
        by.display()
    )]
    Diverged { by: PathBuf, divergence: Divergence },
    #[error(
        "nothing was pinned: what {} last vouched for has been pruned, and no proof leads from it to the rows that are left. \
         Restore those segments; or move that file away, if you know that the log was not rewritten",
        .0.display()
    )]
    Pruned(PathBuf),
    #[error("nothing was pinned: {} is broken ({cause}); keep it as evidence, and move it away to go on", path.display())]
    BrokenEvidence { path: PathBuf, cause: String },
    #[error("cannot pin the ledger: {0}")]
    Unreadable(#[from] ReadError),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
}

impl CommandError for PinError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Unreadable(_) | Self::File { .. } | Self::ClosedSegment(_) => ErrorKind::CouldNotLook,
            _ => ErrorKind::Finding,
        }
    }
}

/// For `map_err`: turns an error into one that names the file at `path`.
pub(super) fn about<E: ToString>(path: &Path) -> impl Fn(E) -> PinError {
    move |error| PinError::File { path: path.into(), cause: error.to_string() }
}

/// A tree that was signed before, and the file that says so.
struct SignedTree {
    by: PathBuf,
    size: u64,
    root: Hash,
}

/// A head that has been checked and, with a key, signed.
#[derive(Clone)]
pub struct SignedHead {
    pub ledger: PathBuf,
    pub(super) position: Position,
    pub(super) checkpoint: Option<Checkpoint>,
    depth: Depth,
}

impl SignedHead {
    pub fn rows(&self) -> u64 {
        self.position.rows
    }

    pub fn chain(&self) -> &ChainValue {
        &self.position.anchor.chain
    }
}

impl Pinning {
    pub fn namespace(&self, ledger: &Path) -> String {
        self.namespace.clone().unwrap_or_else(|| default_namespace(ledger))
    }

    /// Where the [`PinState`] is kept. With a key, it is beside the key's real file, so that a symbolic link to the key
    /// shares its state. Without one, it is beside the ledger.
    pub(super) fn state_path(&self, ledger: &Path) -> PathBuf {
        let beside_key =
            |key: &PathBuf| names::key_state(&key.canonicalize().unwrap_or_else(|_| key.clone()));
        self.key.as_ref().map_or_else(|| names::edge(ledger), beside_key)
    }

    pub(super) fn lock(&self, guarded: &Path) -> Result<File, PinError> {
        let path = names::lock(guarded);
        let lock = files::take_lock(&path, self.lock_timeout).map_err(about(&path))?;
        lock.ok_or_else(|| about(&path)("another process holds it; try again"))
    }

    pub fn read_policy(&self) -> Result<Option<Policy>, PinError> {
        self.policy.as_deref().map(parse_file).transpose()
    }

    pub(super) fn read_pins(&self) -> Result<PinFile, PinError> {
        let Some(path) = &self.pin_file else { return Ok(PinFile::empty()) };
        match PinFile::read(path) {
            Ok(file) => Ok(file),
            Err(PinFileError::Io(error)) if error.kind() == io::ErrorKind::NotFound => Ok(PinFile::empty()),
            Err(PinFileError::Io(error)) => Err(about(path)(error)),
            Err(broken) => Err(PinError::BrokenEvidence { path: path.clone(), cause: broken.to_string() }),
        }
    }

    /// Checks the ledger and signs its head. Only the state file changes on disk; [`Pinning::publish`] does the rest.
    pub fn check_and_sign(&self, ledger: &Path, depth: Depth) -> Result<SignedHead, PinError> {
        if let Some((active, _)) = names::split_segment(ledger) {
            return Err(PinError::ClosedSegment(active));
        }
        if pack::is_rows(ledger) {
            return Err(about(ledger)("it is in a pack; pin the ledger that it was made from"));
        }
        if names::collected(ledger).exists() {
            return Err(about(ledger)("it is a collector's copy, which that collector signs"));
        }
        let signer = self.read_signer()?;
        // A bad policy must be found before the key commits to this head.
        self.read_policy()?;
        let state_path = self.state_path(ledger);
        let vkey = signer.as_ref().map(|signer| signer.verifier.to_string());
        let _lock = signer.as_ref().map(|_| self.lock(&state_path)).transpose()?;
        let state = self.read_state(ledger)?.filter(|state| state.vkey == vkey);
        let position = self.check(ledger, state.as_ref(), depth)?;
        files::sync_file(ledger).map_err(about(ledger))?;

        let witnesses = state.map(|state| state.witnesses).unwrap_or_default();
        let state = PinState::new(vkey, position.clone(), witnesses);
        if signer.is_some() {
            // The key must remember a head before it signs it, or after a crash it could sign a conflicting one.
            state.write(&state_path).map_err(about(&state_path))?;
        } else if depth == Depth::NewRows {
            let _ = state.write(&state_path);
        }
        let checkpoint = signer.map(|signer| Checkpoint::sign(&position.tree, &signer));
        Ok(SignedHead { ledger: ledger.into(), checkpoint, position, depth })
    }

    /// Checks, signs and publishes the head, and asks no witness.
    pub fn pin_alone(&self, ledger: &Path, depth: Depth) -> Result<SignedHead, PinError> {
        let head = self.check_and_sign(ledger, depth)?;
        self.publish(&head).map(|()| head)
    }

    pub(super) fn read_signer(&self) -> Result<Option<Signer>, PinError> {
        self.key.as_deref().map(parse_file).transpose()
    }

    pub(super) fn read_state(&self, ledger: &Path) -> Result<Option<PinState>, PinError> {
        let path = self.state_path(ledger);
        match PinState::read(&path) {
            // Without a key the state only saves reading the ledger again, so a bad one can be ignored.
            Err(_) if self.key.is_none() => Ok(None),
            read => read.map_err(about(&path)),
        }
    }

    /// Checks that the ledger extends all that was pinned or signed before, and returns its end.
    pub(super) fn check(
        &self,
        ledger: &Path,
        state: Option<&PinState>,
        depth: Depth,
    ) -> Result<Position, PinError> {
        let mut trees = Vec::new();
        if self.key.is_some() {
            if let Some(state) = state {
                let tree = &state.position.tree;
                trees.push(SignedTree { by: self.state_path(ledger), size: tree.size(), root: tree.root() });
            }
            if let Some(last) = published(ledger).map_err(|error| unusable_checkpoint(ledger, error))? {
                trees.push(SignedTree { by: checkpoint_path(ledger), size: last.size, root: last.root });
            }
        }
        let start =
            state.map(|state| &state.position).filter(|start| depth == Depth::NewRows && start.is_in(ledger));
        self.read_head(ledger, start, &trees)
    }

    /// Reads to the end, from `start` or else the beginning, comparing with the pins and with `trees`.
    fn read_head(
        &self,
        ledger: &Path,
        start: Option<&Position>,
        trees: &[SignedTree],
    ) -> Result<Position, PinError> {
        // Under the lock, so that a pin which another process is appending is not read in half.
        let lock = self.pin_file.as_ref().map(|path| self.lock(path)).transpose()?;
        let pins = self.read_pins()?;
        drop(lock);
        let pins = pins.pins.get(&self.namespace(ledger)).map_or(&[][..], Vec::as_slice);
        let checked_before = start.map_or(0, |start| start.tree.size());
        // From the last leaf that was checked, so that no opening row is signed without a look at the segment before it.
        let mut log = open_log(ledger, start, checked_before.saturating_sub(1))?;
        let extended = |signed: &SignedTree| {
            let is_pruned = signed.size < log.start.tree.size();
            let proofs =
                if is_pruned { ConsistencyProofs::read(ledger) } else { ConsistencyProofs::default() };
            let head = proofs.extend((signed.size, signed.root), log.start.tree.size());
            head.map(|(size, root)| SignedTree { by: signed.by.clone(), size, root })
                .ok_or_else(|| signed.by.clone())
        };
        let trees: Result<Vec<_>, _> =
            trees.iter().filter(|signed| signed.size >= checked_before).map(extended).collect();
        let sizes = trees.iter().flatten().map(|signed| signed.size);
        let mut tracker = Tracker::new(log.start.rows, Some(log.start.tree.clone()), sizes, pins);
        log.visit(&Opener::default(), |line| tracker.visit(line))?;
        let first_break = log.chain.first_breaks.first().map(ToString::to_string);
        if let Some(found) = first_break.or_else(|| log.report.faults.first().map(ToString::to_string)) {
            let since = if start.is_some() { "since the last pin, " } else { "" };
            return Err(PinError::Broken(format!("{since}{found}")));
        }
        let diverged = |by: &Path| {
            let by = by.to_owned();
            move |divergence| PinError::Diverged { by, divergence }
        };
        for SignedTree { by, size, root } in trees.map_err(PinError::Pruned)? {
            tracker.against_tree(size, &root).map_err(diverged(&by))?;
        }
        if let Some(size) = tracker.wrong_edge {
            return Err(PinError::Broken(format!(
                "its first {size} lines are not what the opening row after them says"
            )));
        }
        if let Some(by) = &self.pin_file {
            tracker.against_pins().map_err(diverged(by))?;
        }
        let chain = log.chain.head.ok_or(PinError::Empty)?;
        let anchor = Anchor { offset: log.named_len.saturating_sub(1), chain };
        Ok(Position { rows: tracker.rows, anchor, tree: tracker.tree.unwrap_or_default() })
    }

    /// Writes the checkpoint and appends the pin, unless another process has published a later head meanwhile.
    pub fn publish(&self, head: &SignedHead) -> Result<(), PinError> {
        if let Some(checkpoint) = &head.checkpoint {
            let _lock = self.lock(&self.state_path(&head.ledger))?;
            let path = checkpoint_path(&head.ledger);
            let last = published(&head.ledger).map_err(|error| unusable_checkpoint(&head.ledger, error))?;
            // After an outside rename, a late cosignature must not put the old file's checkpoint beside the new one.
            let is_in_place = head.depth == Depth::Whole || head.position.is_in(&head.ledger);
            if is_in_place && last.as_ref().is_none_or(|last| last.size <= checkpoint.size) {
                let like = head.ledger.metadata().ok();
                files::replace(&path, checkpoint.with_signatures_of(last).to_string().as_bytes(), like)
                    .map_err(about(&path))?;
            }
        }
        if let Some(path) = &self.pin_file {
            let _lock = self.lock(path)?;
            let file = self.read_pins()?;
            let namespace = self.namespace(&head.ledger);
            // The `pin` command pins an unchanged head again, to show that it still stood today. `--auto-pin` does not.
            let is_news = |last: &Pin| {
                last.rows < head.rows() || (last.rows == head.rows() && head.depth == Depth::Whole)
            };
            if file.pins.get(&namespace).and_then(|pins| pins.last()).is_none_or(is_news) {
                let pin = Pin { rows: head.rows(), chain: head.chain().clone(), as_of: Some(clock::now()) };
                file.append(path, &namespace, &pin).map_err(about(path))?;
            }
        }
        Ok(())
    }
}

fn unusable_checkpoint(ledger: &Path, error: CheckpointError) -> PinError {
    let path = checkpoint_path(ledger);
    match error {
        CheckpointError::Io(error) => about(&path)(error),
        CheckpointError::Damaged(cause) => PinError::BrokenEvidence { path, cause: cause.to_string() },
    }
}

fn parse_file<T: FromStr<Err: ToString>>(path: &Path) -> Result<T, PinError> {
    read_text(path).map_err(about(path))?.parse().map_err(about(path))
}
