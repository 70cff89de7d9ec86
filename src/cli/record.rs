//! The recorder itself, and the flags that every seam shares.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use clap::CommandFactory;

use super::{Failure, outcome};
use crate::observe::{self, limits};
use crate::seam::{self, Settings};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    pub recording: Recording,
    /// Print the version
    #[arg(long, short = 'V')]
    version: bool,
    /// The server and its arguments, passed on untouched
    #[arg(value_name = "SERVER COMMAND", trailing_var_arg = true, required_unless_present = "version")]
    pub command: Vec<OsString>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Recording")]
pub struct Recording {
    /// The ledger to append to [default: your per-user ledger]
    #[arg(long, value_name = "PATH")]
    pub ledger: Option<PathBuf>,
    /// The server's name in each row [default: taken from its command]
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,
    /// The session's id [default: a new UUID]
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Keep arguments and results in the rows, not only their digests
    #[arg(long)]
    pub raw: bool,
    /// Larger frames are relayed and counted, not recorded [default: 67108864]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u64))]
    pub max_frame: Option<u64>,
    /// Record each request on disk before the server sees it, and stop if that fails
    #[arg(long)]
    pub fail_closed: bool,
}

impl Recording {
    pub fn settings(self) -> Settings {
        // The scanner's offsets have 32 bits. The original takes 0 for "no limit".
        let max_frame = self
            .max_frame
            .map(|bytes| u32::try_from(bytes).ok().filter(|&bytes| bytes > 0).unwrap_or(u32::MAX) as usize);
        Settings {
            ledger: self.ledger,
            server: self.server,
            session: self.session,
            max_frame: max_frame.unwrap_or(limits::DEFAULT_MAX_FRAME),
            fail_closed: self.fail_closed,
            authority: Default::default(),
            observe: observe::Options { raw: self.raw, ..Default::default() },
        }
    }
}

pub fn run(args: Args, arguments: &[OsString]) -> i32 {
    if args.version {
        let written = writeln!(std::io::stdout(), "{}", crate::ledger::IMPLEMENTATION);
        return outcome::exit_code(outcome::printed(super::Exit::Good, written));
    }
    let after_dashes =
        arguments[..arguments.len() - args.command.len()].last().is_some_and(|word| word == "--");
    if let Some(verb) = args
        .command
        .first()
        .filter(|word| !after_dashes && super::Cli::command().find_subcommand(word).is_some())
    {
        let verb = verb.display();
        let advice = format!(
            "'{verb}' is a command and goes first; to record a program of that name, put -- before it"
        );
        return outcome::exit_code(Err(Failure::usage(advice)));
    }
    seam::stdio::record(&args.recording.settings(), &args.command)
}
