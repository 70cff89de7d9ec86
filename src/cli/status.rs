//! `status`: which servers and built-in tools are recorded, and which are not.

use std::io::Write;

use serde_json::{Value, json};

use super::configs::{Configs, FileCoverage, heading};
use super::harnesses::{self, HarnessReport};
use super::ledgers::{LastSeen, Ledgers};
use super::outcome::{self, CommandResult, Exit};
use super::settings;
use super::stderr::warn;
use crate::clients::{Client, ConfigFile, Coverage, CoverageState, Via};
use crate::english::counted;
use crate::format::time;
use crate::output::table::{plain, table};
use crate::output::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use crate::output::time::local;
use crate::recorder::defaults::Defaults;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter status
  arcaeon-adapter status claude-code --json
  arcaeon-adapter status --strict

It exits 1 if an enabled stdio server is not recorded; if installed hooks are broken, switched off or not loaded in this
folder; if the settings have a mistake; or if a ledger is broken, has lost rows, cannot be written or can no longer be pinned.")]
pub struct Args {
    #[command(flatten)]
    configs: Configs,
    /// Exit 1 for any gap: also for missing, outdated or untrusted hooks, and for servers that are not covered
    #[arg(long)]
    strict: bool,
    /// Record in the log that you know of the rows that it has lost
    #[arg(long)]
    acknowledge: bool,
}

/// A server, or a file's hooks.
struct Listed<'a> {
    file: &'a ConfigFile,
    found: &'a Coverage,
    last: Option<LastSeen>,
    /// For a remote server that is not recorded: whether its client's hooks record its calls.
    has_hooks: Option<bool>,
}

impl Listed<'_> {
    fn is_unrecorded(&self) -> bool {
        matches!(self.found.state, CoverageState::Unrecorded | CoverageState::WrapperMissing)
    }

    fn is_server(&self) -> bool {
        self.found.hook_gaps.is_none()
    }

    /// Whether this is a server that runs, and that `wrap` cannot reach.
    fn is_uncovered(&self, all: &[Listed]) -> bool {
        // An entry without a command may only add settings to a server of another file.
        let completes = |other: &Listed| {
            other.found.state != CoverageState::Elsewhere
                && other.file.client == self.file.client
                && other.found.name == self.found.name
        };
        match self.found.state {
            CoverageState::Remote => true,
            CoverageState::Elsewhere => !all.iter().any(completes),
            _ => false,
        }
    }

    /// A line on a remote server that is not recorded: why not, and whether hooks make up for it.
    fn remote_note(&self) -> Option<String> {
        let client = self.file.client.filter(|client| client.has_hooks());
        let hooks = match (self.has_hooks?, client) {
            (true, Some(client)) => format!("The hooks of {} record its calls.", client.name()),
            (_, Some(client)) => {
                format!("No hooks record its calls; `arcaeon-adapter wrap {} --hooks` would.", client.name())
            }
            (_, None) => "No hooks record its calls.".into(),
        };
        let why = self.found.why_remote.as_ref().map(|why| format!("{why}. ")).unwrap_or_default();
        Some(format!("{}\n", safe(&format!("{}: {why}{hooks}", self.found.name))))
    }

    fn to_json(&self) -> Value {
        let Self { file, found, last, has_hooks } = self;
        json!({
            "file": file.path.to_string_lossy(),
            "client": file.client.map(Client::name),
            "scope": file.scope,
            "server": found.name,
            "hooks": !self.is_server(),
            "state": found.state,
            "recorded": found.is_recorded(),
            "outdated": found.is_outdated(),
            "ledger": found.ledger.as_ref().map(|ledger| ledger.to_string_lossy()),
            "last_seen": last.and_then(|last| last.time).map(time::utc),
            "last_seen_shared": last.is_some_and(|last| last.is_shared),
            "via": found.via,
            "reason": found.why_remote,
            "covered_by_hooks": has_hooks,
            "wrapper": found.wrapper,
            "wrapper_exists": found.wrapper.as_ref().map(|_| found.wrapper_exists),
        })
    }
}

pub fn run(args: Args) -> CommandResult {
    crate::os::signal::survive_size_limit();
    let covered = args.configs.coverage()?;
    let defaults = Defaults::read().with_missing_files_noted();
    let selected = covered.iter().filter(|covered| covered.is_selected).flat_map(|covered| &covered.entries);
    let all = covered.iter().flat_map(|covered| &covered.entries);
    let ledgers = Ledgers::check(selected, all, &defaults, args.acknowledge);
    let reports = harnesses::reports(&args.configs, &args.configs.search()?, &covered);
    let mut exit = Exit::Good;
    let mut listed = Vec::new();
    for FileCoverage { file, entries, error, .. } in covered.iter().filter(|covered| covered.is_selected) {
        if let Some(error) = error {
            warn(format_args!("{} {error}", file.path.display()));
            exit = Exit::CouldNotLook;
        }
        let has_hooks =
            reports.iter().any(|report| Some(report.client) == file.client && report.is_recorded());
        listed.extend(entries.iter().map(|found| Listed {
            file,
            found,
            last: ledgers.last_seen(found),
            has_hooks: (found.state == CoverageState::Remote).then_some(has_hooks),
        }));
    }
    let unrecorded = listed.iter().filter(|entry| entry.is_unrecorded()).count();
    let has_gap =
        listed.iter().any(|entry| entry.is_uncovered(&listed)) || reports.iter().any(HarnessReport::has_gap);
    if unrecorded > 0
        || defaults.mistakes().next().is_some()
        || ledgers.has_problem()
        || (args.strict && has_gap)
    {
        exit = Exit::Bad;
    }
    let text = if args.configs.json {
        let object = json!({
            "unrecorded": unrecorded,
            "settings": settings::to_json(&defaults),
            "ledgers": ledgers.to_json(),
            "servers": listed.iter().map(Listed::to_json).collect::<Vec<_>>(),
            "harnesses": reports.iter().map(HarnessReport::to_json).collect::<Vec<_>>(),
        });
        format!("{}\n", safe(&object.to_string()))
    } else {
        [
            tables(&listed),
            harnesses::describe(&reports),
            settings::describe(&defaults),
            ledgers.describe(),
            summary(&listed, &reports, &args.configs, ledgers.has_problem()),
        ]
        .concat()
    };
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}

