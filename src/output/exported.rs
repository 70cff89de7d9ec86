//! An action as `export` writes it.

use super::changes;
use super::payload::{self, Secrets, Shown};
use crate::format::Compared;
use crate::format::changes::ChangeCounts;
use crate::query::changes::Changes;
use crate::query::payloads::{Payload, PayloadReader};
use crate::query::source_row::Role;
use crate::query::{Action, Record, RowTrust};

pub struct Exported<'a> {
    pub action: &'a Action,
    /// Only with `--payloads`.
    pub payloads: Option<ExportedPayloads>,
    /// The name of the trusted key that signed its log.
    pub signer: Option<&'a str>,
    /// Its rows' chain values hold, and no evidence that was given contradicts their ledgers.
    pub is_verified: bool,
    /// Whether evidence covers all its rows. `None` if none was given, or it could not be checked.
    pub is_vouched_for: Option<bool>,
}

impl<'a> Exported<'a> {
    /// `record` is `None` for a follower, which checks no evidence.
    pub fn new(action: &'a Action, record: Option<&'a Record>, payloads: Option<ExportedPayloads>) -> Self {
        let record = record.filter(|record| record.audited.has_evidence);
        let is_refuted = |record: &Record| {
            action.rows.iter().any(|row| record.ledger_of(row).evidence_failure().is_some())
        };
        let vouched = |record: &Record| {
            action.rows.iter().map(|row| record.coverage(row).is_vouched_for()).min().flatten()
        };
        Self {
            action,
            payloads,
            signer: record.and_then(|record| record.ledger_of(action.lead()).signer()),
            is_verified: action.trust() == RowTrust::Sound && !record.is_some_and(is_refuted),
            is_vouched_for: record.and_then(vouched),
        }
    }

    /// What `--changes` compared, and how many files changed and commits were made. A gap with nothing found gives no counts.
    pub fn changes(&self) -> (Option<Compared>, Option<u64>, Option<u64>) {
        let found = Changes::counts_of(self.action);
        let counts = found.filter(|&(compared, counts)| counts.are_known(compared)).map(|(_, counts)| counts);
        (
            found.map(|(compared, _)| compared),
            counts.map(ChangeCounts::files),
            counts.map(|counts| counts.commits),
        )
    }

    /// The action's directory, repository and branch.
    pub fn place(&self) -> [Option<&'a str>; 3] {
        let Some(place) = &self.action.place else { return [None; 3] };
        [Some(&place.directory), place.repository.as_deref(), place.branch.as_deref()]
    }
}

pub struct ExportedPayloads {
    /// JSON texts, if they can be read.
    pub arguments: Option<String>,
    pub result: Option<String>,
    pub changes: Option<String>,
    /// Why one of them cannot be read, or else how they were kept.
    pub state: &'static str,
}

impl ExportedPayloads {
    pub fn of(action: &Action, reader: &mut PayloadReader, secrets: Secrets) -> Self {
        let both = [reader.input(action), reader.result(action)];
        let list = action
            .payloads()
            .find(|(_, named)| named.role == Role::Changes)
            .map(|(row, named)| reader.read(row, named));
        let worst = both.iter().flatten().chain(&list).min_by_key(|payload| payload.content.json().is_some());
        let state = worst.map_or("digest_only", |payload| payload::state(&payload.content));
        let text = |payload: Option<Payload>| Some(Shown::of(&payload?, secrets)?.to_string());
        let [arguments, result] = both.map(text);
        let list = list.and_then(|payload| serde_json::from_slice(payload.content.json()?).ok());
        let changes = list.and_then(|list| serde_json::to_string(&changes::with_secrets(list, secrets)).ok());
        Self { arguments, result, changes, state }
    }
}
