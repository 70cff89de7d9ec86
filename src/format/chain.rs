//! The chain recipe, and how lines that a write left half finished are accounted for.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::Key;
use crate::json::{Digest, string, write_hex};

/// The value that ties a row to all the rows before it.
///
/// Ours are 32 hex digits. But a reader goes on from whatever string a row claims, so it may hold any bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct ChainValue(Vec<u8>);

impl ChainValue {
    /// The number of digits in a value that the recipe gives.
    pub const LEN: usize = 32;

    /// What stands before a ledger's first row.
    pub fn genesis() -> Self {
        Self::new(b"genesis")
    }

    pub fn new(text: &[u8]) -> Self {
        Self(text.into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Becomes another value, in the same memory.
    pub fn set(&mut self, text: &[u8]) {
        text.clone_into(&mut self.0);
    }
}

impl fmt::Display for ChainValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&string::visible(&self.0))
    }
}

impl From<String> for ChainValue {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<ChainValue> for String {
    fn from(value: ChainValue) -> Self {
        value.to_string()
    }
}

/// The chain recipe. `text` is the previous row's chain value followed by this row's canonical text.
pub fn chain_digits(text: &[u8]) -> [u8; ChainValue::LEN] {
    let mut digits = [0; ChainValue::LEN];
    write_hex(&Sha256::digest(text)[..16], &mut digits);
    digits
}

/// The number of 64-bit words that give each key a bit.
const WORDS: usize = Key::COUNT.div_ceil(64);

/// Puts a line's `"key": value` members, each of them canonical already, into key order without comparing keys.
pub struct Members {
    /// By a key's rank: a bit that says whether the line has it, and where in the line it stands.
    present: [u64; WORDS],
    spans: [(usize, usize); Key::COUNT],
}

impl Default for Members {
    fn default() -> Self {
        Self { present: [0; WORDS], spans: [(0, 0); Key::COUNT] }
    }
}

impl Members {
    pub fn clear(&mut self) {
        self.present = [0; WORDS];
    }

    /// Notes where a member stands. Returns false, and notes nothing, if the line has its key already.
    #[inline(always)]
    pub fn insert(&mut self, key: Key, span: Range<usize>) -> bool {
        let rank = key.rank();
        let word = &mut self.present[rank / 64];
        let bit = 1 << (rank % 64);
        let is_new = *word & bit == 0;
        if is_new {
            *word |= bit;
            self.spans[rank] = (span.start, span.end);
        }
        is_new
    }

    /// Appends the canonical text of the object that holds the members.
    pub fn write(&self, line: &[u8], out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, mut word) in self.present.into_iter().enumerate() {
            while word != 0 {
                let (start, end) = self.spans[index * 64 + word.trailing_zeros() as usize];
                out.extend_from_slice(&line[start..end]);
                out.extend_from_slice(b", ");
                // Clears the lowest bit that is set.
                word &= word - 1;
            }
        }
        if self.present != [0; WORDS] {
            out.truncate(out.len() - ", ".len());
        }
        out.push(b'}');
    }
}

/// Lines that are not rows, as a `torn_line` notice names them: by the length and digest of the lines joined by LF.
#[derive(Clone, Default)]
pub struct TornRun {
    hash: Sha256,
    pub length: u64,
    pub lines: u64,
}

impl TornRun {
    /// Adds a line that is not blank, given without its line ending.
    pub fn push(&mut self, line: &[u8]) {
        if self.lines > 0 {
            self.hash.update(b"\n");
            self.length += 1;
        }
        self.hash.update(line);
        self.length += line.len() as u64;
        self.lines += 1;
    }

    pub fn digest(&self) -> Digest {
        Digest::Bytes(self.hash.clone().finalize().into())
    }
}

/// A line without its CR, or `None` if it is blank. The LF is gone already.
pub fn content(line: &[u8]) -> Option<&[u8]> {
    (!line.iter().all(u8::is_ascii_whitespace)).then(|| line.strip_suffix(b"\r").unwrap_or(line))
}
