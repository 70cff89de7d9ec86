//! How code below `cli/` reports trouble without printing it.

use std::fmt::Display;

/// Receives one-line messages for the user, from any thread. `cli/` makes one that prints them on stderr.
#[derive(Clone, Copy, Debug)]
pub struct Diagnostics(pub fn(&dyn Display));

impl Diagnostics {
    pub fn emit(self, message: impl Display) {
        (self.0)(&message);
    }
}

impl Default for Diagnostics {
    /// Discards every message.
    fn default() -> Self {
        Self(|_| {})
    }
}

/// What an error means for the exit code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Usage,
    CouldNotLook,
    /// Something is known to be wrong with the record, or with whoever was to take it.
    Finding,
    /// A recorder has failed by itself, and not because its server has.
    RecorderFailed,
}

/// An error that can end a command. Its own text names the cause.
pub trait CommandError: std::error::Error + Send + Sync + 'static {
    fn kind(&self) -> ErrorKind {
        ErrorKind::CouldNotLook
    }

    /// What the user can do about it.
    fn hint(&self) -> Option<String> {
        None
    }

    fn with_hint(&self) -> String {
        self.hint().map_or_else(|| self.to_string(), |hint| format!("{self}; {hint}"))
    }
}
