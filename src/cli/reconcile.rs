//! `reconcile`: check what ran against what the model asked for.

use std::io::Write;

use super::outcome::{self, CommandResult, Exit};
use super::payloads::PayloadFlags;
use super::progress::ReadProgress;
use super::query::{self, Filters, Paths};
use super::selection::Selection;
use super::stderr::warn;
use crate::output::reconcile;
use crate::output::terminal::safe;
use crate::query::reconcile::Reconciliation;
use crate::query::{Merged, RoundsAs, Timeline};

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
    let ledgers = args.paths.inputs()?.originals();
    let mut selection = Selection::new(args.filters, args.payloads.reader()?, args.payloads.secrets())?;
    let progress = ReadProgress::over(&ledgers);
    let mut merged =
        Merged::new(&ledgers, Reconciliation::period_to_read(selection.filter.period), progress.read.clone());
    let mut found = Reconciliation::default();
    for entry in Timeline::new(RoundsAs::OneEntry).over(&mut merged) {
        if selection.accepts(&entry) {
            found.add(entry);
        }
    }
    drop(progress);
    let text = match (args.json, found.is_empty()) {
        (true, _) => format!("{}\n", safe(&reconcile::json(&found).to_string())),
        (false, true) => reconcile::remarks(&found).iter().map(|remark| format!("{remark}\n")).collect(),
        (false, false) => {
            for entry in found.findings.iter_mut().chain(&mut found.rewritten_actions) {
                selection.add_gist(entry);
            }
            reconcile::text(&found)
        }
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
    let exit = exit.max(query::judge(&merged.verdicts())).max(selection.judge_search(false));
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}
