//! `erase`: removes sealed payloads for good, and leaves their rows.

use std::io::{self, Write};
use std::path::PathBuf;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads;
use super::query::{self, Filters, Paths};
use super::selection::Selection;
use super::stderr::warn;
use crate::english::counted;
use crate::ledger::erase::erase;
use crate::output::payload::Secrets;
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
    let mut merged = Merged::new(&ledgers, Default::default());
    // A closed pipe must not pass for success, as it does where the output is all that a command is for.
    let plan = show_plan(&mut merged, &mut selection, ledgers.len() > 1).map_err(|error| {
        Failure::could_not_look(format_args!("nothing was erased: cannot write the output: {error}"))
    })?;
    let mut exit = query::judge(&merged.verdicts())
        .max(payloads::judge(&selection.reader.troubles, true))
        .max(warn_of_limits(&plan));
    if plan.digests.is_empty() {
        warn("no sealed payload that can be opened matches, so nothing was erased");
        return Ok(exit);
    }
    let count = counted(plan.count(), "payload");
    if !args.yes && !is_confirmed(&format!("Erase {count} for good? [y/N] ")) {
        return Err(Failure::usage("nothing was erased; answer y, or give --yes"));
    }
    let mut erased = 0;
    for (side_file, digests) in &plan.digests {
        match erase(side_file, digests, &selection.reader.side_files.identities) {
            Ok(()) => erased += digests.len() as u64,
            Err(error) => {
                warn(format_args!("cannot erase from {}: {error}", side_file.display()));
                exit = exit.max(Exit::CouldNotLook);
            }
        }
    }
    let summary = if erased == plan.count() { count } else { format!("only {erased} of {count}") };
    outcome::printed(
        exit,
        writeln!(io::stdout(), "erased {summary}; the rows remain, and backups are not reached"),
    )
}

/// Prints a line for each entry that has something to erase.
fn show_plan(merged: &mut Merged, selection: &mut Selection, names_ledgers: bool) -> io::Result<Plan> {
    let layout = Layout { names_conversations: true, names_ledgers, ..Layout::default() };
    let mut writer = TimelineWriter::new(anstream::stdout(), layout);
    let mut census = Census::default();
    let mut plan = Plan::default();
    for mut entry in Timeline::new(RoundsAs::OneEntry).over(merged.inspect(|entry| census.add(entry))) {
        // `log` has no need to show such a row again, but it names payloads of its own.
        entry.is_repeat = false;
        if selection.accepts(&entry) && plan.add(&entry, &mut selection.reader) {
            selection.add_gist(&mut entry);
            writer.push(entry)?;
        }
    }
    writer.flush()?;
    plan.add_unnamed(census, selection.filter.only_grep(), &mut selection.reader);
    if plan.unnamed > 0 {
        writeln!(
            io::stdout(),
            "and {} that no row names, such as a handshake's",
            counted(plan.unnamed, "payload")
        )?;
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
            counted(plan.unsealed, "call")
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

fn is_confirmed(question: &str) -> bool {
    let mut answer = String::new();
    let asked = io::stderr().write_all(question.as_bytes()).and_then(|()| io::stdin().read_line(&mut answer));
    if !answer.ends_with('\n') {
        let _ = io::stderr().write_all(b"\n");
    }
    asked.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
