//! `erase`: removes sealed payloads for good, and leaves their rows.

use std::io::{self, Write};
use std::path::PathBuf;

use super::confirm::is_confirmed;
use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads;
use super::query::{Filters, Paths};
use super::reading::{self, BlindSpots};
use super::stderr::warn;
use crate::audit::Audit;
use crate::audit::inputs::Inputs;
use crate::correlate::Joining;
use crate::english::counted;
use crate::evidence;
use crate::ledger::fleet::FleetFolder;
use crate::os::files;
use crate::output::listed::Listed;
use crate::output::payload::Secrets;
use crate::output::terminal::safe;
use crate::output::timeline::{Layout, TimelineWriter};
use crate::query::erasure::{self, ErasurePlan};
use crate::query::{Record, Search};
use crate::recorder::defaults::Defaults;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter erase --identity ~/.keys/payloads.key --grep ada@example.com
  arcaeon-adapter erase --identity ~/.keys/payloads.key --conversation 3f9a61c2 --yes

It cannot reach backups, rows recorded with --raw, or tool names.")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// The age identity that opens the payloads; may be repeated [default: the settings']
    #[arg(long, value_name = "FILE")]
    identity: Vec<PathBuf>,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(args: Args) -> CommandResult {
    let identities = if args.identity.is_empty() { Defaults::read().identities() } else { args.identity };
    if identities.is_empty() {
        return Err(Failure::usage("only the key's holder can erase; give --identity FILE"));
    }
    // A copy of a ledger may have side files of its own.
    let inputs = Inputs { copies: Default::default(), shows_repeats: true, ..args.paths.files("erase")? };
    let mut search = Search::new(args.filters.filter(&inputs)?, payloads::reader(&identities)?);
    // All rows are read whatever the period, to learn which payloads none of them names.
    let record =
        Record::read(&Audit::default(), &inputs, Joining::WithinSeams, &mut search.payloads, |_, _, _| {})?;
    search.calls_without_place = record.calls_without_place(&search.filter);
    let plan = show_plan(&record, &inputs.ledgers, &mut search)?;
    let exits = [
        reading::warn_of_ledgers(&record.audited),
        BlindSpots::default().warn(&search, false),
        warn_of_limits(&plan),
    ];
    let mut exit = exits.into_iter().fold(Exit::Good, Exit::max);
    if plan.digests.is_empty() {
        warn("no sealed payload that can be opened matches, so nothing was erased");
        return Ok(exit);
    }
    let count = counted(plan.count(), "payload");
    if !args.yes && !is_confirmed(&format!("Erase {count} for good? [y/N] ")) {
        return Err(Failure::usage("nothing was erased; answer y, or give --yes"));
    }
    let (erased, failures) = plan.carry_out(&search.payloads.side_files.identities);
    for (side_file, error) in failures {
        warn(format_args!("cannot erase from {}: {error}", side_file.display()));
        exit = exit.max(Exit::CouldNotLook);
    }
    for fleet in erased
        .iter()
        .filter(|(ledger, _)| FleetFolder::is_roster(ledger))
        .filter_map(|(roster, _)| FleetFolder::at(files::folder(roster)))
    {
        if let Err(error) = evidence::sign_roster(&fleet) {
            warn(format_args!("the erasure is not signed yet, and will be by the collector: {error}"));
        }
    }
    let report = |(ledger, count): (PathBuf, u64)| {
        let ledger = ledger.to_string_lossy();
        writeln!(
            io::stdout(),
            "erased {}, as {} now declares; backups are not reached",
            counted(count, "payload"),
            safe(&ledger)
        )
    };
    outcome::printed(exit, erased.into_iter().try_for_each(report))
}

/// Prints a line for each action that has something to erase, and then for each that is undecided.
fn show_plan(record: &Record, ledgers: &[PathBuf], search: &mut Search) -> Result<ErasurePlan, Failure> {
    // A closed pipe must not pass for success, as it does where the output is all that a command is for.
    let unwritten =
        |error| Failure::could_not_look(format_args!("nothing was erased: cannot write the output: {error}"));
    let layout = Layout { names_conversations: true, names_ledgers: ledgers.len() > 1, ..Layout::default() };
    let mut writer = TimelineWriter::new(anstream::stdout(), layout);
    let plan = erasure::plan(&record.timeline, ledgers, search, |action, payloads| {
        writer.push(Listed::new(action, payloads, Secrets::Masked)).map_err(unwritten)
    })?;
    let mut show_rest = || {
        writer.flush()?;
        if plan.unnamed > 0 {
            writeln!(io::stdout(), "and {} that no row here names", counted(plan.unnamed, "payload"))?;
        }
        if !plan.undecided.is_empty() {
            writeln!(io::stdout(), "\nUndecided, and so not erased:")?;
        }
        for action in &plan.undecided {
            writer.push(Listed::new(action.clone(), &mut search.payloads, Secrets::Masked))?;
        }
        writer.flush()
    };
    show_rest().map_err(unwritten)?;
    Ok(plan)
}

/// Says what the filters chose and `erase` cannot remove.
fn warn_of_limits(plan: &ErasurePlan) -> Exit {
    let undecided = plan.undecided.len() as u64;
    if undecided > 0 {
        warn(format_args!(
            "could not decide about {}, which may be of another call or conversation, and whose payloads stay; look at each \
             with `show REF`, and choose by its --session or with --grep",
            counted(undecided, "record")
        ));
    }
    if plan.unnamed_undecided > 0 {
        warn(format_args!(
            "could not decide about {} that no row names, which may hold the result of a chosen call; give --grep alone, or \
             choose the whole --session",
            counted(plan.unnamed_undecided, "payload")
        ));
    }
    if plan.raw > 0 {
        warn(format_args!(
            "--raw has chained the payloads of {} for ever, and they cannot be erased",
            counted(plan.raw, "matching row")
        ));
    }
    if plan.unsealed > 0 {
        warn(format_args!(
            "the plain digests of {} stay, and still confirm a right guess",
            counted(plan.unsealed, "matching row")
        ));
    }
    if plan.unexamined > 0 {
        warn(format_args!(
            "left out the side files of {} with no row here; give any rotated files too",
            counted(plan.unexamined, "session")
        ));
    }
    if plan.open > 0 {
        warn(format_args!(
            "{} may yet get a result; run this again after that",
            counted(plan.open, "open call")
        ));
    }
    if plan.raw + undecided + plan.unnamed_undecided > 0 { Exit::CouldNotLook } else { Exit::Good }
}
