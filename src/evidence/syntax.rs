//! What the C2SP text formats share: base64, decimal numbers, and the error for text that breaks their rules.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::format::merkle::Hash;

/// Text that is not in the format expected, and what is wrong with it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

pub fn malformed(what: impl Into<String>) -> Malformed {
    Malformed(what.into())
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// Refuses base64 that is not canonical.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).ok()
}

pub fn decode_hash(text: &str) -> Option<Hash> {
    decode(text)?.try_into().ok()
}

/// A number with no sign and no leading zero.
pub fn decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text && *number <= i64::MAX as u64)
}
