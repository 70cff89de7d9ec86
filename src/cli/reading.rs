//! What the commands that list actions share: how they open their ledgers, and what they say on stderr beside their output.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::outcome::{CommandResult, Exit, Failure};
use super::payloads;
use super::progress::ReadProgress;
use super::stderr::warn;
use crate::audit::inputs::Inputs;
use crate::audit::{Audit, Audited};
use crate::correlate::{FactId, Joining};
use crate::english::counted;
use crate::format::time::Period;
use crate::ledger::read::ReadError;
use crate::ledger::read::log::{Change, Extent};
use crate::ledger::sealed::Unopened;
use crate::output::verdict;
use crate::query::{DigestsOnly, FileCalls, Follower, Notice, Record, Search, Timeline};
use crate::recorder::defaults::default_ledger;

/// Stands for the conversation that was active last.
pub const LAST: &str = "last";
/// Longer lines are hard to read, and shorter ones have no room for what a call did.
const WIDEST: usize = 100;
const NARROWEST: usize = 50;

/// Opens the record that a search needs, and shows the progress of that.
pub fn open(audit: Audit, inputs: &Inputs, search: &mut Search, joining: Joining) -> Result<Record, Failure> {
    let progress = ReadProgress::over(&inputs.ledgers);
    let audit = Audit { bytes_read: progress.read.clone(), ..audit };
    let record = Record::open(audit, inputs, &search.filter, joining, &mut search.payloads)?;
    search.calls_without_place = record.calls_without_place(&search.filter);
    Ok(record)
}

/// How many columns a screen for a person may fill. `None` if the output is no terminal.
pub fn terminal_columns() -> Option<usize> {
    let width = terminal_size::terminal_size_of(io::stdout()).map_or(80, |(width, _)| width.0.into());
    io::stdout().is_terminal().then_some(width.clamp(NARROWEST, WIDEST))
}

/// The failure of a reader that has not found the conversation which was `given`.
pub fn no_conversation(record: &Record, given: &str, search: &Search) -> Failure {
    let place = if search.filter.here.is_some() { " here" } else { "" };
    let message = match given {
        LAST => format!(
            "no conversation has been recorded{place}; `arcaeon-adapter status` says what is recorded"
        ),
        _ => format!(
            "no call or conversation{place} is called {given}; give a REF that log prints, or an id that conversations does"
        ),
    };
    let trust = warn_of_ledgers(&record.audited);
    Failure::new(if trust == Exit::Good { Exit::Usage } else { trust }, message)
}

/// Says what is wrong with the ledgers that were read, and returns whether their rows can be trusted.
pub fn warn_of_ledgers(audited: &Audited) -> Exit {
    for ledger in &audited.ledgers {
        let is_absent = matches!(ledger.read, Err(ReadError::Missing))
            && !ledger.shows_removal()
            && !ledger.awaits_first_row;
        if is_absent && default_ledger().is_ok_and(|own| own == ledger.path) {
            let next = "run `arcaeon-adapter setup`, and restart your agent";
            warn(format_args!("your ledger, {}, does not exist yet; {next}", ledger.name()));
        } else {
            verdict::warnings(ledger).iter().for_each(warn);
        }
    }
    // A roster's findings are for `verify` and `fleet`. But a reader must not be silent about a log that it should have read.
    let missing = audited.machines.iter().filter(|machine| machine.lacks_a_log);
    let missing = missing.inspect(|machine| {
        warn(format_args!("a log of {} is missing; run verify for details", machine.name))
    });
    if missing.count() > 0 { Exit::Bad } else { audited.trust().into() }
}

/// What has been said of all that a search could not look into. A follower says each thing only once.
#[derive(Default)]
pub struct BlindSpots {
    has_told_of_digests: bool,
    has_told_of_file: bool,
    troubles_told: usize,
}

impl BlindSpots {
    /// `shows_payloads` says that the user expects to see some, and so should be told why there are none.
    pub fn warn(&mut self, search: &Search, shows_payloads: bool) -> Exit {
        let (is_grep, DigestsOnly { calls, of_calls, .. }) =
            (search.filter.grep.is_some(), search.digests_only);
        let is_worth_saying = calls > 0 && (is_grep || (shows_payloads && calls == of_calls));
        if is_worth_saying && !std::mem::replace(&mut self.has_told_of_digests, true) {
            warn(format_args!(
                "only digests were kept of {}, and digests cannot be {}; `setup` keeps payloads from now on, as --seal RECIPIENT and --raw do",
                counted(calls, "call"),
                if is_grep { "searched" } else { "shown as payloads" }
            ));
        }
        if search.file_calls.unseen > 0 && !std::mem::replace(&mut self.has_told_of_file, true) {
            let calls = counted(search.file_calls.unseen, "call");
            warn(format_args!(
                "--file could not look into {calls}; `arcaeon-adapter why PATH` gives the reasons"
            ));
        }
        if search.calls_without_place > 0 {
            let calls = counted(search.calls_without_place, "call");
            warn(format_args!("--here leaves out {calls} whose directory no hook has recorded"));
        }
        let troubles = &search.payloads.troubles;
        let told = std::mem::replace(&mut self.troubles_told, troubles.len());
        payloads::judge(&troubles[told..], shows_payloads || search.filter.reads_payloads())
    }
}

