//! A call as `export` writes it.

use super::payload::{self, Secrets, Shown};
use crate::query::Entry;
use crate::query::payloads::{Payload, PayloadReader};

pub struct Exported {
    pub entry: Entry,
    /// Only with `--payloads`.
    pub payloads: Option<ExportedPayloads>,
}

pub struct ExportedPayloads {
    /// JSON texts, if they can be read.
    pub arguments: Option<String>,
    pub result: Option<String>,
    /// Why one of them cannot be read, or else how they were kept.
    pub state: &'static str,
}

impl ExportedPayloads {
    pub fn of(entry: &Entry, reader: &mut PayloadReader, secrets: Secrets) -> Self {
        let both = [reader.input(entry), reader.result(entry)];
        let worst = both.iter().flatten().min_by_key(|payload| payload.content.json().is_some());
        let state = worst.map_or("digest_only", |payload| payload::state(&payload.content));
        let text = |payload: Option<Payload>| Some(Shown::of(&payload?, secrets)?.to_string());
        let [arguments, result] = both.map(text);
        Self { arguments, result, state }
    }
}
