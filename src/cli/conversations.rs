//! `conversations`: the latest conversations, newest first.

use std::io::Write;
use std::num::NonZeroUsize;

use super::outcome::{self, CommandResult, Exit};
use super::payloads::PayloadFlags;
use super::progress::ReadProgress;
use super::query::{Filters, Paths};
use super::reading;
use super::stderr::warn;
use crate::audit::Audit;
use crate::output::conversations::{self, ListedConversation};
use crate::query::Search;
use crate::query::conversations::Listing;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter conversations
  arcaeon-adapter conversations --here --since monday
  arcaeon-adapter conversations --grep legacy.py --json

A conversation is listed if any of its actions passes the filters. Its counts are those of all its actions.")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// List at most this many
    #[arg(long, short = 'n', value_name = "N", default_value = "20")]
    limit: NonZeroUsize,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    payloads: PayloadFlags,
}

pub fn run(args: Args) -> CommandResult {
    let inputs = args.paths.inputs()?;
    let mut search = Search::new(args.filters.filter(&inputs)?, args.payloads.reader()?);
    let progress = ReadProgress::over(&inputs.ledgers);
    let audit = Audit { bytes_read: progress.read.clone(), ..Audit::default() };
    let Listing { record, conversations, has_more } =
        Listing::read(audit, &inputs, &mut search, args.limit.get())?;
    drop(progress);
    search.calls_without_place = record.calls_without_place(&search.filter);
    let list =
        |one| ListedConversation::new(one, &record.timeline, &mut search.payloads, args.payloads.secrets());
    let listed = conversations.iter().map(list).collect::<Result<Vec<_>, _>>()?;
    let text = match reading::terminal_columns() {
        _ if args.json || listed.is_empty() => listed.iter().map(conversations::json_line).collect(),
        Some(columns) => conversations::for_terminal(&listed, columns),
        None => conversations::for_pipe(&listed),
    };
    let written = anstream::stdout().write_all(text.as_bytes());
    if has_more {
        warn(format_args!("these are the latest {}; --limit N lists more", args.limit));
    }
    let exit = reading::warn_of_ledgers(&record.audited).max(reading::warn_of_search(&search, false));
    if listed.is_empty() && exit == Exit::Good {
        warn("no conversation matches; only hooks and a gateway know of conversations");
    }
    outcome::printed(exit, written)
}
