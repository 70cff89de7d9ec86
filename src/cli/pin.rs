//! `pin`: vouch for a ledger as it stands.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::stderr::warn;
use super::trust::warn_of_ignored_keys;
use super::{CommandResult, Exit, Failure, outcome};
use crate::audit::inputs::Inputs;
use crate::english::counted;
use crate::evidence::{self, Depth};
use crate::ledger::fleet::FleetFolder;
use crate::ledger::pack;
use crate::output::terminal::safe;
use crate::recorder::defaults::{Defaults, default_ledger};
use crate::recorder::flags::PinArgs;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter pin seam.log.jsonl --witness /mnt/audit/pins.jsonl --ns agent-7
  arcaeon-adapter pin seam.log.jsonl --key ~/.keys/agent.key
  arcaeon-adapter pin seam.log.jsonl --key ~/.keys/agent.key --trust policy.txt")]
pub struct Args {
    /// The ledger [default: your per-user ledger]
    ledger: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pin_args: PinArgs,
}

/// For a command that takes one ledger. A folder stands for the only one below it.
pub fn ledger_or_default(given: Option<PathBuf>) -> Result<PathBuf, Failure> {
    let path = given.map_or_else(default_ledger, Ok)?;
    if !path.is_dir() {
        return Ok(path);
    }
    let mut ledgers = Inputs::expand(std::slice::from_ref(&path)).map_err(Failure::could_not_look)?.ledgers;
    ledgers.retain(|ledger| !pack::is_rows(ledger) && !FleetFolder::is_roster(ledger));
    match <[_; 1]>::try_from(ledgers) {
        Ok([only]) => Ok(only),
        Err(found) => Err(Failure::could_not_look(format_args!(
            "{} holds {}; give the path of one",
            path.display(),
            counted(found.len() as u64, "ledger")
        ))),
    }
}

pub fn run(args: Args) -> CommandResult {
    let json = args.json;
    let outcome = pin(args);
    if json && let Some(message) = outcome.as_ref().err().and_then(Failure::message) {
        let _ = writeln!(std::io::stdout(), "{}", safe(&json!({"ok": false, "error": message}).to_string()));
    }
    outcome
}

fn pin(args: Args) -> CommandResult {
    let has_target = |pin_args: &PinArgs| pin_args.witness.is_some() || pin_args.key.is_some();
    let ledger = ledger_or_default(args.ledger)?;
    let pin_args =
        if has_target(&args.pin_args) { args.pin_args } else { Defaults::read().pinning_of(&ledger) };
    if !has_target(&pin_args) {
        return Err(Failure::usage("give --witness FILE, --key FILE or both"));
    }
    let pinning = pin_args.pinning(Duration::from_secs(30));
    let mut head = pinning.check_and_sign(&ledger, Depth::Whole)?;
    warn_of_ignored_keys(pinning.read_policy()?.as_ref());
    let cosigned = pinning.cosign(&mut head)?;
    if let Some((name, divergence)) = cosigned.as_ref().and_then(|cosigned| cosigned.refused.first()) {
        return Err(Failure::bad(format_args!(
            "nothing was pinned: compared with witness {name}, the ledger was {divergence}; run verify --trust"
        )));
    }
    pinning.publish(&head)?;

    let missed = cosigned.as_ref().map_or(&[][..], |cosigned| &cosigned.missed);
    for (name, why) in missed {
        warn(format_args!("witness {name} did not cosign: {why}; run pin again to ask it again"));
    }
    let is_whole = missed.is_empty() && cosigned.as_ref().is_none_or(|cosigned| cosigned.has_quorum);
    let checkpoint = pinning.key.as_ref().map(|_| evidence::checkpoint_path(&ledger).display().to_string());
    let pinned =
        pinning.pin_file.as_ref().map(|path| (path.display().to_string(), pinning.namespace(&ledger)));
    let line = if args.json {
        let (pin_file, namespace) = pinned.unzip();
        json!({
            // Null, not false: a missing cosignature says nothing against the ledger.
            "ok": is_whole.then_some(true),
            "rows": head.rows(),
            "chain": head.chain(),
            "pin_file": pin_file,
            "namespace": namespace,
            "checkpoint": checkpoint,
            "cosigned_by": cosigned.as_ref().map(|cosigned| &cosigned.by),
            "quorum": cosigned.as_ref().map(|cosigned| cosigned.has_quorum),
        })
        .to_string()
    } else {
        let cosigners = cosigned.as_ref().map(|cosigned| cosigned.by.join(", "));
        let parts = [
            pinned.map(|(path, namespace)| format!("pinned in {path} as '{namespace}'")),
            checkpoint.map(|path| format!("signed in {path}")),
            cosigners.filter(|names| !names.is_empty()).map(|names| format!("cosigned by {names}")),
            cosigned.filter(|cosigned| !cosigned.has_quorum).map(|_| "the quorum is NOT met".into()),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        format!("{}: {}", counted(head.rows(), "row"), parts.join("; "))
    };
    outcome::print_line(if is_whole { Exit::Good } else { Exit::CouldNotLook }, &line)
}
