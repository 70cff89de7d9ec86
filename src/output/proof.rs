//! What `verify` says of a proof.

use super::terminal::{Paint, safe};
use super::verdict;
use crate::ledger::read::Judgement;
use crate::query::proof::{PayloadRole, ProofReport};

pub fn text(proof: &ProofReport) -> String {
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
    out
}
