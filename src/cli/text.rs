//! Reads a payload that the user gives as a file or on standard input.

use std::io::Read;
use std::path::Path;

use super::Failure;
use crate::json::{Canon, Digest, ScanError, Scanner, strip_bom};
use crate::os::text;

/// A file's bytes, or standard input's for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        std::fs::read(path)
    };
    read.map_err(|error| Failure::of_file("read", path, &error))
}

/// The digest of the one JSON value in a file.
pub fn digest_of(path: &Path) -> Result<Digest, Failure> {
    let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
    let refuse = |cause: String| Failure::could_not_look(format_args!("{name} {cause}"));
    let bytes = read(path)?;
    let file = text::decode(&bytes).map_err(|error| refuse(error.to_string()))?;
    // A recorder digests a payload with invalid UTF-8 by its exact bytes, so the same must happen here.
    let text = if file.invalid_utf8_at.is_some() { strip_bom(&bytes) } else { file.text.as_bytes() };
    match Scanner::default().scan(text) {
        Ok(value) => Ok(Canon::default().digest(value)),
        Err(ScanError::Syntax(_)) if text.trim_ascii().is_empty() => {
            Err(refuse("is empty; give one JSON value".into()))
        }
        Err(ScanError::Syntax(at)) => {
            let line = text::line_of(text, at);
            let column = at - memchr::memrchr(b'\n', &text[..at]).map_or(0, |start| start + 1) + 1;
            Err(refuse(format!(
                "is not valid JSON at line {line}, column {column}; give exactly one JSON value"
            )))
        }
        Err(ScanError::TooLarge) => Err(refuse("is over 4 GiB, which no frame can be".into())),
    }
}
