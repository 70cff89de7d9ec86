//! `hook`: record one event of a harness. The harness decides what the exit code means, so it picks the code.

use std::ffi::OsString;
use std::io::{IsTerminal, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::recording::Recording;
use super::stderr::warn;
use crate::json::{Scanner, strip_bom};
use crate::protocol::harness::{self, Harness, HookResult};
use crate::seam;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter wrap claude-code --hooks
  arcaeon-adapter hook claude-code < event.json

It prints nothing on stdout, and exits 0 or 1. With --fail-closed, 2 blocks a call that could not be recorded.")]
pub struct Args {
    /// The harness whose event is on standard input
    #[arg(value_name = "CLIENT", value_parser = harness_parser())]
    harness: &'static dyn Harness,
    #[command(flatten)]
    recording: Recording,
}

fn harness_parser() -> impl TypedValueParser<Value = &'static dyn Harness> {
    PossibleValuesParser::new(harness::ALL.map(Harness::name))
        .try_map(|name| harness::by_name(&name).ok_or("no such harness"))
}

pub fn run(args: Args, fail_closed: bool) -> i32 {
    let input = read_input();
    let record = || {
        let settings =
            args.recording.settings().map_err(|failure| failure.message().unwrap_or_default().to_owned())?;
        seam::hook::record(&settings, args.harness, &input).map_err(|error| error.to_string())
    };
    // A panic would exit with a code that the harness has its own meaning for.
    let recorded = catch_unwind(AssertUnwindSafe(|| record().map_err(warn)));
    match recorded {
        Ok(Ok(())) => args.harness.exit_code(HookResult::Recorded, None),
        _ => answer_failure(args.harness, fail_closed, &input),
    }
}

/// Answers the harness after `arguments` could not be parsed. Clap's own exit code would block the tool.
pub fn after_usage_error(arguments: &[OsString], fail_closed: bool) -> i32 {
    let named = arguments.iter().find_map(|word| harness::by_name(word.to_str()?));
    let input = if fail_closed { read_input() } else { Vec::new() };
    answer_failure(named.unwrap_or(&harness::ClaudeCode), fail_closed, &input)
}

fn answer_failure(harness: &dyn Harness, fail_closed: bool, input: &[u8]) -> i32 {
    let result = if fail_closed && !input.is_empty() { HookResult::FailedClosed } else { HookResult::Failed };
    harness.exit_code(result, Scanner::default().scan(strip_bom(input)).ok())
}

fn read_input() -> Vec<u8> {
    let mut input = Vec::new();
    if !std::io::stdin().is_terminal() {
        // After an error, what was read so far will be refused as invalid JSON.
        let _ = std::io::stdin().read_to_end(&mut input);
    }
    input
}
