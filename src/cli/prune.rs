//! `prune`: let a log's oldest segments expire, or only their sealed payloads.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::confirm::is_confirmed;
use super::outcome::{self, CommandResult, Exit, Failure};
use super::pin::ledger_or_default;
use super::progress::ReadProgress;
use crate::english::counted;
use crate::format::{Age, MachineName, PruneScope};
use crate::ledger::fleet::FleetFolder;
use crate::ledger::read::Opener;
use crate::ledger::roster_file::RosterFile;
use crate::output::terminal::safe;
use crate::recorder::defaults::Defaults;
use crate::retention::collected::EndedLog;
use crate::retention::prune::{PruneError, PrunePlan, Removal, Request};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("age").required(true).multiple(true), after_help = "Examples:
  arcaeon-adapter prune --older-than 180d
  arcaeon-adapter prune seam.log.jsonl --payloads-older-than 30d --yes

Only closed segments expire, so rotate first. It cannot reach backups or packs.")]
pub struct Args {
    /// The ledger, or a collector's folder [default: your per-user ledger]
    ledger: Option<PathBuf>,
    /// Remove the segments whose rows are all this old, such as 12h, 180d or 52w, with their sealed payloads
    #[arg(long, value_name = "AGE", group = "age")]
    older_than: Option<Age>,
    /// Remove only the sealed payloads of such segments
    #[arg(long, value_name = "AGE", group = "age")]
    payloads_older_than: Option<Age>,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Also remove segments that are damaged, misdated, or not seen by a witness or the collector; the log records that
    #[arg(long)]
    force: bool,
}

/// One log, with what is to go of it.
struct LogPlan {
    ledger: PathBuf,
    /// At a collector, a log that has ended expires with its active file.
    ended: Option<EndedLog>,
    plans: Vec<PrunePlan>,
}

pub fn run(args: Args) -> CommandResult {
    let fleet = args.ledger.as_deref().and_then(FleetFolder::around).filter(|(folder, _)| !folder.is_pack);
    let (logs, declarer, mut exit) = match &fleet {
        Some((folder, machine)) => {
            let (logs, exit) = plan_fleet(folder, machine.as_ref(), &args)?;
            (logs, folder.roster(), exit)
        }
        None => {
            let ledger = ledger_or_default(args.ledger.clone())?;
            let plans = plan(&ledger, &args, None).map_err(|error| failed(&ledger, error))?;
            let declarer = FleetFolder::holding(&ledger).map_or(ledger.clone(), |folder| folder.roster());
            (vec![LogPlan { ledger, ended: None, plans }], declarer, Exit::Good)
        }
    };
    // A closed pipe must not pass for success, as it does where the output is all that a command is for.
    show(&logs, fleet.is_some()).map_err(|error| {
        Failure::could_not_look(format_args!("nothing was pruned: cannot write the output: {error}"))
    })?;
    if !logs.iter().any(LogPlan::removes_any) {
        return Ok(exit);
    }
    if !args.yes && !is_confirmed("Remove that for good? [y/N] ") {
        return Err(Failure::usage("nothing was pruned; answer y, or give --yes"));
    }
    for log in &logs {
        match log.carry_out() {
            Err(error) if fleet.is_some() => exit = exit.max(failed(&log.ledger, error).warn()),
            done => done.map_err(|error| failed(&log.ledger, error))?,
        }
    }
    outcome::print_line(
        exit,
        &format!("pruned, as {} now declares; backups are not reached", declarer.display()),
    )
}

fn failed(ledger: &Path, error: PruneError) -> Failure {
    Failure::because(format_args!("cannot prune {}", ledger.display()), error)
}

impl Args {
    fn requests(&self) -> impl Iterator<Item = Request> {
        let has_collector = Defaults::read().shipping().is_some();
        let ages =
            [(PruneScope::Segments, &self.older_than), (PruneScope::Payloads, &self.payloads_older_than)];
        let request = move |(scope, age): (_, &Option<Age>)| {
            Some(Request { force: self.force, has_collector, ..Request::new(scope, age.as_ref()?) })
        };
        ages.into_iter().filter_map(request)
    }
}

/// `ended` is what goes of the log as a whole, if anything does.
fn plan(ledger: &Path, args: &Args, ended: Option<PruneScope>) -> Result<Vec<PrunePlan>, PruneError> {
    let paths = [ledger.into()];
    let progress = ReadProgress::over(&paths);
    let opener = Opener::of(&paths, progress.read.clone());
    let mut plans = Vec::new();
    let mut gone = 0;
    for request in args.requests().take_while(|request| Some(request.scope) != ended) {
        let plan = PrunePlan::make(ledger, &request, gone, &opener)?;
        gone = plan.removal.as_ref().map_or(gone, |removal| *removal.row.segments.end());
        plans.push(plan);
    }
    Ok(plans)
}

/// One log that cannot be pruned is named, and does not hold up the others.
fn plan_fleet(
    folder: &FleetFolder,
    only: Option<&MachineName>,
    args: &Args,
) -> Result<(Vec<LogPlan>, Exit), Failure> {
    let roster =
        RosterFile::read(folder).map_err(|error| Failure::of_file("read", &folder.roster(), &error))?.roster;
    let (mut logs, mut exit) = (Vec::new(), Exit::Good);
    for machine in roster.machines().filter(|machine| only.is_none_or(|only| *only == machine.name)) {
        for log in &machine.logs {
            let ledger = folder.log(&machine.name, log.start.log);
            let ended = args.requests().find_map(|request| {
                EndedLog::find(folder, (machine, log), request.scope, request.cutoff, &request.older_than)
            });
            let plans = match log.is_pruned_whole() || log.heads.is_empty() {
                true => Ok(Vec::new()),
                false => plan(&ledger, args, ended.as_ref().map(|ended| ended.prune.scope)),
            };
            match plans {
                Ok(plans) => logs.push(LogPlan { ledger, ended, plans }),
                Err(error) => exit = exit.max(failed(&ledger, error).warn()),
            }
        }
    }
    Ok((logs, exit))
}

impl LogPlan {
    fn removals(&self) -> impl Iterator<Item = &Removal> {
        self.plans.iter().flat_map(|plan| &plan.removal)
    }

    fn removes_any(&self) -> bool {
        self.ended.is_some() || self.removals().next().is_some()
    }

    fn carry_out(&self) -> Result<(), PruneError> {
        self.removals().try_for_each(Removal::carry_out)?;
        Ok(self.ended.as_ref().map_or(Ok(()), EndedLog::carry_out)?)
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for PrunePlan { removal, kept } in &self.plans {
            lines.extend(removal.as_ref().map(describe));
            lines.extend(
                kept.as_ref()
                    .map(|(segment, need)| format!("keeps segment {segment} and all after it: {need}")),
            );
        }
        lines.extend(self.ended.as_ref().map(|ended| {
            let what = if ended.prune.scope == PruneScope::Segments { "all" } else { "the sealed payloads" };
            format!(
                "would remove {what} of this log, which ended at {}",
                crate::format::time::utc(ended.prune.period.last)
            )
        }));
        lines
    }
}

fn show(logs: &[LogPlan], names_ledgers: bool) -> io::Result<()> {
    let named =
        |log: &LogPlan, line| if names_ledgers { format!("{}: {line}", log.ledger.display()) } else { line };
    let mut lines =
        Vec::from_iter(logs.iter().flat_map(|log| log.lines().into_iter().map(|line| named(log, line))));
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
