//! The recorder itself: a server's command, with no verb before it.

use std::ffi::OsString;
use std::io::Write;

use super::recording::Recording;
use super::{Exit, Failure, outcome};
use crate::fault::Fault;
use crate::seam;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Print the version
    #[arg(long, short = 'V')]
    version: bool,
    /// The server and its arguments, passed on untouched
    #[arg(value_name = "SERVER COMMAND", trailing_var_arg = true, required_unless_present = "version")]
    command: Vec<OsString>,
    #[command(flatten)]
    recording: Recording,
}

pub fn run(args: Args, arguments: &[OsString], is_reserved: impl Fn(&OsString) -> bool) -> i32 {
    if args.version {
        return outcome::exit_code(outcome::printed(
            Exit::Good,
            writeln!(std::io::stdout(), "{}", crate::format::IMPLEMENTATION),
        ));
    }
    // `--ledger L verify` is more likely a slip than a server called `verify`, unless `--` says otherwise.
    let after_dashes =
        arguments[..arguments.len() - args.command.len()].last().is_some_and(|word| word == "--");
    if let Some(verb) = args.command.first().filter(|word| !after_dashes && is_reserved(word)) {
        let advice = format!(
            "'{}' is a command and goes first; to record a program of that name, put -- before it",
            verb.display()
        );
        // A usage error exits 2, which a harness would take from a hook as "block the tool".
        return outcome::exit_code(Err(if verb == "hook" {
            Failure::bad(advice)
        } else {
            Failure::usage(advice)
        }));
    }
    record(args, None)
}

/// Only `selftest` passes a `fault`.
pub fn record(args: Args, fault: Option<Fault>) -> i32 {
    match args.recording.settings() {
        Ok(mut settings) => {
            settings.fault = fault;
            seam::stdio::record(&settings, &args.command)
        }
        Err(failure) => outcome::exit_code(Err(failure)),
    }
}
