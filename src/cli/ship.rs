//! `ship`: send the collector all that this machine owes it.

use std::path::PathBuf;
use std::time::Duration;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::stderr::{DIAGNOSTICS, warn};
use crate::delivery::shipping::background;
use crate::delivery::shipping::now::{Delivered, Job};
use crate::english::counted;
use crate::format::Age;
use crate::recorder::defaults::Defaults;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter ship
  arcaeon-adapter ship --close --timeout 5m

With `collector` in the settings, recorders and hooks ship by themselves. This sends what is owed now, and exits 0 \
once the collector has it on disk, or else 3.")]
pub struct Args {
    /// A ledger to ship beside yours and those that have been shipped before
    ledger: Option<PathBuf>,
    /// End all open sessions first, and tell the collector to expect no more; for the last step of a CI job
    #[arg(long)]
    close: bool,
    /// For how long to try a collector that does not answer
    #[arg(long, value_name = "AGE", default_value = "10s")]
    timeout: Age,
    /// Run as the ledger's background shipper
    #[arg(long, hide = true, requires = "ledger")]
    background: bool,
}

pub fn run(args: Args) -> CommandResult {
    crate::os::signal::survive_size_limit();
    if let Some(ledger) = args.ledger.as_ref().filter(|_| args.background) {
        background::run(ledger);
        return Ok(Exit::Good);
    }
    ship(
        args.ledger,
        args.close,
        Duration::from_millis(args.timeout.millis.unsigned_abs().min(u32::MAX.into())),
    )
}

/// Enrols the machine, and ships what it has.
pub fn for_setup() -> Exit {
    ship(None, false, Duration::ZERO).unwrap_or_else(Failure::warn)
}

fn ship(ledger: Option<PathBuf>, closes: bool, retries_for: Duration) -> CommandResult {
    let defaults = Defaults::read();
    defaults.mistakes().for_each(warn);
    let shipping = defaults.shipping().ok_or_else(|| {
        Failure::could_not_look("nothing was shipped: the settings name no collector; run `arcaeon-adapter setup --collector URL`")
    })?;
    let job =
        Job { shipping: &shipping, ledger: ledger.as_deref(), closes, retries_for, diagnostics: DIAGNOSTICS };
    let Delivered { machine, new_rows } =
        job.run().map_err(|error| Failure::because("not all rows are shipped", error))?;
    let (collector, rows, closed) = (
        shipping.collector(),
        counted(new_rows, "new row"),
        if closes { ", and its log is closed" } else { "" },
    );
    outcome::print_line(Exit::Good, &format!("{collector} has all that {machine} owes it: {rows}{closed}"))
}
