//! `prove`: one row, provable without the others.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::stderr::warn;
use super::{CommandResult, Exit, Failure, outcome, payloads};
use crate::english::counted;
use crate::evidence::{self, Proof};
use crate::format::sealed::Record;
use crate::ledger::names;
use crate::ledger::sealed::{Opened, Unopened};
use crate::output::terminal::safe;
use crate::query::payloads::PayloadReader;
use crate::query::source_row::SourceRow;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter prove seam.log.jsonl --line 42 --out call.tlog-proof
  arcaeon-adapter prove seam.log.jsonl --line 42 --out call.tlog-proof --identity ~/.keys/payloads.key
  arcaeon-adapter verify call.tlog-proof --vkey \"$(cat agent.vkey)\"")]
pub struct Args {
    /// The ledger, or the closed segment that holds the row [default: your per-user ledger]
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
    /// Disclose the row's sealed payloads in the proof, opening them with this age identity
    #[arg(long, value_name = "FILE")]
    identity: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> CommandResult {
    let ledger = super::pin::ledger_or_default(args.ledger)?;
    outcome::refuse_to_overwrite(&args.out, b"c2sp.org/tlog-proof")?;
    let mut reader = payloads::reader(&args.identity)?;
    let checkpoint = args.checkpoint.unwrap_or_else(|| evidence::checkpoint_path(&names::ledger_of(&ledger)));
    let (mut proof, hides_neighbours) = Proof::make(&ledger, args.line, &checkpoint)?;
    let disclosed = if args.identity.is_empty() { 0 } else { disclose(&mut proof, &ledger, &mut reader)? };
    let out = args.out.display();
    outcome::write_output(&args.out, &proof.to_string(), disclosed > 0)
        .map_err(|error| Failure::could_not_look(format_args!("cannot write {out}: {error}")))?;
    if !hides_neighbours {
        warn("a row next to this one has no nonce, so the proof can confirm a right guess of that row");
    }
    let index = proof.index;
    let size = proof.checkpoint.size;
    let line = if args.json {
        let file = out.to_string();
        serde_json::json!({"ok": true, "file": file, "line": args.line, "index": index, "size": size, "disclosed": disclosed})
            .to_string()
    } else {
        let payloads = if disclosed == 0 {
            String::new()
        } else {
            format!(" with {} in the clear,", counted(disclosed, "payload"))
        };
        format!("{out} proves line {}, one of {size},{payloads} and holds no other row", args.line)
    };
    writeln!(std::io::stdout(), "{}", safe(&line))?;
    Ok(Exit::Good)
}

/// Adds the sealed payloads of the proof's row to it, and returns their number.
fn disclose(proof: &mut Proof, ledger: &Path, reader: &mut PayloadReader) -> Result<u64, Failure> {
    let Some(row) = proof.row.as_ref().and_then(|text| SourceRow::of_text(text, ledger)) else {
        return Ok(0);
    };
    let digests: Vec<_> = row.payloads().filter_map(|named| named.sealed()).collect();
    if digests.is_empty() {
        warn("this row has no sealed payloads, so --identity discloses nothing");
    }
    let mut count = 0;
    let mut erased = 0;
    for digest in digests {
        match reader.open(&row, digest) {
            Ok(Opened { digest, key, payload, .. }) => {
                Record { digest, key, payload: &payload }.write(&mut proof.disclosed);
                count += 1;
            }
            Err(Unopened::Erased | Unopened::Expired) => erased += 1,
            Err(why) => {
                let exit = payloads::exit_for(&why);
                return Err(Failure::new(exit, format_args!("a payload could not be opened: {why}")));
            }
        }
    }
    if erased > 0 {
        warn(format_args!("left out {}", counted(erased, "erased or expired payload")));
    }
    Ok(count)
}
