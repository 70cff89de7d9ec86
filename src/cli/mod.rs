//! The command line: its arguments, and one small file for each command.

mod digest;
mod outcome;
mod record;
mod selftest;
mod text;
mod verify;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use outcome::{Exit, Failure, Outcome};

#[derive(Parser)]
#[command(
    name = "arcaeon-adapter",
    about = "Records an AI agent's MCP tool calls in a hash-chained ledger, from inside the pipe",
    override_usage = "arcaeon-adapter [OPTIONS] -- <SERVER COMMAND>...\n       arcaeon-adapter <COMMAND> [ARGS]...",
    after_help = "Examples:
  arcaeon-adapter demo
  arcaeon-adapter --ledger ~/seam.log.jsonl -- npx -y @modelcontextprotocol/server-filesystem ~/work
  arcaeon-adapter verify ~/seam.log.jsonl

The recorder ends as its server did; its own failures are 125, 126 (not executable) and 127 (not found).
Other commands exit 0 (good), 1 (a bad finding), 2 (usage) or 3 (could not look).",
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    max_term_width = 110
)]
struct Cli {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    record: record::Args,
}

#[derive(Subcommand)]
enum Verb {
    /// Check a ledger's chain, and whether its sessions are complete
    Verify(verify::Args),
    /// Print the digest of a JSON value
    Digest(digest::Args),
    /// Show that each guarantee holds, and that its check fails when it is broken
    Selftest(selftest::Args),
    /// Record a scripted session, verify it, then tamper with a copy
    #[command(after_help = "Examples:\n  arcaeon-adapter demo")]
    Demo,
}

/// Runs a command line and returns the exit code.
pub fn run(arguments: Vec<OsString>) -> i32 {
    let cli = match parse(&arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return error.exit_code();
        }
    };
    let outcome = match cli.verb {
        None => return record::run(cli.record, &arguments),
        Some(Verb::Verify(args)) => verify::run(args),
        Some(Verb::Digest(args)) => digest::run(args),
        Some(Verb::Selftest(args)) => selftest::run(args),
        Some(Verb::Demo) => selftest::demo(),
    };
    outcome::exit_code(outcome)
}

fn parse(arguments: &[OsString]) -> Result<Cli, clap::Error> {
    Cli::from_arg_matches(&Cli::command().try_get_matches_from(arguments)?)
}
