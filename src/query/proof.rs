//! Checks a proof of one row, the payloads that it discloses, and whether a given payload belongs to that row.

use std::path::Path;

use super::source_row::{NamedPayload, Role, SourceRow};
use crate::evidence::{self, Policy, Postdated, Proof};
use crate::format::Key;
use crate::format::sealed::Record;
use crate::format::time::{self, UnixMs};
use crate::json::Digest;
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
    /// When the last witness cosigned.
    pub existed_by: Option<String>,
    pub payload: Option<PayloadRole>,
    #[serde(skip)]
    pub disclosed: Vec<Disclosed>,
}

/// A sealed payload that the proof carries, and that matches its row.
pub struct Disclosed {
    pub role: Role,
    pub digest: String,
    pub json: Vec<u8>,
    plain_digest: Digest,
}

struct Proven {
    message: String,
    cosigned_at: Option<UnixMs>,
    row: SourceRow,
    disclosed: Vec<Disclosed>,
}

pub fn check(path: &Path, policy: Option<&Policy>, payload: Option<Digest>) -> ProofReport {
    let file = path.display().to_string();
    let Proven { mut message, cosigned_at, row, disclosed } = match proven_row(path, policy) {
        Ok(proven) => proven,
        Err((ok, message)) => {
            return ProofReport {
                file,
                ok,
                message,
                row: None,
                existed_by: None,
                payload: None,
                disclosed: Vec::new(),
            };
        }
    };
    let existed_by = cosigned_at.map(time::utc);
    let ts = row.fields().time(Key::Ts);
    let postdated = ts.zip(cosigned_at).and_then(|(ts, cosigned_at)| Postdated::of(ts, cosigned_at));
    if let Some(postdated) = postdated {
        message += &format!("; it {postdated}");
    } else if let Some(time) = &existed_by {
        message += &format!("; it existed by {time}");
    }
    let role = payload.map(|payload| role_of(payload, &row, &disclosed));
    let ok = match role {
        Some(Some(PayloadRole::Neither)) => Judgement::Bad,
        Some(None) => {
            message +=
                ", but its payloads are sealed and not disclosed; ask for a proof made with --identity";
            Judgement::Unsure
        }
        _ if postdated.is_some() => Judgement::Unsure,
        _ => Judgement::Good,
    };
    ProofReport {
        file,
        ok,
        message,
        row: Some(row.text().into()),
        existed_by,
        payload: role.flatten(),
        disclosed,
    }
}

/// What the proof shows. Otherwise how it failed, and why.
fn proven_row(path: &Path, policy: Option<&Policy>) -> Result<Proven, (Judgement, String)> {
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
    let row =
        SourceRow::of_text(&row, path).ok_or((Judgement::Bad, "the line that it proves is no row".into()))?;
    let disclosed = disclosed_by(&proof.disclosed, &row)
        .ok_or((Judgement::Bad, "a payload that it discloses does not match its row".into()))?;
    let checkpoint = &proof.checkpoint;
    let cosigners = policy.cosigners(&proof.checkpoint).join(", ");
    let cosigned = if cosigners.is_empty() { cosigners } else { format!(" and cosigned by {cosigners}") };
    let message = format!(
        "this is row {} of {}, signed by {}{cosigned}",
        proof.index + 1,
        checkpoint.size,
        checkpoint.origin
    );
    Ok(Proven { message, cosigned_at: policy.cosigned_at(checkpoint), row, disclosed })
}

/// `None` unless each record opens one of the row's sealed digests.
fn disclosed_by(records: &[u8], row: &SourceRow) -> Option<Vec<Disclosed>> {
    let check = |record: Record| {
        let named = row.payloads().find(|named| named.sealed() == Some(record.digest))?;
        let plain_digest = record.opens()?;
        Some(Disclosed {
            role: named.role,
            digest: named.digest.into(),
            json: record.payload.into(),
            plain_digest,
        })
    };
    Record::parse_all(records)?.into_iter().map(check).collect()
}

/// `None` if it matches nothing, but may be a payload that stays sealed.
fn role_of(payload: Digest, row: &SourceRow, disclosed: &[Disclosed]) -> Option<PayloadRole> {
    let plain = |named: &NamedPayload| {
        let opened = disclosed.iter().find(|found| found.digest == named.digest);
        opened.map(|found| found.plain_digest).or(Digest::parse(named.digest.as_bytes()))
    };
    let is = |roles: &[Role]| {
        row.payloads().any(|named| roles.contains(&named.role) && plain(&named) == Some(payload))
    };
    let has_sealed = row.payloads().any(|named| named.is_sealed() && plain(&named).is_none());
    match (is(&[Role::Arguments, Role::RanArguments, Role::Params, Role::Prompt]), is(&[Role::Result])) {
        (true, true) => Some(PayloadRole::Both),
        (true, false) => Some(PayloadRole::Arguments),
        (false, true) => Some(PayloadRole::Result),
        (false, false) => (!has_sealed).then_some(PayloadRole::Neither),
    }
}
