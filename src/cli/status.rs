//! `status`: which servers are recorded, and which are not.

use std::io::Write;

use super::configs::{Configs, heading};
use super::last_seen::{LastSeen, Ledgers};
use super::outcome::{self, CommandResult, Exit};
use super::stderr::warn;
use crate::clients::{Config, Coverage, CoverageState, Switches};
use crate::english::counted;
use crate::format::time;
use crate::output::table::{plain, table};
use crate::output::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use crate::output::time::local;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter status
  arcaeon-adapter status claude-code --json")]
pub struct Args {
    #[command(flatten)]
    configs: Configs,
}

pub fn run(args: Args) -> CommandResult {
    let mut exit = Exit::Good;
    let mut text = String::new();
    let mut objects = Vec::new();
    let mut states = Vec::new();
    let mut any_shared = false;
    let search = args.configs.search()?;
    let switches = Switches::read(&search);
    let files = args.configs.files(false)?;
    let mut all_files = search.narrowed_to(Vec::new()).files(false);
    all_files.retain(|other| files.iter().all(|file| !file.is_same_as(other)));
    all_files.extend(files.iter().cloned());
    let mut ledgers = Ledgers::written_by(all_files, &switches);
    for file in files {
        let read = Config::read(file.clone(), false)
            .inspect_err(|error| warn(format_args!("{} {error}", file.path.display())));
        exit = exit.max(if read.is_ok() { Exit::Good } else { Exit::CouldNotLook });
        let mut rows = Vec::new();
        for found in read.iter().flat_map(|config| Coverage::of(config, &switches)) {
            let last = ledgers.last_seen(&found);
            any_shared |= last.is_some_and(|last| last.is_shared && last.time.is_some());
            objects.push(serde_json::json!({
                "file": file.path.to_string_lossy(),
                "client": file.client.map(|client| client.name()),
                "scope": file.scope,
                "server": found.name,
                "hooks": found.is_hook,
                "state": found.state,
                "recorded": matches!(found.state, CoverageState::Recorded | CoverageState::Original),
                "ledger": found.ledger.as_ref().map(|ledger| ledger.to_string_lossy()),
                "last_seen": last.and_then(|last| last.time).map(time::utc),
                "last_seen_shared": last.is_some_and(|last| last.is_shared),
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
    if any_shared {
        text += "(shared): several entries write rows under this name to this ledger, and the time is the latest of them.\n";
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
    let exit = if unrecorded > 0 || ledgers.any_broken { Exit::Bad } else { exit };
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}

fn row(found: &Coverage, last: Option<LastSeen>) -> [(clap::builder::styling::Style, String); 4] {
    let (style, state) = match found.state {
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