/// For a command whose answer is what it found. A search that could not look into every payload does not show that nothing else matches.
pub fn warn_of_search(search: &Search, shows_payloads: bool) -> Exit {
    let exit = BlindSpots::default().warn(search, shows_payloads);
    let (is_grep, DigestsOnly { calls, prompts, .. }) = (search.filter.grep.is_some(), search.digests_only);
    if is_grep && prompts > 0 && calls == 0 {
        warn(
            "only digests were kept of some prompts, and digests cannot be searched; record with --seal RECIPIENT or --raw",
        );
    }
    let is_unsearched = |trouble: &Unopened| matches!(trouble, Unopened::NoIdentity | Unopened::Shipped);
    let lacked_payloads =
        search.filter.reads_payloads() && search.payloads.troubles.iter().any(is_unsearched);
    let FileCalls { compared, unseen } = search.file_calls;
    let file = search.filter.file.as_ref();
    if let Some(folder) = file.and_then(|file| file.ignored_folder.as_ref()) {
        warn(format_args!(
            "--file sees no change inside {}, which git ignores or keeps for itself",
            folder.display()
        ));
    } else if file.is_some() && compared + unseen == 0 {
        warn("--file could not look: no call that can write was compared in that file's work tree");
    }
    let missed_file = file.is_some_and(|file| unseen > 0 || compared == 0 || file.ignored_folder.is_some());
    if (is_grep && calls + prompts > 0) || lacked_payloads || missed_file {
        exit.max(Exit::CouldNotLook)
    } else {
        exit
    }
}

/// Has `print` take the actions that the filters on fields accept, as they come. It runs until it is stopped, or fails.
pub fn follow(
    ledgers: &[PathBuf],
    joining: Joining,
    mut search: Search,
    mut print: impl FnMut(&Timeline, Vec<FactId>, &mut Search) -> Result<(), Failure>,
) -> CommandResult {
    check_followed(ledgers)?;
    // Rows of the period may yet come, so its end leaves out no file.
    let extent = Extent::Period(Period::between(search.filter.period.since(), None));
    let mut follower = Follower::new(ledgers, std::iter::repeat(extent), joining);
    let mut blind_spots = BlindSpots::default();
    loop {
        let update = follower.poll(&mut search.payloads, |_, _| false)?;
        update.notices.iter().for_each(warn_of_notice);
        if let Some(timeline) = &update.timeline {
            print(timeline, search.select_among(timeline, &update.due), &mut search)?;
            blind_spots.warn(&search, false);
        }
        std::thread::sleep(update.pause);
    }
}

/// Refuses what cannot be followed, and says what is yet to come.
pub fn check_followed(ledgers: &[PathBuf]) -> Result<(), Failure> {
    let is_gzipped = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "gz");
    if ledgers.iter().any(|path| path.as_os_str() == "-" || is_gzipped(path)) {
        return Err(Failure::usage(
            "-f follows plain files; leave it out for standard input and gzipped ledgers",
        ));
    }
    for path in ledgers.iter().filter(|path| !path.exists()) {
        warn(format_args!("waiting for {}", path.display()));
    }
    Ok(())
}

pub fn warn_of_notice(notice: &Notice) {
    let Notice::Ledger(path, change) = notice else {
        return warn(
            "the last hour's rows are too many to keep, so rows of one call that come far apart may not be joined",
        );
    };
    let path = path.display();
    match change {
        Change::Rotated(_) => {}
        Change::Replaced => warn(format_args!("{path} was replaced; following the new file")),
        Change::Break(first) => warn(format_args!("{path} is BROKEN ({first})")),
        Change::Fault(fault) => warn(format_args!("{path} is BROKEN: {fault}")),
        Change::Pruned(segments) => warn(format_args!(
            "{path}: the rows of {segments} are left out, since they were pruned before they had been read"
        )),
    }
}
