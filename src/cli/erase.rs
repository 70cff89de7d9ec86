//! `erase`: removes sealed payloads for good, and leaves their rows.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use super::confirm::is_confirmed;
use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads;
use super::query::{self, Filters, Paths};
use super::selection::Selection;
use super::stderr::warn;
use crate::english::counted;
use crate::format::time::Period;
use crate::ledger::erase::erase;
use crate::ledger::sealed::Identities;
use crate::output::payload::Secrets;
use crate::output::terminal::safe;
use crate::output::timeline::{Layout, TimelineWriter};
use crate::query::erasure::{Census, Plan};
use crate::query::{Merged, RoundsAs, Timeline};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter erase --identity payloads.key --grep ada@example.com
  arcaeon-adapter erase --identity payloads.key --conversation 3f9a61c2 --yes

It cannot reach backups, rows recorded with --raw, servers' commands or tool names.")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// The age identity that opens the payloads; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    identity: Vec<PathBuf>,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(args: Args) -> CommandResult {
    let ledgers = args.paths.files("erase")?.ledgers;
    let mut selection = Selection::new(args.filters, payloads::reader(&args.identity)?, Secrets::Masked)?;
    // All rows are read whatever the period, to learn which payloads none of them names.
    let mut merged = Merged::new(&ledgers, Period::ALL, Default::default());
    // A closed pipe must not pass for success, as it does where the output is all that a command is for.
    let plan = show_plan(&mut merged, &mut selection, &ledgers).map_err(|error| {
        Failure::could_not_look(format_args!("nothing was erased: cannot write the output: {error}"))
    })?;
    let exit = query::judge(&merged.verdicts()).max(selection.judge(false)).max(warn_of_limits(&plan));
    if plan.digests.is_empty() {
        warn("no sealed payload that can be opened matches, so nothing was erased");
        return Ok(exit);
    }
    let count = counted(plan.count(), "payload");
    if !args.yes && !is_confirmed(&format!("Erase {count} for good? [y/N] ")) {
        return Err(Failure::usage("nothing was erased; answer y, or give --yes"));
    }
    carry_out(&plan, &selection.reader.side_files.identities, exit)
}

/// One side file that fails does not keep the others from being done. `exit` is the verdict so far.
fn carry_out(plan: &Plan, identities: &Identities, mut exit: Exit) -> CommandResult {
    // How many payloads each ledger has declared erased.
    let mut erased = BTreeMap::<PathBuf, u64>::new();
    for (side_file, digests) in &plan.digests {
        match erase(side_file, digests, identities) {
            Ok(ledger) => *erased.entry(ledger).or_default() += digests.len() as u64,
            Err(error) => {
                warn(format_args!("cannot erase from {}: {error}", side_file.display()));
                exit = exit.max(Exit::CouldNotLook);
            }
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

/// Prints a line for each entry that has something to erase.
fn show_plan(merged: &mut Merged, selection: &mut Selection, ledgers: &[PathBuf]) -> io::Result<Plan> {
    let layout = Layout { names_conversations: true, names_ledgers: ledgers.len() > 1, ..Layout::default() };
    let mut writer = TimelineWriter::new(anstream::stdout(), layout);
    let mut census = Census::default();
    let mut plan = Plan::default();
    for mut entry in Timeline::new(RoundsAs::OneEntry).over(merged.inspect(|entry| census.add(entry))) {
        // `log` has no need to show such a row again, but it names payloads of its own.
        entry.is_repeat = false;
        // Text in one call must not cost another its payloads.
        let is_two_calls = selection.filter.reads_payloads() && selection.reader.is_misjoined(&entry);
        for mut entry in if is_two_calls { entry.split_views() } else { vec![entry] } {
            if selection.accepts(&entry) && plan.add(&entry, &mut selection.reader) {
                selection.add_gist(&mut entry);
                writer.push(entry)?;
            }
        }
    }
    writer.flush()?;
    let rowless = census.add_rowless(ledgers);
    let everywhere = selection.filter.only_grep();
    plan.unexamined = if everywhere.is_some() { 0 } else { rowless };
    plan.add_unnamed(census, everywhere, &mut selection.reader);
    if plan.unnamed > 0 {
        writeln!(io::stdout(), "and {} that no row here names", counted(plan.unnamed, "payload"))?;
    }
    Ok(plan)
}

/// Says what the filters chose and `erase` cannot remove.
fn warn_of_limits(plan: &Plan) -> Exit {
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
    if plan.raw > 0 { Exit::CouldNotLook } else { Exit::Good }
}
