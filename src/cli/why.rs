//! `why`: from a file or a commit to the calls that changed or made it, and to their prompts.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads::{self, PayloadFlags};
use super::progress::ReadProgress;
use super::query::{self, Filters, Paths};
use super::reading;
use crate::audit::Audit;
use crate::correlate::Joining;
use crate::output::why::Answer;
use crate::query::changes::Subject;
use crate::query::why::{Finding, Why};
use crate::query::{Filter, Search};

/// How many calls are listed by default: on a terminal, and anywhere else.
const ON_TERMINAL: usize = 10;
const ELSEWHERE: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter why legacy.py
  arcaeon-adapter why src/ --since today
  arcaeon-adapter why 3f9a61c
  arcaeon-adapter why HEAD --json

It needs hooks that record with --changes, which setup turns on.
If it finds nothing, it exits 0 where no recorded call did it, and 3 where it could not look.")]
pub struct Args {
    /// A file or a folder, which may be gone; or a commit, as HEAD or by seven digits or more
    #[arg(value_name = "FILE|COMMIT")]
    subject: PathBuf,
    #[command(flatten)]
    paths: Paths,
    /// List at most this many calls [default: 10 on a terminal, or else 1000]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    payloads: PayloadFlags,
}

pub fn run(args: Args) -> CommandResult {
    let inputs = args.paths.inputs()?;
    let given = args.subject.to_string_lossy();
    let subject = Subject::new(&args.subject, query::here().ok()).ok_or_else(|| {
        let revision = shell_words::quote(&given);
        Failure::usage(format_args!(
            "cannot tell which commit {given} is; give its id, as `git rev-parse {revision}` prints it"
        ))
    })?;
    let mut search = Search::new(args.filters.filter(&inputs)?, args.payloads.reader()?);
    let record = reading::open(Audit::default(), &inputs, &mut search, Joining::Requests)?;
    let columns = reading::terminal_columns().filter(|_| !args.json);
    let most = args.limit.map_or(columns.map_or(ELSEWHERE, |_| ON_TERMINAL), usize::from);
    let progress = ReadProgress::of_search(&search, record.timeline.facts.len());
    let why = Why::find(&record, &subject, &mut search, most)?;
    drop(progress);

    let answer = Answer {
        why: &why,
        subject: &subject,
        given: &given,
        is_narrowed: search.filter != Filter::default(),
        secrets: args.payloads.secrets(),
    };
    let reader = &mut search.payloads;
    let text =
        if args.json { answer.json(reader) } else { answer.text(reader, columns.unwrap_or(usize::MAX)) };
    let written = anstream::stdout().write_all(text.as_bytes());
    let is_answered = why.finding(&subject) != Finding::CouldNotLook;
    let exits = [reading::warn_of_ledgers(&record.audited), payloads::judge(&reader.troubles, false)];
    outcome::printed(
        exits.into_iter().fold(if is_answered { Exit::Good } else { Exit::CouldNotLook }, Exit::max),
        written,
    )
}
