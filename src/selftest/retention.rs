//! The cases for a log of many files, and for its packs.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::case::{Mutation, Seen};
use super::lab::{self, Lab, Run, call, converse};
use crate::audit::Audited;
use crate::evidence::Evidence;
use crate::format::time::Period;
use crate::ledger::read::{Judgement, Opener};
use crate::ledger::write::rotate::Rotation;
use crate::ledger::{Location, names, pack};
use crate::output::wording;
use crate::retention::pack::{Request, write};

const DAY: i64 = 86_400_000;

pub fn segments(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger = lab.fresh();
    for _ in 0..3 {
        converse(lab.recorder(&ledger, &Run::default()).spawn()?, call(1, "echo", json!({})).as_bytes())?;
        let rotation = Rotation::begin(&Location::new(&ledger), Duration::ZERO);
        rotation.and_then(|rotation| rotation.finish(Duration::ZERO)).map_err(io::Error::other)?;
    }
    if mutation.is_some() {
        std::fs::remove_file(names::segment(&ledger, 2))?;
    }
    judge(&lab::examine(&ledger, None), "three closed segments and the active file verify as one log".into())
}

/// The forger packs a shorter period, so that every hash is right, and then claims the longer one.
pub fn pack(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let (ledger, evidence) = signed_week(lab)?;
    let days = |first: i64, last: i64| Period { first: first * DAY, last: (last + 1) * DAY - 1 };
    let claimed = days(2, 4);
    let period = match mutation {
        None => claimed,
        Some(Mutation::TrimStart) => days(3, 4),
        Some(_) => days(2, 3),
    };
    let out = lab.fresh();
    std::fs::create_dir(&out)?;
    let request = Request {
        ledger: &ledger,
        period,
        out: &out,
        checkpoint: None,
        with_payloads: false,
        omissions: &[],
    };
    write(&request, &Opener::default()).map_err(io::Error::other)?;
    let rows = out.join(pack::ROWS);
    let mut manifest = pack::read_manifest(&rows).map_err(io::Error::other)?;
    manifest.period = claimed;
    std::fs::write(out.join(pack::MANIFEST), manifest.to_json())?;
    pack::write_sums(&out)?;
    let found = lab::examine(&rows, Some(&evidence));
    judge(&found, found.ledgers[0].pack.as_ref().map(wording::pack).unwrap_or_default())
}

/// A ledger with one row on each of the first seven days of 1970, and the evidence for it.
fn signed_week(lab: &mut Lab) -> io::Result<(PathBuf, Evidence)> {
    let row = |day| format!("{{\"evt\": \"note\", \"ts\": \"1970-01-0{day}T12:00:00Z\", \"chain\": \"\"}}\n");
    let ledger = lab.fresh();
    std::fs::write(&ledger, lab::rechain(&(1..=7).map(row).collect::<String>())?)?;
    lab.sign(&ledger, None).map(|evidence| (ledger, evidence))
}

/// Only a fault in how the files fit together counts as catching the defect.
fn judge(found: &Audited, holds: String) -> io::Result<Seen> {
    let verdict = found.verdict();
    let judgement = match (verdict.judgement(true), found.ledgers[0].log.faults.first()) {
        (Judgement::Good, _) => Ok(holds),
        (Judgement::Bad, Some(fault)) => Err(fault.to_string()),
        _ => return Err(io::Error::other(format!("unexpected verdict: {}", verdict.headline))),
    };
    Ok(Seen { evidence: verdict.rows.to_string().into(), judgement })
}
