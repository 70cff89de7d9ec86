//! `rotate`: close the active file as a segment, and go on in a new one.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::json;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::pin::ledger_or_default;
use super::progress::ReadProgress;
use super::stderr::warn;
use crate::diagnostics::CommandError;
use crate::english::counted;
use crate::ledger::Location;
use crate::ledger::write::rotate::{RotateError, Rotated, Rotation};

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter rotate
  arcaeon-adapter rotate seam.log.jsonl

Recorders may be running. Keys, pins and witnesses go on as before, and readers take the whole log by the same path.")]
pub struct Args {
    /// The ledger [default: your per-user ledger]
    ledger: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> CommandResult {
    let ledger = ledger_or_default(args.ledger)?;
    let name = ledger.display();
    let rotated = rotate(&Location::new(&ledger)).map_err(|error| {
        let advice = if ledger.exists() { "" } else { "; check the path" };
        Failure::new(error.kind().into(), format_args!("{name} was not rotated: {error}{advice}"))
    })?;
    let first_break = rotated.as_ref().and_then(|rotated| rotated.first_break.as_ref());
    if let Some(found) = first_break {
        warn(format_args!("the closed segment is BROKEN ({found}); run verify for details"));
    }
    let line = match &rotated {
        _ if args.json => json!({
            "ok": first_break.is_none(),
            "rotated": rotated.is_some(),
            "file": rotated.as_ref().map(|rotated| rotated.path.to_string_lossy()),
            "segment": rotated.as_ref().map(|rotated| rotated.contents.segment),
            "period": rotated.as_ref().and_then(|rotated| rotated.contents.period),
        })
        .to_string(),
        Some(Rotated { path, contents, .. }) => {
            let period = contents.period.map(|period| format!(", {period},")).unwrap_or_default();
            format!("closed {}{period} as {}", counted(contents.own_rows, "row"), path.display())
        }
        None => format!("{name} has no new row, so there is nothing to rotate"),
    };
    let exit = if first_break.is_some() { Exit::Bad } else { Exit::Good };
    outcome::print_line(exit, &line)
}

fn rotate(location: &Location) -> Result<Option<Rotated>, RotateError> {
    let mut rotation = Rotation::begin(location, LOCK_TIMEOUT)?;
    rotation.closes_idle_file = true;
    let progress = ReadProgress::of_bytes(location.path.metadata()?.len());
    while let Some(bytes) = rotation.read_block()? {
        progress.read.fetch_add(bytes, Relaxed);
    }
    rotation.finish(LOCK_TIMEOUT)
}
