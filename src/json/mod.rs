//! JSON as peers really send it: a scanner, Python's canonical text, and digests.
//!
//! The scanner accepts what Python's `json.loads` accepts, plus invalid UTF-8 inside strings, and builds a
//! flat index of spans. Nothing here recurses, builds a tree, does I/O or reads a clock, and the time taken
//! is linear in the input at any depth, apart from sorting each object's keys.

mod canon;
mod digest;
mod nesting;
mod number;
mod outline;
mod scan;
mod search;
pub mod string;
mod value;

pub use canon::{Canon, Style};
pub use digest::{Digest, write_hex};
pub use nesting::Nesting;
pub use outline::Outline;
pub use scan::{ScanError, Scanner, is_space};
pub use value::{Kind, Value};

/// The UTF-8 byte order mark.
pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// `bytes` without a leading byte order mark.
pub fn strip_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

#[cfg(test)]
mod tests;
