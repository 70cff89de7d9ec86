//! Why no pack was made.

use std::io;
use std::path::PathBuf;

use crate::diagnostics::{CommandError, ErrorKind};
use crate::evidence::CheckpointError;
use crate::ledger::read::ReadError;

#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error("it is broken ({0}); run verify for details")]
    Broken(String),
    #[error("{0}; give a later period")]
    Expired(String),
    #[error("it is not the log that its checkpoint was made of; run verify for details")]
    Diverged,
    #[error("a witness has seen a newer checkpoint, so it was rolled back; run verify --trust for details")]
    RolledBack,
    #[error("it has no row")]
    Empty,
    #[error("it is only a part of a log; give the ledger's own path")]
    NotALog,
    #[error("cannot use the checkpoint {}: {}", .0.display(), .1)]
    Checkpoint(PathBuf, CheckpointError),
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error("the pack cannot be written: {0}; check the folder and the disk")]
    Io(#[from] io::Error),
}

impl CommandError for PackError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Broken(_) | Self::Expired(_) | Self::Diverged | Self::RolledBack => ErrorKind::Finding,
            Self::Checkpoint(_, CheckpointError::Damaged(_)) => ErrorKind::Finding,
            _ => ErrorKind::CouldNotLook,
        }
    }
}
