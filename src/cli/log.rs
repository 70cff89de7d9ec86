//! `log`: what the agent did, as a timeline.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use super::following::{self, Following};
use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads::PayloadFlags;
use super::progress::ReadProgress;
use super::query::{self, Filters, Paths};
use super::selection::Selection;
use super::stderr::warn;
use crate::audit::inputs::is_other_data;
use crate::english::counted;
use crate::format::time::Period;
use crate::ledger::read::log::Extent;
use crate::output::terminal::safe;
use crate::output::timeline::{Layout, TimelineWriter};
use crate::query::reconcile::Release;
use crate::query::{Arrival, Entry, Follower, RoundsAs, RowTrust, Timeline, stream};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter log --since 2h
  arcaeon-adapter log --since tuesday --until tuesday --status error,unanswered
  arcaeon-adapter log --conversation 3f9a61c2
  arcaeon-adapter log --grep notes.txt --identity ~/.keys/payloads.key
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
    /// On a terminal, give each row of a session's start-up its own line, as when piped
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    payloads: PayloadFlags,
}

struct Printer {
    selection: Selection,
    /// `None` if each row stands for itself.
    timeline: Option<Timeline>,
    form: Form,
    shown: u64,
    /// Rows that JSON output leaves out, since they are in no ledger yet.
    pending: u64,
}

enum Form {
    Rows(BufWriter<io::Stdout>),
    Lines(Box<TimelineWriter<anstream::Stdout>>),
}

impl Printer {
    fn take(&mut self, arrival: Arrival) -> io::Result<()> {
        match (&mut self.timeline, arrival) {
            (Some(timeline), Arrival::Entry(entry)) => timeline.push(entry),
            (Some(timeline), Arrival::PassedOver(call)) => timeline.pass_over(call),
            (None, Arrival::Entry(entry)) => self.print(entry)?,
            (None, Arrival::PassedOver(_)) => {}
        }
        self.print_ready()
    }

    fn print_ready(&mut self) -> io::Result<()> {
        while let Some(entry) = self.timeline.as_mut().and_then(Timeline::pop) {
            self.print(entry)?;
        }
        Ok(())
    }

    fn print(&mut self, mut entry: Entry) -> io::Result<()> {
        if !self.selection.accepts(&entry) {
            return Ok(());
        }
        self.shown += 1;
        match &mut self.form {
            Form::Rows(_) if entry.trust == RowTrust::Pending => self.pending += 1,
            Form::Rows(out) => {
                for row in entry.rows.iter().filter(|row| row.trust != RowTrust::Pending) {
                    writeln!(out, "{}", safe(&row.text.replace(['\t', '\r'], " ")))?;
                }
            }
            Form::Lines(writer) => {
                self.selection.add_gist(&mut entry);
                writer.push(entry)?;
            }
        }
        Ok(())
    }

    /// Prints all that is held back.
    fn flush(&mut self, release: Release) -> io::Result<()> {
        if let Some(timeline) = &mut self.timeline {
            timeline.flush(release);
        }
        self.print_ready()?;
        match &mut self.form {
            Form::Rows(out) => out.flush(),
            Form::Lines(writer) => writer.flush(),
        }
    }
}

pub fn run(args: Args) -> CommandResult {
    let is_named_as_ledger = |path: &&PathBuf| path.to_string_lossy().contains(".jsonl");
    let mut others = args.paths.paths.iter().filter(|path| !is_named_as_ledger(path) && path.is_file());
    if let Some(path) = others.find(|path| is_other_data(path)) {
        return Err(Failure::usage(format_args!(
            "{} is no ledger; for the calls that mention it, run `arcaeon-adapter log --grep {}`",
            path.display(),
            shell_words::quote(&path.to_string_lossy())
        )));
    }
    let ledgers = args.paths.inputs()?.originals();
    let selection = Selection::new(args.filters, args.payloads.reader()?, args.payloads.secrets())?;
    let filter = &selection.filter;
    let is_terminal = io::stdout().is_terminal();
    let layout = Layout {
        folds_startup: is_terminal && !args.all,
        is_outline: is_terminal && !filter.conversations.is_empty(),
        names_conversations: filter.conversations.len() != 1,
        names_ledgers: ledgers.len() > 1,
        has_whole_refs: false,
    };
    // A proxy's row belongs to a conversation only through the join.
    let is_joined = !args.json || !filter.conversations.is_empty();
    let timeline = is_joined.then(|| Timeline::new(RoundsAs::OneEntry));
    let form = if args.json {
        Form::Rows(BufWriter::new(io::stdout()))
    } else {
        Form::Lines(Box::new(TimelineWriter::new(anstream::stdout(), layout)))
    };
    let mut printer = Printer { selection, timeline, form, shown: 0, pending: 0 };
    if args.follow {
        return follow(ledgers, printer);
    }
    // On a terminal the lines themselves show the progress, and a line about it would garble them.
    let progress = if is_terminal { ReadProgress::default() } else { ReadProgress::over(&ledgers) };
    let filter = printer.selection.filter.clone();
    let (verdicts, written) =
        stream(&ledgers, &filter, progress.read.clone(), |arrival| printer.take(arrival));
    let written = written.and_then(|()| printer.flush(Release::All));
    drop(progress);
    if printer.pending > 0 {
        warn(format_args!(
            "left out {} of open calls or of a killed recorder, not in the ledger yet; log without --json shows them",
            counted(printer.pending, "row")
        ));
    }
    let exit = query::judge(&verdicts).max(printer.selection.judge_search(is_terminal && !args.json));
    if printer.shown == 0 && !args.json && exit == Exit::Good && written.is_ok() {
        warn("nothing matches");
    }
    outcome::printed(exit, written)
}

fn follow(ledgers: Vec<PathBuf>, mut printer: Printer) -> CommandResult {
    following::check(&ledgers)?;
    // Rows of the period may yet come, so its end leaves out no file.
    let extent = Extent::Period(Period::between(printer.selection.filter.period.since(), None));
    let mut following = Following::new(ledgers.into_iter().map(|path| Follower::new(path.into(), extent)));
    loop {
        for entry in following.poll(|_, _, _| {})? {
            printer.take(Arrival::Entry(entry))?;
        }
        if !following.is_behind() {
            printer.flush(Release::Settled)?;
            printer.selection.judge(false);
            std::thread::sleep(following::INTERVAL);
        }
    }
}
