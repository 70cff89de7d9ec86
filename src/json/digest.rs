//! A SHA-256 value together with the recipe that made it.

use std::fmt;

use sha2::{Digest as _, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Digest {
    /// The hash of a value's canonical text.
    Json([u8; 32]),
    /// The hash of bytes as they are.
    Bytes([u8; 32]),
}

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::Bytes(Sha256::digest(bytes).into())
    }

    /// Reads the text that `Display` gives.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (recipe, digits) = std::str::from_utf8(text).ok()?.rsplit_once(':')?;
        let hash = hex::decode(digits).ok()?.try_into().ok()?;
        [Self::Json(hash), Self::Bytes(hash)].into_iter().find(|digest| digest.recipe() == recipe)
    }

    pub fn recipe(&self) -> &'static str {
        match self {
            Self::Json(_) => "sha256:json-c14n:v1",
            Self::Bytes(_) => "sha256:raw-bytes:v1",
        }
    }

    pub fn hash(&self) -> &[u8; 32] {
        let (Self::Json(hash) | Self::Bytes(hash)) = self;
        hash
    }

    /// The start of the hash of `bytes`, as this many hex digits. It names a file, or stands in a chain.
    pub fn short_hex(bytes: &[u8], digits: usize) -> String {
        hex::encode(&Sha256::digest(bytes)[..digits / 2])
    }

    /// Appends the same text that `Display` gives.
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut digits = [0; 64];
        write_hex(self.hash(), &mut digits);
        out.extend_from_slice(self.recipe().as_bytes());
        out.push(b':');
        out.extend_from_slice(&digits);
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.recipe(), hex::encode(self.hash()))
    }
}

/// Lower-case hex, by arithmetic that the compiler turns into vector code: a row has two digests and a chain value.
#[inline(always)]
pub fn write_hex(bytes: &[u8], digits: &mut [u8]) {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    for (pair, byte) in digits.chunks_exact_mut(2).zip(bytes) {
        pair[0] = digit(byte >> 4);
        pair[1] = digit(byte & 15);
    }
}
