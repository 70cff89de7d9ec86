//! `log`: what the agent did, as a timeline.

use std::io::{self, Write};
use std::path::PathBuf;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads::PayloadFlags;
use super::progress::ReadProgress;
use super::query::{Filters, Paths};
use super::stderr::warn;
use super::{reading, story};
use crate::audit::Audit;
use crate::audit::inputs::is_other_data;
use crate::correlate::{FactId, Joining};
use crate::english::counted;
use crate::output::listed::Listed;
use crate::output::payload::Secrets;
use crate::output::terminal::safe;
use crate::output::timeline::{Layout, TimelineWriter};
use crate::query::payloads::PayloadReader;
use crate::query::{Action, RowTrust, Search, Timeline};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter log --here --since today
  arcaeon-adapter log --since tuesday --until tuesday --status error,unanswered
  arcaeon-adapter log --conversation last
  arcaeon-adapter log --grep notes.txt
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
    /// On a terminal, print all as when piped: from the start, with the rows of sessions and models, and with every note
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    payloads: PayloadFlags,
}

struct Printer {
    /// `None` if the rows themselves are printed.
    writer: Option<TimelineWriter<anstream::Stdout>>,
    secrets: Secrets,
    shown: u64,
    /// Rows that JSON output leaves out, since they are in no ledger yet.
    pending: u64,
}

impl Printer {
    fn print(&mut self, timeline: &Timeline, leads: &[FactId], search: &mut Search) -> Result<(), Failure> {
        let (has_gists, secrets, is_slow) =
            (self.writer.is_some(), self.secrets, search.filter.reads_payloads());
        let list = |actions: Vec<Action>, payloads: &mut PayloadReader| {
            let listed = |action| {
                if has_gists { Listed::new(action, payloads, secrets) } else { Listed::without_gist(action) }
            };
            Vec::from_iter(actions.into_iter().map(listed))
        };
        search.run(timeline, leads, list, |lines| {
            self.shown += lines.len() as u64;
            let Some(writer) = &mut self.writer else { return Ok::<_, Failure>(self.print_rows(&lines)?) };
            lines.into_iter().try_for_each(|line| writer.push(line))?;
            is_slow.then(|| writer.flush()).transpose()?;
            Ok(())
        })?;
        Ok(self.writer.as_mut().map_or(Ok(()), TimelineWriter::flush)?)
    }

    fn print_rows(&mut self, lines: &[Listed]) -> io::Result<()> {
        let (pending, landed): (Vec<_>, Vec<_>) =
            lines.iter().flat_map(|line| &line.action.rows).partition(|row| row.trust == RowTrust::Pending);
        self.pending += pending.len() as u64;
        let text: String = landed
            .iter()
            .map(|row| safe(&row.text().replace(['\t', '\r'], " ")).into_owned() + "\n")
            .collect();
        io::stdout().write_all(text.as_bytes())
    }
}

pub fn run(args: Args) -> CommandResult {
    let is_named_as_ledger = |path: &&PathBuf| path.to_string_lossy().contains(".jsonl");
    let mut others = args.paths.paths.iter().filter(|path| !is_named_as_ledger(path) && path.is_file());
    if let Some(path) = others.find(|path| is_other_data(path)) {
        return Err(Failure::usage(format_args!(
            "{} is no ledger; for the calls that changed it run `arcaeon-adapter why {name}`, and for those that mention it \
             `arcaeon-adapter log --grep {name}`",
            path.display(),
            name = shell_words::quote(&path.to_string_lossy())
        )));
    }
    let inputs = args.paths.inputs()?;
    let ledgers = inputs.originals();
    let mut search = Search::new(args.filters.filter(&inputs)?, args.payloads.reader()?);
    let (filter, columns) = (&search.filter, reading::terminal_columns());
    if let Some(columns) = columns.filter(|_| !args.json && !args.all) {
        return story::run(&inputs, search, args.payloads.secrets(), columns, args.follow);
    }
    let layout = Layout {
        names_conversations: filter.conversations.len() != 1,
        names_ledgers: ledgers.len() > 1,
        has_whole_refs: false,
    };
    // A proxy's row belongs to a conversation only through the join.
    let joining =
        if args.json && filter.conversations.is_empty() { Joining::Nothing } else { Joining::Requests };
    let writer = (!args.json).then(|| TimelineWriter::new(anstream::stdout(), layout));
    let mut printer = Printer { writer, secrets: args.payloads.secrets(), shown: 0, pending: 0 };
    if args.follow {
        return reading::follow(&ledgers, joining, search, |timeline, leads, search| {
            printer.print(timeline, &leads, search)
        });
    }
    let record = reading::open(Audit::default(), &inputs, &mut search, joining)?;
    let leads = search.select(&record.timeline, |_| true);
    let progress = search.filter.reads_payloads().then(|| ReadProgress::of_search(&search, leads.len()));
    let written = printer.print(&record.timeline, &leads, &mut search);
    drop(progress);
    if printer.pending > 0 {
        warn(format_args!(
            "left out {} of open calls or of a killed recorder, not in the ledger yet; log without --json shows them",
            counted(printer.pending, "row")
        ));
    }
    let exit = reading::warn_of_ledgers(&record.audited)
        .max(reading::warn_of_search(&search, columns.is_some() && !args.json));
    if printer.shown == 0 && !args.json && exit == Exit::Good && written.is_ok() {
        warn("nothing matches");
    }
    outcome::printed(exit, written)
}
