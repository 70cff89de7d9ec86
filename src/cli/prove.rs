//! `prove`, and what `verify` says of a proof.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Exit, Failure, Outcome, text};
use crate::evidence::{self, Policy, Proof, ProveError};
use crate::json::{Digest, Scanner};
use crate::ledger::Key;
use crate::report::text::verdict_style;
use crate::terminal::{Paint, safe};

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

pub fn run(args: Args) -> Outcome {
    let ledger = super::pin::ledger_or_default(args.ledger)?;
    text::refuse_to_overwrite(&args.out, b"c2sp.org/tlog-proof")?;
    let checkpoint = args.checkpoint.unwrap_or_else(|| evidence::checkpoint_path(&ledger));
    let proof = Proof::make(&ledger, args.line, &checkpoint).map_err(|error| match error {
        ProveError::NoRow(_) => Failure::usage(error),
        ProveError::Diverged | ProveError::BadCheckpoint(_) => Failure::bad(error),
        _ => Failure::could_not_look(error),
    })?;
    let out = args.out.display();
    std::fs::write(&args.out, proof.to_string())
        .map_err(|error| Failure::could_not_look(format_args!("cannot write {out}: {error}")))?;
    let (index, size) = (proof.index, proof.checkpoint.size);
    let line = match args.json {
        true => serde_json::json!({"ok": true, "file": out.to_string(), "line": args.line, "index": index, "size": size}).to_string(),
        false => format!("{out} proves line {}, one of {size}, and discloses no other row", args.line),
    };
    writeln!(std::io::stdout(), "{}", safe(&line))?;
    Ok(Exit::Good)
}

#[derive(serde::Serialize)]
pub struct Checked {
    file: String,
    pub ok: Option<bool>,
    message: String,
    /// The line's text, once it is proven.
    row: Option<String>,
    /// `arguments`, `result`, `arguments and result` or `neither`.
    payload: Option<String>,
}

pub fn check(path: &Path, policy: Option<&Policy>, payload: Option<Digest>) -> Checked {
    let (ok, message, row) = match proven_row(path, policy) {
        Ok((message, row)) => (Some(true), message, Some(row)),
        Err((ok, message)) => (ok, message, None),
    };
    let payload = payload.zip(row.as_ref()).map(|(payload, row)| role_of(payload, row));
    let ok = if payload.as_deref() == Some("neither") { Some(false) } else { ok };
    Checked {
        file: path.display().to_string(),
        ok,
        message,
        row: row.map(|row| String::from_utf8_lossy(&row).into()),
        payload,
    }
}

fn proven_row(path: &Path, policy: Option<&Policy>) -> Result<(String, Vec<u8>), (Option<bool>, String)> {
    let policy = policy
        .ok_or((None, "it is a proof, and needs a key that you trust; give --vkey or --trust".into()))?;
    let text = evidence::read_text(path).map_err(|error| (None, format!("it cannot be read: {error}")))?;
    let proof: Proof = text.parse().map_err(|error| (Some(false), format!("it is damaged: {error}")))?;
    let row =
        proof.row.clone().ok_or((None, "it carries no row as its extra data; make it with prove".into()))?;
    proof.check(&row, policy).map_err(|why| (Some(false), why.into()))?;
    let (checkpoint, cosigners) = (&proof.checkpoint, policy.cosigners(&proof.checkpoint).join(", "));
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

fn role_of(payload: Digest, row: &[u8]) -> String {
    let mut scanner = Scanner::default();
    let row = scanner.scan(row).ok();
    let has = |key: Key| {
        row.and_then(|row| row.get(key.name())).is_some_and(|digest| digest.is(&payload.to_string()))
    };
    let is_arguments = [Key::ArgsDigest, Key::RanArgsDigest, Key::ParamsDigest].into_iter().any(has);
    let role = match (is_arguments, has(Key::ResultDigest)) {
        (true, true) => "arguments and result",
        (true, false) => "arguments",
        (false, true) => "result",
        (false, false) => "neither",
    };
    role.into()
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match (self.ok, &self.row) {
            (Some(true), _) => "OK",
            (Some(false), Some(_)) => "NO MATCH",
            (Some(false), None) => "BROKEN",
            (None, _) => "COULD NOT VOUCH",
        };
        writeln!(f, "{} {}: {}", Paint(verdict_style(self.ok), word), safe(&self.file), safe(&self.message))?;
        self.row.iter().try_for_each(|row| writeln!(f, "  {}", safe(row)))?;
        match self.payload.as_deref() {
            Some("neither") => writeln!(f, "  the payload was neither its arguments nor its result"),
            Some(role) => writeln!(f, "  the payload was its {role}"),
            None => Ok(()),
        }
    }
}
