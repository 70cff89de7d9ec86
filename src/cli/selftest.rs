//! `selftest` and `demo`.

use std::io::Write;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::record;
use crate::english::counted;
use crate::fault::Fault;
use crate::output::terminal::{BAD, GOOD, Paint, safe};
use crate::selftest;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  arcaeon-adapter selftest", disable_help_subcommand = true)]
pub struct Args {
    /// Print one JSON object for each check
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    part: Option<Part>,
}

/// The processes that the harness starts.
#[derive(clap::Subcommand)]
enum Part {
    #[command(hide = true, disable_help_flag = true)]
    Serve {
        /// Answer no request
        #[arg(long)]
        mute: bool,
        /// Live on after the end of the input
        #[arg(long)]
        linger: bool,
        /// Ignored: they are there to be recorded.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        _arguments: Vec<std::ffi::OsString>,
    },
    #[command(hide = true)]
    Echo,
    #[command(hide = true)]
    Record {
        #[arg(long)]
        fault: Option<Fault>,
        #[command(flatten)]
        record: Box<record::Args>,
    },
}

pub fn run(args: Args) -> CommandResult {
    match args.part {
        Some(Part::Serve { mute, linger, .. }) => {
            let code = selftest::server::serve(mute)?;
            if linger {
                std::thread::sleep(std::time::Duration::from_secs(600));
            }
            std::process::exit(code)
        }
        Some(Part::Echo) => selftest::server::echo().map(|()| Exit::Good).map_err(Failure::from),
        Some(Part::Record { fault, record }) => {
            std::process::exit(outcome::exit_code(record::record_for_selftest(*record, fault)))
        }
        None => harness(args.json),
    }
}

fn harness(json: bool) -> CommandResult {
    let mut out = anstream::stdout();
    let mut written = Ok(());
    let mut checks = 0;
    let mut failed = 0;
    let report = |check: selftest::Check| {
        checks += 1;
        failed += u64::from(!check.passed);
        let verdict = if check.passed { Paint(GOOD, "PASS") } else { Paint(BAD, "FAIL") };
        let phase = check.mutation.as_ref().map_or("GREEN".into(), |mutation| format!("RED on {mutation}"));
        let line = if json {
            serde_json::json!(check).to_string()
        } else {
            format!("{verdict} {} {phase}: {}", check.case, safe(&check.detail))
        };
        written = writeln!(out, "{line}");
    };
    selftest::run(report).map_err(no_scratch)?;
    if !json {
        written = writeln!(out, "{}, {failed} failed", counted(checks, "check"));
    }
    outcome::printed(if failed == 0 { Exit::Good } else { Exit::Bad }, written)
}

pub fn demo() -> CommandResult {
    let mut text = String::new();
    let as_expected = selftest::demo(&mut text).map_err(no_scratch)?;
    let exit = if as_expected { Exit::Good } else { Exit::Bad };
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}

fn no_scratch(error: std::io::Error) -> Failure {
    Failure::could_not_look(format_args!(
        "cannot run in {}: {error}; set TMPDIR to a writable folder",
        std::env::temp_dir().display()
    ))
}
