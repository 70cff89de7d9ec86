//! A server's command line, as `session_begin` records it.

use std::ffi::OsString;

use crate::command::{label, redact};
use crate::fault::Fault;
use crate::format::{Fields, Key, Seam};
use crate::json::{Canon, Scanner, string};
use crate::recorder::NewSession;

/// The session of a server with this command, and the command's words without their secrets.
pub fn describe(command: &[OsString], fault: Option<Fault>) -> (NewSession, Vec<String>) {
    let words: Vec<_> = command.iter().map(|word| string::visible(word.as_encoded_bytes())).collect();
    let mut redacted = redact::command(&words);
    if fault == Some(Fault::NoRedaction) {
        redacted.words = words.iter().map(|word| word.to_string()).collect();
    }
    let is_repaired = command.iter().any(|word| word.to_str().is_none());
    let recorded = serde_json::json!(redacted.words);
    let mut subject = Fields::default();
    subject.json(Key::Command, &recorded, is_repaired);
    if let Ok(value) = Scanner::default().scan(recorded.to_string().as_bytes()) {
        subject.digest(Key::CommandDigest, &Canon::default().digest(value));
    }
    subject.number(Key::CommandRedactions, redacted.count);
    (NewSession { seam: Seam::Stdio, label: label::for_command(&redacted.words), subject }, redacted.words)
}
