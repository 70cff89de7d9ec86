//! The chain recipe, and the name that a notice gives to a run of torn lines.

use std::ops::Range;

use sha2::{Digest as _, Sha256};

use super::Key;
use crate::json::{Digest, write_hex};

/// The previous value of a ledger's first row.
pub const GENESIS: &[u8] = b"genesis";

/// The 32 hex digits that tie a row to all the rows before it.
pub type ChainValue = [u8; 32];

/// The chain value of `text`: a previous value followed by a row's canonical text.
#[inline]
pub fn chain_value(text: &[u8]) -> ChainValue {
    let mut value = [0; 32];
    write_hex(&Sha256::digest(text)[..16], &mut value);
    value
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
    #[inline]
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

/// A run of lines that are no rows, measured as its lines joined by LF.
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
#[inline]
pub fn content(line: &[u8]) -> Option<&[u8]> {
    (!line.iter().all(u8::is_ascii_whitespace)).then(|| line.strip_suffix(b"\r").unwrap_or(line))
}
