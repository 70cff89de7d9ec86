//! How far a recorder has read its client's stream.

use serde::{Deserialize, Serialize};

/// A place between two of the client's messages, with all that is needed to number the rows of those after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadPosition {
    /// The number of the client's bytes before this place.
    pub offset: u64,
    /// The highest `call` and `request` numbers so far.
    pub calls: u64,
    pub requests: u64,
    /// The place is within a line that was counted as oversize, and whose rest is skipped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skips_line: bool,
}
