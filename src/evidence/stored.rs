//! Finds and reads the small files that hold evidence.

use std::io;
use std::path::{Path, PathBuf};

use super::note::Checkpoint;
use super::syntax::Malformed;
use crate::ledger::{Location, names};
use crate::os::text;

/// Where a ledger's checkpoint is kept.
pub fn checkpoint_path(ledger: &Path) -> PathBuf {
    names::checkpoint(&Location::new(ledger).path)
}

/// Where a reader looks for it: beside the path as given, or else beside the file that this is a link to.
pub fn checkpoint_to_read(ledger: &Path) -> PathBuf {
    let own = names::checkpoint_to_read(ledger);
    if own.exists() { own } else { names::checkpoint_to_read(&Location::real_path(ledger)) }
}

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("it cannot be read: {0}")]
    Io(io::Error),
    #[error("it is damaged: {0}")]
    Damaged(Malformed),
}

/// The checkpoint that stands beside a ledger, if any. Its signatures have not been checked.
pub(super) fn published(ledger: &Path) -> Result<Option<Checkpoint>, CheckpointError> {
    read_checkpoint(&checkpoint_path(ledger))
}

/// The last checkpoint that had the quorum, if `newest`, which is at `path`, lacks one of its cosignatures.
pub fn last_cosigned(path: &Path, newest: &Checkpoint) -> Option<Checkpoint> {
    let kept = read_checkpoint(&names::last_cosigned(path)).ok()??;
    (kept.origin == newest.origin && kept.size < newest.size && !newest.names_all_signers_of(&kept))
        .then_some(kept)
}

/// `None` if there is no such file.
pub fn read_checkpoint(path: &Path) -> Result<Option<Checkpoint>, CheckpointError> {
    match read_text(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map_err(CheckpointError::Io)?.parse().map(Some).map_err(CheckpointError::Damaged),
    }
}

/// A small text file, in whatever encoding and line endings it was saved with. What is signed is its text
/// with LF, so a copy that went through Windows or an e-mail still verifies.
pub fn read_text(path: &Path) -> io::Result<String> {
    let file = text::decode(&std::fs::read(path)?).map_err(io::Error::other)?;
    Ok(file.text.replace("\r\n", "\n"))
}
