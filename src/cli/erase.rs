//! `erase`: removes sealed payloads for good, and leaves their rows.

use std::collections::BTreeMap;
use std::convert::Infallible;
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
use crate::query::erasure::{Accounts, Census, Choices, Plan, for_each_unjoined};
use crate::query::{Entry, Merged};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter erase --identity ~/.keys/payloads.key --grep ada@example.com
  arcaeon-adapter erase --identity ~/.keys/payloads.key --conversation 3f9a61c2 --yes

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
    let choices = choose(&mut selection, &ledgers);
    // All rows are read whatever the period, to learn which payloads none of them names.
    let mut merged = Merged::new(&ledgers, Period::ALL, Default::default());
    // A closed pipe must not pass for success, as it does where the output is all that a command is for.
    let (plan, undecided) = show_plan(&mut merged, &choices, &mut selection, &ledgers).map_err(|error| {
        Failure::could_not_look(format_args!("nothing was erased: cannot write the output: {error}"))
    })?;
    let exit =
        query::judge(&merged.verdicts()).max(selection.judge(false)).max(warn_of_limits(&plan, undecided));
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
    for (side_file, digests) in plan.in_order() {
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

/// Reads the ledgers once, and keeps little of each row. What another seam says of a call may stand anywhere in them.
fn choose(selection: &mut Selection, ledgers: &[PathBuf]) -> Choices {
    let mut accounts = Accounts::new(&selection.filter);
    let Ok(()) = for_each_unjoined(Merged::new(ledgers, Period::ALL, Default::default()), |entry| {
        // This has the selection note what it cannot search.
        selection.accepts(&entry);
        accounts.add(entry, &mut selection.reader);
        Ok::<_, Infallible>(())
    });
    Choices::new(accounts, &mut selection.reader)
}

/// Prints a line for each entry that has something to erase, and then for each that is undecided. Returns the number of those too.
fn show_plan(
    merged: &mut Merged,
    choices: &Choices,
    selection: &mut Selection,
    ledgers: &[PathBuf],
) -> io::Result<(Plan, u64)> {
    let layout = Layout { names_conversations: true, names_ledgers: ledgers.len() > 1, ..Layout::default() };
    let mut writer = TimelineWriter::new(anstream::stdout(), layout);
    let mut census = Census::default();
    let mut plan = Plan::default();
    let mut undecided = Vec::<Entry>::new();
    for_each_unjoined(merged.inspect(|entry| census.add(entry)), |entry| {
        for (mut part, choice) in choices.of(entry) {
            if plan.add(&part, choice, &mut selection.reader) {
                selection.add_gist(&mut part);
                if choice.is_chosen() { writer.push(part)? } else { undecided.push(part) }
            }
        }
        io::Result::Ok(())
    })?;
    writer.flush()?;
    let rowless = census.add_rowless(ledgers);
    let everywhere = selection.filter.only_grep();
    plan.unexamined = if everywhere.is_some() { 0 } else { rowless };
    plan.add_unnamed(census, everywhere, &mut selection.reader);
    if plan.unnamed > 0 {
        writeln!(io::stdout(), "and {} that no row here names", counted(plan.unnamed, "payload"))?;
    }
    let count = undecided.len() as u64;
    if count > 0 {
        writeln!(io::stdout(), "\nUndecided, and so not erased:")?;
        undecided.into_iter().try_for_each(|entry| writer.push(entry))?;
        writer.flush()?;
    }
    Ok((plan, count))
}

/// Says what the filters chose and `erase` cannot remove.
fn warn_of_limits(plan: &Plan, undecided: u64) -> Exit {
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
