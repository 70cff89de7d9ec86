//! `prune`: let a log's oldest segments expire, or only their sealed payloads.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::confirm::is_confirmed;
use super::outcome::{self, CommandResult, Exit, Failure};
use super::pin::ledger_or_default;
use super::progress::ReadProgress;
use crate::english::counted;
use crate::format::PruneScope;
use crate::ledger::read::Opener;
use crate::os::clock;
use crate::output::terminal::safe;
use crate::query::when;
use crate::retention::prune::{PruneError, PrunePlan, Removal, Request};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("age").required(true).multiple(true), after_help = "Examples:
  arcaeon-adapter prune --older-than 180d
  arcaeon-adapter prune seam.log.jsonl --payloads-older-than 30d --yes

Only closed segments expire, so rotate first. It cannot reach backups or packs.")]
pub struct Args {
    /// The ledger [default: your per-user ledger]
    ledger: Option<PathBuf>,
    /// Remove the segments whose rows are all this old, such as 12h, 180d or 52w, with their sealed payloads
    #[arg(long, value_name = "AGE", group = "age", value_parser = age)]
    older_than: Option<Age>,
    /// Remove only the sealed payloads of such segments
    #[arg(long, value_name = "AGE", group = "age", value_parser = age)]
    payloads_older_than: Option<Age>,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Also remove segments that are damaged, misdated, or not seen by a witness; the log records that
    #[arg(long)]
    force: bool,
}

#[derive(Clone)]
struct Age {
    text: String,
    millis: i64,
}

fn age(text: &str) -> Result<Age, &'static str> {
    let millis = when::age(text).ok_or("give a number and s, m (minutes), h, d or w, as in 180d")?;
    Ok(Age { text: text.into(), millis })
}

pub fn run(args: Args) -> CommandResult {
    let ledger = ledger_or_default(args.ledger.clone())?;
    let failed =
        |error: PruneError| Failure::because(format_args!("cannot prune {}", ledger.display()), error);
    let plans = plan(&ledger, &args).map_err(failed)?;
    // A closed pipe must not pass for success, as it does where the output is all that a command is for.
    show(&plans).map_err(|error| {
        Failure::could_not_look(format_args!("nothing was pruned: cannot write the output: {error}"))
    })?;
    let removals: Vec<_> = plans.iter().flat_map(|plan| &plan.removal).collect();
    if removals.is_empty() {
        return Ok(Exit::Good);
    }
    if !args.yes && !is_confirmed("Remove that for good? [y/N] ") {
        return Err(Failure::usage("nothing was pruned; answer y, or give --yes"));
    }
    removals.into_iter().try_for_each(Removal::carry_out).map_err(failed)?;
    let done = format!("pruned, as {} now declares; backups are not reached", ledger.display());
    outcome::print_line(Exit::Good, &done)
}

fn plan(ledger: &Path, args: &Args) -> Result<Vec<PrunePlan>, PruneError> {
    let paths = [ledger.into()];
    let progress = ReadProgress::over(&paths);
    let opener = Opener::of(&paths, progress.read.clone());
    let mut plans = Vec::new();
    let mut gone = 0;
    for (scope, age) in
        [(PruneScope::Segments, &args.older_than), (PruneScope::Payloads, &args.payloads_older_than)]
    {
        let Some(Age { text, millis }) = age else { continue };
        let cutoff = clock::now().saturating_sub(*millis);
        let request = Request { scope, cutoff, older_than: text.clone(), force: args.force };
        let plan = PrunePlan::make(ledger, &request, gone, &opener)?;
        gone = plan.removal.as_ref().map_or(gone, |removal| *removal.row.segments.end());
        plans.push(plan);
    }
    Ok(plans)
}

fn show(plans: &[PrunePlan]) -> io::Result<()> {
    let mut lines = Vec::new();
    for PrunePlan { removal, kept } in plans {
        lines.extend(removal.as_ref().map(describe));
        lines.extend(
            kept.as_ref().map(|(segment, need)| format!("keeps segment {segment} and all after it: {need}")),
        );
    }
    if lines.is_empty() {
        lines.push("nothing to prune: no closed segment that has anything left to remove is that old".into());
    }
    lines.iter().try_for_each(|line| writeln!(io::stdout(), "{}", safe(line)))
}

fn describe(removal: &Removal) -> String {
    let until = crate::format::time::utc(removal.row.period.last);
    let rows = format!("{}: {} up to {until}", removal.segments(), counted(removal.rows, "row"));
    let payloads = format!("the sealed payloads of {}", counted(removal.sessions_with_payloads(), "session"));
    let forced = removal.row.forced.as_ref().map(|why| format!(", although {why}")).unwrap_or_default();
    match removal.row.scope {
        PruneScope::Segments if removal.sessions_with_payloads() == 0 => {
            format!("would remove {rows}{forced}")
        }
        PruneScope::Segments => format!("would remove {rows}, with {payloads}{forced}"),
        PruneScope::Payloads => format!("would remove {payloads}, and keep their rows, in {rows}"),
    }
}
