//! `hook`: record one event of a harness. To a harness, exit code 2 means "block the tool", so every failure
//! here is 1 unless `--fail-closed` asks for exactly that.

use std::io::{IsTerminal, Read};

use super::recording::Recording;
use crate::clients::Harness;
use crate::seam;
use crate::terminal::warn;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter wrap claude-code --hooks
  arcaeon-adapter hook claude-code < event.json

It prints nothing on stdout, and exits 0 or 1. With --fail-closed, 2 blocks a call that could not be recorded.")]
pub struct Args {
    /// The harness whose event is on standard input
    #[arg(value_name = "CLIENT")]
    harness: Harness,
    #[command(flatten)]
    recording: Recording,
}

/// Runs the hook or, with `None`, ends it after a usage error.
pub fn run(args: Option<Args>, fail_closed: bool) -> i32 {
    let mut input = Vec::new();
    if !std::io::stdin().is_terminal() && (args.is_some() || fail_closed) {
        // What could be read is judged as it is.
        let _ = std::io::stdin().read_to_end(&mut input);
    }
    let record = |args: Args| {
        let settings =
            args.recording.settings().map_err(|failure| failure.message().unwrap_or_default().to_owned())?;
        seam::hook::record(&settings, args.harness.name(), &input).map_err(|error| error.to_string())
    };
    let recorded = std::panic::catch_unwind(|| args.is_some_and(|args| record(args).map_err(warn).is_ok()));
    match recorded {
        Ok(true) => 0,
        _ if fail_closed && !input.is_empty() && seam::hook::announces_call(&input) => 2,
        _ => 1,
    }
}
