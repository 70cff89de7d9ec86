//! `status`: which servers are recorded, and which are not.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::configs::{Configs, heading};
use super::progress::ReadProgress;
use super::{CommandResult, Exit, outcome};
use crate::clients::{Config, Coverage, CoverageState};
use crate::english::counted;
use crate::format::Key;
use crate::format::time::{self, UnixMs};
use crate::ledger::read::{Judgement, Line};
use crate::output::table::{plain, table};
use crate::output::time::local;
use crate::query::Survey;
use crate::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe, warn};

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
    fn last(&mut self, ledger: &Path, label: &str) -> Option<UnixMs> {
        let read = || {
            let mut times = HashMap::<String, Vec<u8>>::new();
            let visit = |_, line: Line| {
                if let Some((server, ts)) =
                    line.row.and_then(|row| row.text(Key::Server).zip(row.word(Key::Ts)))
                {
                    match times.get_mut(&*server) {
                        Some(last) => ts.clone_into(last),
                        None => drop(times.insert(server.into(), ts.into())),
                    }
                }
            };
            let paths = [ledger.into()];
            let progress = ReadProgress::over(&paths);
            let found = Survey { bytes_read: progress.read.clone(), ..Survey::default() }.run(&paths, visit);
            drop(progress);
            if found.iter().any(|found| found.chain() == Judgement::Bad) {
                warn(format_args!("{} is BROKEN; run verify for details", ledger.display()));
                self.any_broken = true;
            }
            times.into_iter().filter_map(|(server, ts)| Some((server, time::parse(&ts)?))).collect()
        };
        self.ledgers.entry(ledger.into()).or_insert_with(read).get(label).copied()
    }
}

pub fn run(args: Args) -> CommandResult {
    let (mut exit, mut seen) = (Exit::Good, Seen::default());
    let (mut text, mut objects, mut states) = (String::new(), Vec::new(), Vec::new());
    for place in args.configs.places(false)? {
        let read = Config::read(place.clone(), false)
            .inspect_err(|error| warn(format_args!("{} {error}", place.path.display())));
        exit = exit.max(if read.is_ok() { Exit::Good } else { Exit::CouldNotLook });
        let mut rows = Vec::new();
        for found in read.iter().flat_map(Coverage::of) {
            let last = found.ledger.as_ref().and_then(|ledger| seen.last(ledger, &found.label));
            objects.push(serde_json::json!({
                "file": place.path.to_string_lossy(),
                "client": place.client.map(|client| client.name()),
                "scope": place.scope,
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
                Paint(BOLD, safe(&heading(&place))),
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
    let place = match (&found.wrapper, &found.ledger) {
        (Some(wrapper), _) if found.state == CoverageState::WrapperMissing => {
            format!("({wrapper} does not exist)")
        }
        (_, ledger) => ledger.as_ref().map(|ledger| ledger.display().to_string()).unwrap_or_default(),
    };
    [plain(&found.name), (style, state.into()), plain(last.unwrap_or_default()), plain(place)]
}
