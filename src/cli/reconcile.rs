//! `reconcile`: check what ran against what the model asked for.

use std::io::Write;

use super::outcome::{self, CommandResult, Exit};
use super::payloads::PayloadFlags;
use super::query::{Filters, Paths};
use super::reading;
use super::stderr::warn;
use crate::audit::Audit;
use crate::correlate::Joining;
use crate::output::listed::Listed;
use crate::output::reconcile;
use crate::output::terminal::safe;
use crate::query::reconciliation::Reconciliation;
use crate::query::{Record, Search};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter reconcile
  arcaeon-adapter reconcile --since today --json ledgers/

It exits 0 if the two sides agree, 1 on a finding, and 3 if there is nothing to compare.")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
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
    let mut search = Search::new(args.filters.filter(&inputs)?, args.payloads.reader()?);
    let audit = Audit { margin: Record::COMPARISON_MARGIN_MS, ..Audit::default() };
    let record = reading::open(audit, &inputs, &mut search, Joining::Requests)?;
    let found = Reconciliation::of(&record.timeline, &mut search)?;
    let text = match (args.json, found.is_empty()) {
        (true, _) => format!("{}\n", safe(&reconcile::json(&found).to_string())),
        (false, true) => reconcile::remarks(&found).iter().map(|remark| format!("{remark}\n")).collect(),
        (false, false) => reconcile::text(&found, |action| {
            Listed::new(action, &mut search.payloads, args.payloads.secrets())
        }),
    };
    let exit = if found.is_empty() {
        warn(
            "nothing to compare: these rows hold no proposal. Start the agent with `arcaeon-adapter run -- AGENT`, or widen any filters",
        );
        Exit::CouldNotLook
    } else if found.finding_count() > 0 {
        Exit::Bad
    } else {
        Exit::Good
    };
    let exit =
        exit.max(reading::warn_of_ledgers(&record.audited)).max(reading::warn_of_search(&search, false));
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}
