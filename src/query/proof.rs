//! Checks a proof of one row, and whether a given payload belongs to that row.

use std::path::Path;

use crate::evidence::{self, Policy, Proof};
use crate::format::Key;
use crate::json::{Digest, Scanner};
use crate::ledger::read::Judgement;

/// What a payload was to the proven call.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PayloadRole {
    Arguments,
    Result,
    Both,
    Neither,
}

#[derive(serde::Serialize)]
pub struct ProofReport {
    pub file: String,
    pub ok: Judgement,
    pub message: String,
    /// The line's text, once it is proven.
    pub row: Option<String>,
    pub payload: Option<PayloadRole>,
}

pub fn check(path: &Path, policy: Option<&Policy>, payload: Option<Digest>) -> ProofReport {
    let (ok, message, row) = match proven_row(path, policy) {
        Ok((message, row)) => (Judgement::Good, message, Some(row)),
        Err((ok, message)) => (ok, message, None),
    };
    let payload = payload.zip(row.as_ref()).map(|(payload, row)| role_of(payload, row));
    let ok = if payload == Some(PayloadRole::Neither) { Judgement::Bad } else { ok };
    ProofReport {
        file: path.display().to_string(),
        ok,
        message,
        row: row.map(|row| String::from_utf8_lossy(&row).into()),
        payload,
    }
}

/// What the proof shows in words, and its row. Otherwise how it failed, and why.
fn proven_row(path: &Path, policy: Option<&Policy>) -> Result<(String, Vec<u8>), (Judgement, String)> {
    let policy = policy.ok_or((
        Judgement::Unsure,
        "it is a proof, and needs a key that you trust; give --vkey or --trust".into(),
    ))?;
    let text = evidence::read_text(path)
        .map_err(|error| (Judgement::Unsure, format!("it cannot be read: {error}")))?;
    let proof: Proof = text.parse().map_err(|error| (Judgement::Bad, format!("it is damaged: {error}")))?;
    let row = proof
        .row
        .clone()
        .ok_or((Judgement::Unsure, "it carries no row as its extra data; make it with prove".into()))?;
    proof.check(&row, policy).map_err(|why| (Judgement::Bad, why.to_string()))?;
    let checkpoint = &proof.checkpoint;
    let cosigners = policy.cosigners(&proof.checkpoint).join(", ");
    let cosigned = if cosigners.is_empty() { cosigners } else { format!(" and cosigned by {cosigners}") };
    Ok((
        format!(
            "this is row {} of {}, signed by {}{cosigned}",
            proof.index + 1,
            checkpoint.size,
            checkpoint.origin
        ),
        row,
    ))
}

fn role_of(payload: Digest, row: &[u8]) -> PayloadRole {
    let mut scanner = Scanner::default();
    let row = scanner.scan(row).ok();
    let has = |key: Key| {
        row.and_then(|row| row.get(key.name())).is_some_and(|digest| digest.is(&payload.to_string()))
    };
    let is_arguments =
        [Key::ArgsDigest, Key::RanArgsDigest, Key::ParamsDigest, Key::PromptDigest].into_iter().any(has);
    match (is_arguments, has(Key::ResultDigest)) {
        (true, true) => PayloadRole::Both,
        (true, false) => PayloadRole::Arguments,
        (false, true) => PayloadRole::Result,
        (false, false) => PayloadRole::Neither,
    }
}
