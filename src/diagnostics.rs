//! How code that runs for a whole session reports trouble without printing it.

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
