//! A server's command line, as `session_begin` records it.

use std::ffi::OsString;

use crate::command::{label, redact};
use crate::fault::Fault;
use crate::format::{Key, RowBuilder, Seam};
use crate::json::{Scanner, string};
use crate::protocol::{Output, Payload};
use crate::recorder::{NewSession, Settings};

/// The session of a server with this command, and the command's words without their secrets.
///
/// The row of a sealed session names only the program, and the whole command is a payload.
pub fn describe(command: &[OsString], settings: &Settings) -> (NewSession, Vec<String>) {
    let words: Vec<_> = command.iter().map(|word| string::visible(word.as_encoded_bytes())).collect();
    let mut redacted = redact::command(&words);
    if settings.fault == Some(Fault::NoRedaction) {
        redacted.words = words.iter().map(|word| word.to_string()).collect();
    }
    let mut out = Output::new(settings.payloads);
    let (in_row, digested) = if out.is_sealing() {
        (serde_json::json!(redacted.words.get(..1)), serde_json::json!(words))
    } else {
        (serde_json::json!(redacted.words), serde_json::json!(redacted.words))
    };
    let mut row = RowBuilder::default();
    row.summary.json(Key::Command, &in_row, command.iter().any(|word| word.to_str().is_none()));
    if let Ok(value) = Scanner::default().scan(digested.to_string().as_bytes()) {
        out.payload(Payload::Command, value, &mut row);
    }
    if !out.is_sealing() {
        row.summary.number(Key::CommandRedactions, redacted.count);
    }
    let label = label::for_command(&redacted.words);
    (NewSession { seam: Seam::Stdio, label, subject: row.summary, sealed: out.sealed }, redacted.words)
}
