//! The recorder itself: a server's command, with no verb before it.

use std::ffi::{OsStr, OsString};

use super::recording::RecordingArgs;
use super::{Exit, Failure, outcome};
use crate::fault::Fault;
use crate::os::process;
use crate::recorder::Settings;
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
    recording: RecordingArgs,
}

pub fn run(args: Args, arguments: &[OsString], verbs: impl Fn() -> Vec<String>) -> Result<i32, Failure> {
    if args.version {
        return outcome::print_line(Exit::Good, crate::format::IMPLEMENTATION).map(Exit::code);
    }
    // `--ledger L verify` is more likely a slip than a server called `verify`, unless `--` says otherwise.
    let after_dashes =
        arguments[..arguments.len() - args.command.len()].last().is_some_and(|word| word == "--");
    if let Some(verb) =
        args.command.first().filter(|word| !after_dashes && verbs().iter().any(|verb| *word == &**verb))
    {
        let advice = format!(
            "'{}' is a command and goes first; to record a program of that name, put -- before it",
            verb.display()
        );
        // A usage error exits 2, which a harness would take from a hook as "block the tool".
        return Err(if verb == "hook" { Failure::bad(advice) } else { Failure::usage(advice) });
    }
    let stands_first = arguments.len() == args.command.len() + 1;
    if let Some(meant) =
        args.command.first().filter(|_| stands_first).and_then(|word| mistyped_verb(word, verbs()))
    {
        let typed = args.command[0].display();
        return Err(Failure::usage(format_args!(
            "'{typed}' is neither a command nor a program on the PATH; did you mean `arcaeon-adapter {meant}`?"
        )));
    }
    Ok(seam::stdio::record(&args.recording.settings()?, &args.command)?)
}

/// The command that a word is a slip for, unless the word names a program.
fn mistyped_verb(word: &OsStr, verbs: Vec<String>) -> Option<String> {
    let distance = |verb: &String| strsim::damerau_levenshtein(&word.to_string_lossy().to_lowercase(), verb);
    let nearest =
        verbs.into_iter().min_by_key(distance).filter(|verb| distance(verb) <= verb.len().div_ceil(4))?;
    (!process::is_on_path(word)).then_some(nearest)
}

pub fn record_for_selftest(args: Args, fault: Option<Fault>) -> Result<i32, Failure> {
    let settings = Settings { fault, ..args.recording.settings_of_flags_alone()? };
    Ok(seam::stdio::record(&settings, &args.command)?)
}
