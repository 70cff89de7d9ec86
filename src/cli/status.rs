//! `status`: which servers are recorded, and which are not.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::configs::{Configs, heading};
use super::outcome::{self, CommandResult, Exit};
use super::progress::ReadProgress;
use super::stderr::warn;
use crate::clients::{Config, Coverage, CoverageState, Switches};
use crate::english::counted;
use crate::format::Key;
use crate::format::time::{self, UnixMs};
use crate::ledger::read::{Judgement, Line};
use crate::output::table::{plain, table};
use crate::output::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use crate::output::time::local;
use crate::query::{LedgerReport, Survey};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter status
  arcaeon-adapter status claude-code --json")]
pub struct Args {
    #[command(flatten)]
    configs: Configs,
}

/// For each ledger, the time of each server's last row.
#[derive(Default)]
struct Seen {
    ledgers: HashMap<PathBuf, HashMap<String, UnixMs>>,
    any_broken: bool,
}

impl Seen {
    /// Reads each ledger only once.
    fn last(&mut self, ledger: &Path, label: &str) -> Option<UnixMs> {
        let times = self.ledgers.entry(ledger.into()).or_insert_with(|| {
            let (times, chain) = last_rows(ledger);
            if chain == Judgement::Bad {
                warn(format_args!("{} is BROKEN; run verify for details", ledger.display()));
                self.any_broken = true;
            }
            times
        });
        times.get(label).copied()
    }
}

/// The time of each server's last row in a ledger, and whether its chain holds.
fn last_rows(ledger: &Path) -> (HashMap<String, UnixMs>, Judgement) {
    // The times stay text until the end, so that only one is parsed for each server.
    let mut times = HashMap::<String, Vec<u8>>::new();
    let visit = |_, line: Line| {
        let Some(row) = line.row else { return };
        let Some((server, ts)) = row.text(Key::Server).zip(row.word(Key::Ts)) else { return };
        if let Some(last) = times.get_mut(&*server) {
            ts.clone_into(last);
        } else {
            times.insert(server.into(), ts.into());
        }
    };
    let paths = [ledger.into()];
    let progress = ReadProgress::over(&paths);
    let found = Survey { bytes_read: progress.read.clone(), ..Survey::default() }.run(&paths, visit);
    let times = times.into_iter().filter_map(|(server, ts)| Some((server, time::parse(&ts)?))).collect();
    (times, Judgement::worst(found.iter().map(LedgerReport::chain)))
}

pub fn run(args: Args) -> CommandResult {
    let mut exit = Exit::Good;
    let mut seen = Seen::default();
    let mut text = String::new();
    let mut objects = Vec::new();
    let mut states = Vec::new();
    let switches = Switches::read(&args.configs.search()?);
    for file in args.configs.files(false)? {
        let read = Config::read(file.clone(), false)
            .inspect_err(|error| warn(format_args!("{} {error}", file.path.display())));
        exit = exit.max(if read.is_ok() { Exit::Good } else { Exit::CouldNotLook });
        let mut rows = Vec::new();
        for found in read.iter().flat_map(|config| Coverage::of(config, &switches)) {
            let last = found.ledger.as_ref().and_then(|ledger| seen.last(ledger, &found.label));
            objects.push(serde_json::json!({
                "file": file.path.to_string_lossy(),
                "client": file.client.map(|client| client.name()),
                "scope": file.scope,
                "server": found.name,
                "hooks": found.is_hook,
                "state": found.state,
                "recorded": matches!(found.state, CoverageState::Recorded | CoverageState::Original),
                "ledger": found.ledger.as_ref().map(|ledger| ledger.to_string_lossy()),
                "last_seen": last.map(time::utc),
                "wrapper": found.wrapper,
                "wrapper_exists": found.wrapper.as_ref().map(|_| found.state != CoverageState::WrapperMissing),
            }));
            rows.push(row(&found, last));
            states.push(found.state);
        }
        if !rows.is_empty() {
            text += &format!(
                "{}\n{}\n",
                Paint(BOLD, safe(&heading(&file))),
                table(["server", "state", "last seen", "ledger"], &rows)
            );
        }
    }
    let unrecorded = states
        .iter()
        .filter(|state| matches!(state, CoverageState::Unrecorded | CoverageState::WrapperMissing))
        .count() as u64;
    text += &match unrecorded {
        _ if states.is_empty() => {
            "No server was found. Run this in your project, or give --config FILE.\n".into()
        }
        0 => "Every enabled stdio server in these files is recorded.\n".into(),
        count => format!("{} not recorded. Run `arcaeon-adapter wrap`.\n", counted(count, "server")),
    };
    if args.configs.json {
        text = format!(
            "{}\n",
            safe(&serde_json::json!({"unrecorded": unrecorded, "servers": objects}).to_string())
        );
    }
    let exit = if unrecorded > 0 || seen.any_broken { Exit::Bad } else { exit };
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}

fn row(found: &Coverage, last: Option<UnixMs>) -> [(clap::builder::styling::Style, String); 4] {
    let (style, state) = match found.state {
        CoverageState::Recorded => (GOOD, "recorded"),
        CoverageState::Original => (GOOD, "recorded by the Python original"),
        CoverageState::WrapperMissing => (BAD, "NOT RECORDED: wrapper is missing"),
        CoverageState::Unrecorded => (BAD, "NOT RECORDED"),
        CoverageState::Remote => (UNSURE, "remote, not covered"),
        CoverageState::Elsewhere => (UNSURE, "no command here, not covered"),
        CoverageState::Disabled => (DIM, "disabled"),
    };
    let last = found.ledger.as_ref().map(|_| last.map_or("never".into(), local));
    let ledger = match (&found.wrapper, &found.ledger) {
        (Some(wrapper), _) if found.state == CoverageState::WrapperMissing => {
            format!("({wrapper} does not exist)")
        }
        (_, ledger) => ledger.as_ref().map(|ledger| ledger.display().to_string()).unwrap_or_default(),
    };
    [plain(&found.name), (style, state.into()), plain(last.unwrap_or_default()), plain(ledger)]
}