fn tables(listed: &[Listed]) -> String {
    let mut text = String::new();
    for entries in listed.chunk_by(|one, next| one.file.path == next.file.path) {
        let rows: Vec<_> = entries.iter().map(|entry| row(entry.found, entry.last)).collect();
        let table = table(["server", "state", "last seen", "ledger"], &rows);
        let notes: String = entries.iter().filter_map(Listed::remote_note).collect();
        text += &format!("{}\n{table}{notes}\n", Paint(BOLD, safe(&heading(entries[0].file))));
    }
    if listed.iter().filter_map(|entry| entry.last).any(|last| last.is_shared && last.time.is_some()) {
        text += "(shared): several entries write rows under this name to this ledger, and the time is the latest of them.\n\n";
    }
    text
}

fn summary(
    listed: &[Listed],
    reports: &[HarnessReport],
    configs: &Configs,
    has_ledger_problem: bool,
) -> String {
    let servers = || listed.iter().filter(|entry| entry.is_server());
    let mut text = match servers().filter(|entry| entry.is_unrecorded()).count() as u64 {
        _ if servers().next().is_none() => {
            "No server was found. Run this in your project, or give --config FILE.\n".into()
        }
        0 if has_ledger_problem => "Every enabled stdio server in these files is wrapped.\n".into(),
        0 => "Every enabled stdio server in these files is recorded.\n".into(),
        count => {
            format!("{} not recorded. Run `{}`.\n", counted(count, "server"), safe(&configs.wrap_command()))
        }
    };
    let uncovered = servers().filter(|entry| entry.is_uncovered(listed)).count() as u64;
    if uncovered > 0 {
        text += &format!("{} not covered.", counted(uncovered, "server"));
        if servers()
            .any(|entry| entry.found.state == CoverageState::Remote && entry.found.why_remote.is_none())
        {
            text += &format!(" For remote ones, run `{} --remote`.", safe(&configs.wrap_command()));
        }
        text += "\n";
    }
    let names: Vec<_> =
        reports.iter().filter(|report| report.has_gap()).map(|report| report.client.name()).collect();
    if !names.is_empty() {
        text +=
            &format!("There is something to do for the built-in tools of {}; see above.\n", names.join(", "));
    }
    if has_ledger_problem {
        text += &format!("{}\n", Paint(BAD, "Something is wrong with a ledger; see above."));
    }
    text
}

fn row(found: &Coverage, last: Option<LastSeen>) -> [(clap::builder::styling::Style, String); 4] {
    let (style, state) = match found.state {
        CoverageState::Recorded if found.is_outdated() => (UNSURE, "recorded, outdated"),
        CoverageState::Untrusted => (UNSURE, "not trusted"),
        CoverageState::Recorded if found.via == Some(Via::Connect) => (GOOD, "recorded, through connect"),
        CoverageState::Recorded if found.via == Some(Via::Http) => (GOOD, "recorded, through http"),
        CoverageState::Recorded => (GOOD, "recorded"),
        CoverageState::Original => (GOOD, "recorded by the Python original"),
        CoverageState::WrapperMissing => (BAD, "NOT RECORDED: wrapper is missing"),
        CoverageState::Unrecorded => (BAD, "NOT RECORDED"),
        CoverageState::Remote => (UNSURE, "remote, not covered"),
        CoverageState::Elsewhere => (UNSURE, "no command here, not covered"),
        CoverageState::Disabled => (DIM, "disabled"),
    };
    let last = last.map(|last| match last.time {
        None => "never".into(),
        Some(time) if last.is_shared => format!("{} (shared)", local(time)),
        Some(time) => local(time),
    });
    let ledger = match (&found.wrapper, &found.ledger) {
        (Some(wrapper), _) if found.state == CoverageState::WrapperMissing => {
            format!("({wrapper} does not exist)")
        }
        (_, ledger) => ledger.as_ref().map(|ledger| ledger.display().to_string()).unwrap_or_default(),
    };
    [plain(&found.name), (style, state.into()), plain(last.unwrap_or_default()), plain(ledger)]
}
