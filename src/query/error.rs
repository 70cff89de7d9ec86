//! Why the rows of some ledgers cannot be joined, or cannot be read again.

use std::io;
use std::path::PathBuf;

use crate::diagnostics::CommandError;
use crate::ledger::read::ReadError;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("there are too many rows to join in memory, after {0}")]
    TooManyRows(usize),
    #[error("cannot keep the rows of a pipe or a gzipped file in a temporary file: {0}")]
    TemporaryFile(#[source] io::Error),
    #[error("{} was changed or removed while it was being read", .0.display())]
    Changed(PathBuf),
    #[error("cannot follow {}: {}", .0.display(), .1)]
    Following(PathBuf, #[source] ReadError),
}

impl CommandError for RecordError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::TooManyRows(_) => "give fewer ledgers, or a shorter period with --since and --until",
            Self::TemporaryFile(_) => "make room there, or set TMPDIR to another folder",
            Self::Changed(_) => "run this again",
            Self::Following(..) => return None,
        };
        Some(hint.into())
    }
}
