//! `verify`: ledgers' chains, sessions and evidence, and proofs of single rows.

use std::io::Write;
use std::path::PathBuf;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::progress::ReadProgress;
use super::query::{Paths, PeriodFlags};
use super::text;
use super::trust::Trust;
use crate::audit::Audit;
use crate::evidence::Proof;
use crate::output;
use crate::output::payload::Secrets;
use crate::output::terminal::safe;
use crate::query::{Record, proof};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter verify
  arcaeon-adapter verify --complete --since 2026-03-01 --until 2026-03-31
  arcaeon-adapter verify seam.log.jsonl --witness /mnt/audit/pins.jsonl
  arcaeon-adapter verify seam.log.jsonl --trust policy.txt
  arcaeon-adapter verify call.tlog-proof --vkey \"$(cat agent.vkey)\" --payload arguments.json")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    period: PeriodFlags,
    /// Count rows from before the chain began as breaks
    #[arg(long)]
    strict: bool,
    /// Also fail if a session has no end or declares something unlogged, or if reconcile has a finding
    #[arg(long)]
    complete: bool,
    /// For a proof: check that the JSON in this file was the call's arguments or result
    #[arg(long, value_name = "FILE")]
    payload: Option<PathBuf>,
    /// For a proof: do not mask what looks like a secret in the payloads that it discloses
    #[arg(long)]
    reveal: bool,
    /// Print one JSON object a line, for each file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    trust: Trust,
}

pub fn run(args: Args) -> CommandResult {
    let period = args.period.nonempty()?;
    let mut inputs = args.paths.inputs()?;
    let proofs: Vec<_> = inputs.ledgers.extract_if(.., |path| Proof::is_one(path)).collect();
    // A key may have been given for a proof.
    inputs.is_set &= proofs.is_empty();
    if args.payload.is_some() && !inputs.ledgers.is_empty() {
        return Err(Failure::usage(
            "--payload goes with a proof; to find a payload in a ledger, use log --payload",
        ));
    }
    let (evidence, own_pinning) = args.trust.evidence_for(&inputs.ledgers)?;
    let payload = args.payload.as_deref().map(text::digest_of).transpose()?;
    let line = |json: serde_json::Value| format!("{}\n", safe(&json.to_string()));
    let mut exit = Exit::Good;
    let mut out = String::new();
    for path in &proofs {
        let checked =
            proof::check(path, evidence.as_ref().and_then(|evidence| evidence.policy.as_ref()), payload);
        exit = exit.max(checked.ok.into());
        let format = if args.json { output::proof::json } else { output::proof::text };
        out += &format(&checked, if args.reveal { Secrets::Revealed } else { Secrets::Masked });
    }
    if !inputs.ledgers.is_empty() {
        let progress = ReadProgress::over(&inputs.ledgers);
        let bytes_read = progress.read.clone();
        let audit = Audit {
            strict: args.strict,
            evidence: evidence.as_ref(),
            own_pinning: own_pinning.as_ref(),
            period,
            bytes_read,
            ..Audit::default()
        };
        let audited = Record::verify(&audit, &inputs, args.complete)?;
        let verdict = audited.verdict();
        exit = exit.max(verdict.judgement(args.complete).into());
        if args.json {
            out.extend(output::json::ledgers(&audited, args.complete).into_iter().map(line));
        } else {
            out += &output::verdict::text(&audited, &verdict, args.complete);
        }
    }
    outcome::printed(exit, anstream::stdout().write_all(out.as_bytes()))
}
