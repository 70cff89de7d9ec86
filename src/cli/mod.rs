//! The command line: its arguments, and one small file for each command.

mod collect;
mod completions;
mod configs;
mod confirm;
mod connect;
mod conversations;
mod digest;
mod erase;
mod export;
mod fleet;
mod help;
mod hook;
mod keygen;
mod log;
mod login;
mod outcome;
mod pack;
mod payloads;
mod pin;
mod progress;
mod prove;
mod proxy;
mod prune;
mod query;
mod reading;
mod reconcile;
mod record;
mod recording;
mod report;
mod rotate;
mod run;
#[cfg(feature = "viewer")]
mod screen;
mod selftest;
mod setup;
mod ship;
mod show;
mod status;
mod stderr;
mod story;
mod text;
mod trust;
mod verify;
mod watch;
mod why;
mod wrap;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use outcome::{CommandResult, Exit, Failure};
use proxy::UpstreamKind;

#[derive(Parser)]
#[command(
    name = "arcaeon-adapter",
    about = "Records an AI agent's tool calls in a hash-chained ledger, from outside the agent",
    override_usage = "arcaeon-adapter [OPTIONS] -- <SERVER COMMAND>...\n       arcaeon-adapter <COMMAND> [ARGS]...",
    after_help = "Examples:
  arcaeon-adapter setup
  arcaeon-adapter log --here
  arcaeon-adapter show last
  arcaeon-adapter verify --complete
  arcaeon-adapter --ledger ~/seam.log.jsonl -- npx -y @modelcontextprotocol/server-filesystem ~/work

The recorder ends as its server did; its own failures are 125, 126 (not executable) and 127 (not found). \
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
    /// Record your agents: make keys and settings, and install the hooks
    Setup(setup::Args),
    /// Record a remote server, as a stdio server that speaks HTTP to it
    Connect(connect::Args),
    /// Log in to a remote server, for `connect`
    Login(login::LoginArgs),
    /// Delete a remote server's login
    Logout(login::LogoutArgs),
    /// Record a Streamable HTTP server, as a reverse proxy
    Http(proxy::HttpArgs),
    /// Start an agent, and record what its model asks for
    Run(run::Args),
    /// Record what a model asks for, as a reverse proxy in front of its API
    Gateway(proxy::GatewayArgs),
    /// Record one event from a harness's hooks
    Hook(hook::Args),
    /// Put the recorder in front of every stdio server in your clients' configs
    Wrap(wrap::WrapArgs),
    /// Take the recorder out of your clients' configs
    Unwrap(wrap::UnwrapArgs),
    /// Say whether all is recorded and sound, or what to fix
    Status(status::Args),
    /// List the latest conversations
    Conversations(conversations::Args),
    /// Show what the agent did, as a timeline
    Log(log::Args),
    /// Summarize a conversation, or show one call in full
    Show(show::Args),
    /// Find the calls, and their prompts, that changed a file or made a commit
    Why(why::Args),
    /// Watch calls as they begin and end, in the terminal
    Watch(watch::Args),
    /// Summarize ledgers, for the terminal or as one HTML page
    Report(report::Args),
    /// Check what ran against what the model asked for
    Reconcile(reconcile::Args),
    /// Write calls as CSV, JSON lines or OpenTelemetry spans
    Export(export::Args),
    /// Remove sealed payloads for good, and keep their rows
    Erase(erase::Args),
    /// Check a ledger's chain, sessions and evidence, a pack, or a proof
    Verify(verify::Args),
    /// Print the digest of a JSON value
    Digest(digest::Args),
    /// Make a key that signs one ledger, or one that opens sealed payloads
    Keygen(keygen::Args),
    /// Sign a checkpoint or write a pin, so that truncating or rewriting the ledger shows
    Pin(pin::Args),
    /// Prove one row without disclosing the others
    Prove(prove::Args),
    /// Write the evidence for a period to a folder that a stranger can check
    Pack(pack::Args),
    /// Close the ledger's file as a numbered segment, and go on in a new one
    Rotate(rotate::Args),
    /// Remove old segments, or only their sealed payloads, and declare them expired
    Prune(prune::Args),
    /// Keep a copy of each machine's log, out of its agent's reach
    Collect(collect::Args),
    /// Send the collector every row that it has not acknowledged, and wait
    Ship(ship::Args),
    /// Show the status of each of a collector's machines
    Fleet(fleet::Args),
    /// Show that each guarantee holds, and that its check fails when it is broken
    Selftest(selftest::Args),
    /// Record a scripted session, show what it did, and prove it
    #[command(after_help = "Examples:\n  arcaeon-adapter demo")]
    Demo,
    /// Print shell completions, or the man page
    Completions(completions::Args),
}

