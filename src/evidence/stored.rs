//! Finds and reads the small files that hold evidence.

use std::path::{Path, PathBuf};

use crate::ledger::{Location, names};
use crate::os::text;

/// Where a ledger's checkpoint is kept.
pub fn checkpoint_path(ledger: &Path) -> PathBuf {
    names::checkpoint(&Location::new(ledger).path)
}

/// A small text file, in whatever encoding and line endings it was saved with. What is signed is its text
/// with LF, so a copy that went through Windows or an e-mail still verifies.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    let file = text::decode(&std::fs::read(path)?).map_err(std::io::Error::other)?;
    Ok(file.text.replace("\r\n", "\n"))
}
