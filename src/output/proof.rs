//! What `verify` says of a proof.

use serde::Serialize;

use super::detail::role_name;
use super::payload::{Secrets, Shown};
use super::terminal::{Paint, safe};
use super::verdict;
use crate::ledger::read::Judgement;
use crate::query::proof::{PayloadRole, ProofReport};
use crate::query::source_row::Role;

pub fn text(proof: &ProofReport, secrets: Secrets) -> String {
    let word = match (proof.ok, &proof.row) {
        (Judgement::Good, _) => "OK",
        (Judgement::Bad, Some(_)) => "NO MATCH",
        (Judgement::Bad, None) => "BROKEN",
        (Judgement::Unsure, _) => "COULD NOT VOUCH",
    };
    let word = Paint(verdict::style(proof.ok.into()), word);
    let mut out = format!("{word} {}: {}\n", safe(&proof.file), safe(&proof.message));
    if let Some(row) = &proof.row {
        out += &format!("  {}\n", safe(row));
    }
    if let Some(role) = proof.payload {
        let was = match role {
            PayloadRole::Arguments => "its arguments",
            PayloadRole::Result => "its result",
            PayloadRole::Both => "both its arguments and its result",
            PayloadRole::Neither => "neither its arguments nor its result",
        };
        out += &format!("  the payload was {was}\n");
    }
    for disclosed in &proof.disclosed {
        out += &format!("  {}, disclosed and matching the row:\n", role_name(disclosed.role));
        out.extend(
            Shown::whole(disclosed.role, &disclosed.json, secrets)
                .outline()
                .iter()
                .map(|line| format!("    {line}\n")),
        );
    }
    out
}

#[derive(Serialize)]
struct ProofJson<'a> {
    #[serde(flatten)]
    report: &'a ProofReport,
    disclosed: Vec<DisclosedJson<'a>>,
}

#[derive(Serialize)]
struct DisclosedJson<'a> {
    role: Role,
    digest: &'a str,
    value: Shown,
}

pub fn json(report: &ProofReport, secrets: Secrets) -> String {
    let disclosed = report.disclosed.iter().map(|found| DisclosedJson {
        role: found.role,
        digest: &found.digest,
        value: Shown::whole(found.role, &found.json, secrets),
    });
    let text = serde_json::to_string(&ProofJson { report, disclosed: disclosed.collect() });
    format!("{}\n", safe(&text.expect("its keys are strings")))
}
