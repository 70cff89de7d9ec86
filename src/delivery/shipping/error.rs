//! Why rows did not reach the collector.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::diagnostics::CommandError;
use crate::ledger::location::PathError;
use crate::ledger::shipped::ShipFailure;

#[derive(Debug, thiserror::Error)]
pub enum ShipError {
    /// The cause, and how long the collector has asked to be left alone.
    #[error("the collector did not take them ({0}); they stay here, and go with the next attempt")]
    Unavailable(String, Duration),
    /// Trying again will not help. The text says what will.
    #[error("{0}")]
    Refused(String),
    #[error("cannot use {}: {}; check that file", .0.display(), .1)]
    File(PathBuf, #[source] io::Error),
    #[error(transparent)]
    NoHome(#[from] PathError),
}

impl ShipError {
    /// For `map_err`.
    pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::File(path.into(), error)
    }

    pub(super) fn failure(&self) -> ShipFailure {
        ShipFailure { message: self.to_string(), is_lasting: !matches!(self, Self::Unavailable(..)) }
    }
}

impl CommandError for ShipError {}
