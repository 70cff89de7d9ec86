//! `prove`: one row, provable without the others.

use std::io::Write;
use std::path::PathBuf;

use super::stderr::warn;
use super::{CommandResult, Exit, Failure, outcome};
use crate::evidence::{self, Proof, ProveError};
use crate::output::terminal::safe;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter prove seam.log.jsonl --line 42 --out call.tlog-proof
  arcaeon-adapter verify call.tlog-proof --vkey \"$(cat agent.vkey)\"")]
pub struct Args {
    /// The ledger [default: your per-user ledger]
    ledger: Option<PathBuf>,
    /// The row's line, counting from 1
    #[arg(long, value_name = "N")]
    line: u64,
    /// Where to write the proof
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The checkpoint to prove it against [default: <ledger>.checkpoint]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> CommandResult {
    let ledger = super::pin::ledger_or_default(args.ledger)?;
    outcome::refuse_to_overwrite(&args.out, b"c2sp.org/tlog-proof")?;
    let checkpoint = args.checkpoint.unwrap_or_else(|| evidence::checkpoint_path(&ledger));
    let (proof, hides_neighbours) =
        Proof::make(&ledger, args.line, &checkpoint).map_err(|error| match error {
            ProveError::NoRow(_) => Failure::usage(error),
            ProveError::Diverged | ProveError::BadCheckpoint(_) => Failure::bad(error),
            _ => Failure::could_not_look(error),
        })?;
    let out = args.out.display();
    std::fs::write(&args.out, proof.to_string())
        .map_err(|error| Failure::could_not_look(format_args!("cannot write {out}: {error}")))?;
    if !hides_neighbours {
        warn("a row next to this one has no nonce, so the proof can confirm a right guess of that row");
    }
    let index = proof.index;
    let size = proof.checkpoint.size;
    let line = if args.json {
        let file = out.to_string();
        serde_json::json!({"ok": true, "file": file, "line": args.line, "index": index, "size": size})
            .to_string()
    } else {
        format!("{out} proves line {}, one of {size}, and holds no other row", args.line)
    };
    writeln!(std::io::stdout(), "{}", safe(&line))?;
    Ok(Exit::Good)
}
