//! How far a session has come in its ledger.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use crate::format::{ChainValue, Counts, is_zero};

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
    /// How many segments were closed before the one that holds the anchor. Release 1.0.0 drops this, so it may be too low.
    #[serde(skip_serializing_if = "is_zero")]
    pub closed_segments: u64,
}

/// A session's last row: the offset just after its closing brace, and its chain value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub offset: u64,
    pub chain: ChainValue,
}

impl Anchor {
    /// Whether the row still stands at its offset in `file`.
    pub fn holds_in(&self, mut file: &File) -> bool {
        self.holds_in_text(|offset| file.seek(SeekFrom::Start(offset)).map(|_| file))
    }

    /// Whether the row stands at its offset in the text that `from` gives from an offset on.
    pub fn holds_in_text<R: Read>(&self, from: impl FnOnce(u64) -> io::Result<R>) -> bool {
        let expected = [self.chain.as_bytes(), b"\"}"].concat();
        let mut found = vec![0; expected.len()];
        let Some(start) = self.offset.checked_sub(found.len() as u64) else { return false };
        from(start).and_then(|mut text| text.read_exact(&mut found)).is_ok() && found == expected
    }
}
