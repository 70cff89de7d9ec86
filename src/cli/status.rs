//! `status`: which servers and built-in tools are recorded, and which are not.

use std::io::Write;

use super::configs::{Configs, screen_for};
use super::outcome::{self, CommandResult, Exit};
use super::progress::ReadProgress;
use super::stderr::warn;
use crate::clients::ConfigSelection;
use crate::output::terminal::safe;
use crate::output::{harnesses, status};
use crate::query::status::Setup;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter status
  arcaeon-adapter status claude-code --json
  arcaeon-adapter status --strict

It exits 1 if an enabled stdio server is not recorded; if installed hooks are broken, switched off or not loaded in this \
folder; if the settings have a mistake; or if a ledger is broken, has lost rows, cannot be written or can no longer be pinned.")]
pub struct Args {
    #[command(flatten)]
    configs: Configs,
    /// Exit 1 for any gap: also for missing, outdated or untrusted hooks, and for servers that are not covered
    #[arg(long)]
    strict: bool,
    /// Record in the log that you know of the rows that it has lost
    #[arg(long)]
    acknowledge: bool,
}

pub fn run(args: Args) -> CommandResult {
    let as_json = args.configs.json;
    check(args, |setup, configs| match as_json {
        true => format!("{}\n", safe(&status::to_json(setup, configs).to_string())),
        false => status::describe(setup, configs, &screen_for(configs)),
    })
}

/// Prints no more than the opening, and the sandboxes.
pub fn for_setup() -> CommandResult {
    let args = Args { configs: Configs::all_or(None), strict: false, acknowledge: false };
    check(args, |setup, configs| {
        let screen = screen_for(configs);
        harnesses::sandboxes(&setup.harnesses, &screen) + &status::opening(setup, configs, &screen)
    })
}

fn check(args: Args, describe: impl FnOnce(&Setup, &ConfigSelection) -> String) -> CommandResult {
    crate::os::signal::survive_size_limit();
    let configs = args.configs.select()?;
    let covered = configs.coverage();
    let setup = Setup::read(&configs, &covered, args.acknowledge, &ReadProgress::of_bytes(0).read);
    let mut exit = if setup.fails(args.strict) { Exit::Bad } else { Exit::Good };
    for (file, error) in
        setup.unreadable.iter().filter_map(|found| Some((&found.file, found.error.as_ref()?)))
    {
        warn(format_args!("{} {error}", file.path.display()));
        exit = exit.max(Exit::CouldNotLook);
    }
    let text = describe(&setup, &configs);
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}