enum Parsed {
    Record(record::Args),
    Verb(Verb),
}

/// Runs a command line and returns the exit code.
pub fn run(arguments: Vec<OsString>) -> i32 {
    let is_hook = arguments.get(1).is_some_and(|verb| verb == "hook");
    match parse(&arguments) {
        Ok(Parsed::Record(args)) => outcome::exit_code(record::run(args, &arguments, verbs)),
        Ok(Parsed::Verb(verb)) => outcome::exit_code(run_verb(verb, &arguments)),
        Err(error) => {
            let _ = error.print();
            if is_hook && error.use_stderr() {
                hook::after_usage_error(&arguments)
            } else {
                error.exit_code()
            }
        }
    }
}

/// A recorder chooses its own exit code. Any other command ends with an [`Exit`].
fn run_verb(verb: Verb, arguments: &[OsString]) -> Result<i32, Failure> {
    let outcome = match verb {
        Verb::Verify(args) => verify::run(args),
        Verb::Connect(args) => return connect::run(args),
        Verb::Http(args) => return proxy::run(UpstreamKind::McpServer, &args.upstream, args.flags),
        Verb::Gateway(args) => return proxy::run(UpstreamKind::ModelApi, &args.upstream, args.flags),
        Verb::Run(args) => return run::run(args),
        Verb::Hook(args) => return Ok(hook::run(args, arguments)),
        Verb::Login(args) => login::log_in(args),
        Verb::Logout(args) => login::log_out(args),
        Verb::Setup(args) => setup::run(args),
        Verb::Wrap(args) => wrap::wrap(args),
        Verb::Unwrap(args) => wrap::unwrap(args),
        Verb::Status(args) => status::run(args),
        Verb::Conversations(args) => conversations::run(args),
        Verb::Log(args) => log::run(args),
        Verb::Show(args) => show::run(args),
        Verb::Why(args) => why::run(args),
        Verb::Watch(args) => watch::run(args),
        Verb::Report(args) => report::run(args),
        Verb::Reconcile(args) => reconcile::run(args),
        Verb::Export(args) => export::run(args),
        Verb::Erase(args) => erase::run(args),
        Verb::Keygen(args) => keygen::run(args),
        Verb::Pin(args) => pin::run(args),
        Verb::Prove(args) => prove::run(args),
        Verb::Rotate(args) => rotate::run(args),
        Verb::Prune(args) => prune::run(args),
        Verb::Pack(args) => pack::run(args),
        Verb::Collect(args) => collect::run(args),
        Verb::Ship(args) => ship::run(args),
        Verb::Fleet(args) => fleet::run(args),
        Verb::Completions(args) => completions::run(args, Cli::command()),
        Verb::Digest(args) => digest::run(args),
        Verb::Selftest(args) => selftest::run(args),
        Verb::Demo => selftest::demo(),
    };
    outcome.map(Exit::code)
}

/// The names of the commands. Building their definitions takes time, which a recorder with `--` does not spend.
fn verbs() -> Vec<String> {
    Cli::command().get_subcommands().map(|verb| verb.get_name().into()).collect()
}

fn parse(arguments: &[OsString]) -> Result<Parsed, clap::Error> {
    // A client waits for a recorder's start and for each hook, and building every command's definition would slow them.
    let quick = match arguments.get(1).map(|first| first.as_encoded_bytes()) {
        Some([b'-', b'-', ..]) => parse_alone(arguments).map(Parsed::Record),
        Some(b"hook") => parse_alone(&arguments[1..]).map(|args| Parsed::Verb(Verb::Hook(args))),
        _ => None,
    };
    if let Some(parsed) = quick {
        return Ok(parsed);
    }
    let Cli { verb, record } =
        Cli::from_arg_matches(&help::grouped(Cli::command()).try_get_matches_from(arguments)?)?;
    Ok(verb.map_or(Parsed::Record(record), Parsed::Verb))
}

/// `None` for anything that would print a message, which is left to the whole definition.
fn parse_alone<T: clap::Args>(arguments: &[OsString]) -> Option<T> {
    let matches = T::augment_args(clap::Command::new("arcaeon-adapter")).try_get_matches_from(arguments);
    T::from_arg_matches(&matches.ok()?).ok()
}
