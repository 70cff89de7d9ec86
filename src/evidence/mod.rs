//! Evidence that a ledger was neither cut nor rewritten: pins, signed checkpoints, witnesses and proofs.
//!
//! The formats are those of transparency logs (RFC 6962 and C2SP), so other people's tools can check them.
//! A leaf is a ledger line that is not blank, without its line ending. Trusted keys come only from the person
//! who verifies, never from the evidence. `docs/evidence.md` gives the threat model.

mod cosign;
mod keys;
mod merkle;
mod note;
mod pin;
mod pinfile;
mod policy;
mod proof;
mod state;
mod tracker;
mod vouch;
mod witness;

pub use keys::{Signer, Verifier};
pub use pin::{Depth, PinError, Pinning, SignedHead};
pub use policy::Policy;
pub use proof::{Proof, ProveError};
pub use vouch::{Evidence, EvidenceReport};

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::ledger::Location;
use crate::os::{files, text};

/// Text that is not in the format expected, and what is wrong with it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

fn malformed(what: impl Into<String>) -> Malformed {
    Malformed(what.into())
}

/// Where a ledger's checkpoint is kept.
pub fn checkpoint_path(ledger: &Path) -> PathBuf {
    files::sidecar(&Location::new(ledger).path, ".checkpoint")
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// Refuses base64 that is not canonical.
fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).ok()
}

fn decode_hash(text: &str) -> Option<merkle::Hash> {
    decode(text)?.try_into().ok()
}

/// A number with no sign and no leading zero.
fn decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text && *number <= i64::MAX as u64)
}

/// A small text file, in whatever encoding and line endings it was saved with. What is signed is its text
/// with LF, so a copy that went through Windows or an e-mail still verifies.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    let file = text::decode(&std::fs::read(path)?).map_err(std::io::Error::other)?;
    Ok(file.text.replace("\r\n", "\n"))
}

#[cfg(test)]
mod tests;
