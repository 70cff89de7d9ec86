//! `fleet`: how each of a collector's machines stands.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::outcome::{self, CommandResult, Exit, Failure};
use super::reading::terminal_columns;
use super::stderr::warn;
use crate::audit::fleet::STALE_AFTER;
use crate::collector::{decisions, folder};
use crate::format::Age;
use crate::os::clock;
use crate::output::conversations::json_line;
use crate::output::fleet;
use crate::output::screen::Screen;
use crate::query::fleet::{FleetOverview, MachineOverview};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter fleet /var/lib/arcaeon-collector
  arcaeon-adapter fleet fleet --stale 3d --json
  arcaeon-adapter fleet fleet --accept ada@elm

It exits 1 if any machine is stale, has a finding, or does not record one of its harnesses or servers.")]
pub struct Args {
    /// The collector's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A machine is stale once the collector has not had all its rows for this long
    #[arg(long, value_name = "AGE", default_value = STALE_AFTER)]
    stale: Age,
    /// Acknowledge this machine's findings and what it leaves unrecorded, and retire it if it is stale; may be repeated
    #[arg(long, value_name = "NAME")]
    accept: Vec<String>,
    /// Revoke this machine's credentials; may be repeated
    #[arg(long, value_name = "NAME")]
    revoke: Vec<String>,
    /// Print one JSON object a line, for each machine
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> CommandResult {
    let folder = folder::existing(&args.folder)?;
    let stale_before = clock::now().saturating_sub(args.stale.millis);
    for name in &args.revoke {
        decisions::revoke(&folder, name)?;
        warn(format_args!(
            "revoked {name}. It can enrol again while it has the token, which `collect --new-token` replaces"
        ));
    }
    for name in &args.accept {
        match &decisions::accept(&folder, name, stale_before)?[..] {
            [] => warn(format_args!("{name} has nothing to accept")),
            accepted => accepted.iter().for_each(|what| warn(format_args!("accepted for {name}: {what}"))),
        }
    }
    let overview = FleetOverview::read(&folder, stale_before)
        .map_err(|error| Failure::of_file("read", &args.folder, &error))?;
    let needs_attention = overview.machines.iter().any(MachineOverview::needs_attention)
        || !overview.roster_problems.is_empty();
    let text = if args.json {
        overview.roster_problems.iter().for_each(|problem| warn(format_args!("the roster: {problem}")));
        overview.machines.iter().map(|machine| json_line(&fleet::json(machine))).collect()
    } else {
        fleet::text(&overview, &Screen::new(terminal_columns(), Path::new("")))
    };
    outcome::printed(
        if needs_attention { Exit::Bad } else { Exit::Good },
        anstream::stdout().write_all(text.as_bytes()),
    )
}
