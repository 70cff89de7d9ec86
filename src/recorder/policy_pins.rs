//! `--policy`: which prompt or settings files were in force when a session began.

use std::io::{self};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::diagnostics::Diagnostics;
use crate::json::Digest;
use crate::ledger::location;
use crate::os::files;

/// The session's start waits while a file is hashed.
const LARGEST_MIB: u64 = 16;

/// The value of `policy_pins`. A file that cannot be read is listed with the reason, and stops no session.
pub fn of(paths: &[PathBuf], diagnostics: Diagnostics) -> Value {
    let pin = |path: &PathBuf| {
        let name = path.to_string_lossy();
        let expanded = location::expand(path).map_err(io::Error::other);
        match expanded.and_then(|path| files::read_regular(&path, LARGEST_MIB)) {
            Ok(bytes) => {
                let digest = Digest::of_bytes(&bytes);
                json!({"path": name, "bytes": bytes.len(), "sha256": hex::encode(digest.hash()), "digest": digest.to_string()})
            }
            Err(error) => {
                diagnostics.emit(format_args!("--policy: cannot read {name}: {error}; check the path"));
                let word = if error.kind() == io::ErrorKind::NotFound { "missing" } else { "unreadable" };
                json!({"path": name, "error": error.to_string(), "reason_word": word})
            }
        }
    };
    paths.iter().map(pin).collect()
}
