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

/// Puts a line's `"key": value` members, each of them canonical, into key order without comparing keys.
pub struct Members {
    /// A bit for each key's rank.
    ranks: [u64; 2],
    spans: [(usize, usize); 128],
}

impl Default for Members {
    fn default() -> Self {
        Self { ranks: [0; 2], spans: [(0, 0); 128] }
    }
}

impl Members {
    pub fn clear(&mut self) {
        self.ranks = [0; 2];
    }

    /// Notes where a member stands, unless its key is there already.
    #[inline(always)]
    pub fn insert(&mut self, key: Key, span: Range<usize>) -> bool {
        let rank = key.rank() % 128;
        let (half, bit) = (&mut self.ranks[rank / 64], 1 << (rank % 64));
        let new = *half & bit == 0;
        if new {
            *half |= bit;
            self.spans[rank] = (span.start, span.end);
        }
        new
    }

    /// Appends the canonical text of the object that holds the members.
    #[inline]
    pub fn write(&self, line: &[u8], out: &mut Vec<u8>) {
        out.push(b'{');
        for (half, mut ranks) in self.ranks.into_iter().enumerate() {
            while ranks != 0 {
                let (start, end) = self.spans[half * 64 + ranks.trailing_zeros() as usize];
                out.extend_from_slice(&line[start..end]);
                out.extend_from_slice(b", ");
                ranks &= ranks - 1;
            }
        }
        if self.ranks != [0; 2] {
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
