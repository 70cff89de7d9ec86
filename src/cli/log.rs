//! `log`: what the agent did, as a timeline.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::progress::ReadProgress;
use super::query::{self, Filters, Paths};
use super::{CommandResult, Failure, outcome};
use crate::english::counted;
use crate::output::timeline::Timeline;
use crate::query::{Entry, Filter, Follower, Merged, Outcomes, Polled, RowTrust};
use crate::terminal::{safe, warn};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter log --since 2h
  arcaeon-adapter log --since tuesday --until tuesday --status error,unanswered
  arcaeon-adapter log --payload arguments.json ledgers/
  arcaeon-adapter log -f --server github")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// Keep printing rows as they are written
    #[arg(long, short)]
    follow: bool,
    /// Print the rows themselves, one a line, each filtered by its own fields
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

struct Printer {
    filter: Filter,
    form: Form,
    shown: u64,
    /// Rows that JSON output leaves out, since they are in no ledger yet.
    pending: u64,
}

enum Form {
    Rows(BufWriter<io::Stdout>),
    Timeline(Box<Outcomes>, Timeline<anstream::Stdout>),
}

impl Printer {
    /// Takes the next entry or, with `None`, prints all that is held.
    fn take(&mut self, entry: Option<Entry>) -> io::Result<()> {
        match (&mut self.form, entry) {
            (Form::Rows(out), None) => out.flush(),
            (Form::Rows(_), Some(entry)) if !self.filter.accepts(&entry) => Ok(()),
            (Form::Rows(_), Some(entry)) if entry.trust == RowTrust::Pending => {
                self.pending += 1;
                Ok(())
            }
            (Form::Rows(out), Some(entry)) => {
                writeln!(out, "{}", safe(&entry.text.replace(['\t', '\r'], " ")))
            }
            (Form::Timeline(outcomes, timeline), entry) => {
                let flush = entry.map(|entry| outcomes.push(entry)).is_none();
                for entry in
                    std::iter::from_fn(|| outcomes.pop(flush)).filter(|entry| self.filter.accepts(entry))
                {
                    self.shown += 1;
                    timeline.push(entry)?;
                }
                if flush { timeline.flush() } else { Ok(()) }
            }
        }
    }
}

pub fn run(args: Args) -> CommandResult {
    let form = match args.json {
        true => Form::Rows(BufWriter::new(io::stdout())),
        false => Form::Timeline(Box::new(Outcomes::new(true)), Timeline::new(anstream::stdout())),
    };
    let (ledgers, mut printer) =
        (args.paths.ledgers()?, Printer { filter: args.filters.filter()?, form, shown: 0, pending: 0 });
    if args.follow {
        return follow(ledgers, printer);
    }
    // On a terminal the lines themselves show the progress, and a bar would garble them.
    let progress =
        if io::stdout().is_terminal() { ReadProgress::default() } else { ReadProgress::over(&ledgers) };
    let mut merged = Merged::new(&ledgers, progress.read.clone());
    let written = merged.by_ref().map(Some).chain([None]).try_for_each(|entry| printer.take(entry));
    drop(progress);
    if printer.pending > 0 {
        warn(format_args!(
            "{} of a killed recorder wait in its in-flight file; log without --json shows them",
            counted(printer.pending, "row")
        ));
    }
    let exit = query::judge(merged);
    if printer.shown == 0 && !args.json && exit == super::Exit::Good {
        warn("nothing matches");
    }
    outcome::printed(exit, written)
}

fn follow(ledgers: Vec<PathBuf>, mut printer: Printer) -> CommandResult {
    if ledgers
        .iter()
        .any(|path| path.as_os_str() == "-" || path.extension().is_some_and(|extension| extension == "gz"))
    {
        return Err(Failure::usage(
            "-f follows plain files; leave it out for standard input and gzipped ledgers",
        ));
    }
    ledgers
        .iter()
        .filter(|path| !path.exists())
        .for_each(|path| warn(format_args!("waiting for {}", path.display())));
    let mut followers: Vec<_> = ledgers.into_iter().map(Follower::new).collect();
    loop {
        let (mut entries, mut is_behind) = (Vec::new(), false);
        for follower in &mut followers {
            let polled = follower
                .poll(&mut entries)
                .map_err(|error| Failure::could_not_look(format_args!("cannot follow: {error}")))?;
            is_behind |= matches!(polled, Polled::NewLines | Polled::NewBreak(_));
            let path = follower.path().display();
            match polled {
                Polled::Replaced => warn(format_args!("{path} was replaced; following the new file")),
                Polled::NewBreak(first) => warn(format_args!("{path} is BROKEN ({first})")),
                Polled::NothingNew | Polled::NewLines => {}
            }
        }
        if followers.len() > 1 {
            entries.sort_by_key(|entry| entry.written);
        }
        entries.into_iter().try_for_each(|entry| printer.take(Some(entry)))?;
        if !is_behind {
            printer.take(None)?;
            std::thread::sleep(FOLLOW_INTERVAL);
        }
    }
}
