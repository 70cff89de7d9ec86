//! How far a session has come in its ledger.

use std::fs::File;

use serde::{Deserialize, Serialize};

use crate::format::{ChainValue, Counts};
use crate::os::files;

/// How far a session has come in the ledger.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    #[serde(flatten)]
    pub counts: Counts,
    /// The rows written, apart from `torn_line` and `ledger_replaced` notices. Those never wait in the in-flight
    /// file, so this number says which of its waiting rows have landed.
    pub written: u64,
    /// `session_end` is written.
    pub ended: bool,
    pub anchor: Option<Anchor>,
}

/// A session's last row: the offset just after its closing brace, and its chain value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub offset: u64,
    pub chain: ChainValue,
}

impl Anchor {
    /// Whether the row still stands at its offset in `file`.
    pub fn holds_in(&self, file: &File) -> bool {
        let expected = [self.chain.as_bytes(), b"\"}"].concat();
        let mut found = vec![0; expected.len()];
        let from = self.offset.checked_sub(found.len() as u64);
        from.is_some_and(|from| files::read_at(file, from, &mut found).is_ok()) && found == expected
    }
}
