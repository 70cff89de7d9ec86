//! The output of `status`.

use clap::builder::styling::Style;
use serde_json::{Value, json};

use super::screen::Screen;
use super::status_line::first_line;
use super::table::plain;
use super::terminal::{BAD, DIM, GOOD, Paint, UNSURE, safe};
use super::time::local;
use super::{harnesses, settings, wording};
use crate::clients::{Client, ConfigFile, ConfigSelection, CoverageState, Via};
use crate::english::counted;
use crate::format::time;
use crate::query::ledger_health::{LedgerState, ShippingState};
use crate::query::status::{Listed, Setup};

/// The first line, and a second if only digests are kept.
pub fn opening(setup: &Setup, configs: &ConfigSelection, screen: &Screen) -> String {
    let (style, line) = first_line(setup, configs);
    let digests =
        if setup.keeps_only_digests() { screen.prose(UNSURE, wording::ONLY_DIGESTS) } else { String::new() };
    screen.prose(style, &line) + &digests
}

pub fn describe(setup: &Setup, configs: &ConfigSelection, screen: &Screen) -> String {
    let mut text = opening(setup, configs, screen) + "\n" + &tables(&setup.listed, screen);
    text +=
        &(harnesses::describe(&setup.harnesses, screen) + &harnesses::sandboxes(&setup.harnesses, screen));
    text += &settings::describe(&setup.defaults, screen);
    for (path, state) in &setup.ledgers.checked {
        let problems = state.problems.iter().map(|problem| screen.indented(2, BAD, problem));
        let lines: String = problems
            .chain(remarks(state).iter().map(|remark| screen.indented(2, Style::new(), remark)))
            .collect();
        if !lines.is_empty() {
            text += &format!("{}{lines}\n", screen.heading(&format!("The ledger {}", path.display())));
        }
    }
    text + &summary(setup, configs)
}

pub fn to_json(setup: &Setup, configs: &ConfigSelection) -> Value {
    let Setup { listed, harnesses, defaults, ledgers, .. } = setup;
    let ledgers = ledgers.checked.iter().map(|(path, state)| {
        json!({"file": path.to_string_lossy(), "ok": state.problems.is_empty(), "problems": state.problems, "remarks": remarks(state), "shipping": state.shipping.as_ref().map(shipping_json)})
    });
    json!({
        "headline": first_line(setup, configs).1,
        "only_digests": setup.keeps_only_digests(),
        "unrecorded": listed.iter().filter(|entry| entry.is_unrecorded()).count(),
        "settings": settings::to_json(defaults),
        "ledgers": Value::from_iter(ledgers),
        "servers": Value::from_iter(listed.iter().map(entry_json)),
        "harnesses": Value::from_iter(harnesses.iter().map(harnesses::to_json)),
    })
}

fn shipping_json(ShippingState { rows_behind, shipped }: &ShippingState) -> Value {
    json!({
        "collector": shipped.collector,
        "rows_behind": rows_behind,
        "complete_until": shipped.complete_ms.map(time::utc),
        "error": shipped.failure.as_ref().map(|failure| &failure.message),
    })
}

fn remarks(state: &LedgerState) -> Vec<String> {
    let checked = wording::checked_segments(&state.log).filter(|_| state.log.skips_segments());
    let checked = checked.map(|checked| format!("{checked}; `verify` checks them all"));
    checked
        .into_iter()
        .chain(state.remarks.iter().cloned())
        .chain(state.shipping.as_ref().map(shipping))
        .collect()
}

/// How far a ledger is ahead of its collector, as the last shipper has noted it.
fn shipping(ShippingState { rows_behind, shipped }: &ShippingState) -> String {
    let (collector, rows) = (&shipped.collector, counted(*rows_behind, "row"));
    let since = shipped
        .complete_ms
        .map_or("it has never had all".into(), |time| format!("it last had all at {}", local(time)));
    let passing = shipped.failure.as_ref().filter(|failure| !failure.is_lasting);
    let why =
        passing.map(|failure| format!(" At the last attempt, {}.", failure.message)).unwrap_or_default();
    match rows_behind {
        0 if shipped.complete_ms.is_some() => format!("{collector} has acknowledged every row.{why}"),
        0 => format!("{collector} has not been reached yet; `arcaeon-adapter ship` tries it now.{why}"),
        _ => {
            format!("{collector} is {rows} behind, and {since}; `arcaeon-adapter ship` sends them now.{why}")
        }
    }
}

/// A line on a remote server that is not recorded: why not, and whether hooks make up for it.
fn remote_note(entry: &Listed) -> Option<String> {
    let client = entry.file.client.filter(|client| client.has_hooks());
    let hooks = match (entry.has_hooks?, client) {
        (true, Some(client)) => format!("The hooks of {} record its calls.", client.name()),
        (_, Some(client)) => {
            format!("No hooks record its calls; `arcaeon-adapter wrap {} --hooks` would.", client.name())
        }
        (_, None) => "No hooks record its calls.".into(),
    };
    let why = entry.found.why_remote.as_ref().map(|why| format!("{why}. ")).unwrap_or_default();
    Some(format!("{}\n", safe(&format!("{}: {why}{hooks}", entry.found.name))))
}

fn entry_json(entry: &Listed) -> Value {
    let Listed { file, found, last, has_hooks } = entry;
    json!({
        "file": file.path.to_string_lossy(),
        "client": file.client.map(Client::name),
        "scope": file.scope,
        "server": found.name,
        "hooks": !entry.is_server(),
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

fn tables(listed: &[Listed], screen: &Screen) -> String {
    let mut text = String::new();
    for entries in listed.chunk_by(|one, next| one.file.path == next.file.path) {
        let rows: Vec<_> = entries.iter().map(row).collect();
        let table = screen.table(["server", "state", "last seen", "ledger"], &rows);
        let notes: String = entries.iter().filter_map(remote_note).collect();
        text += &format!("{}{table}{notes}\n", screen.heading(&heading(entries[0].file)));
    }
    if listed.iter().filter_map(|entry| entry.last).any(|last| last.is_shared && last.time.is_some()) {
        text += "(shared): several entries write rows under this name to this ledger, and the time is the latest of them.\n\n";
    }
    text
}

fn summary(Setup { listed, harnesses, ledgers, .. }: &Setup, configs: &ConfigSelection) -> String {
    let servers = || listed.iter().filter(|entry| entry.is_server());
    let mut text = match servers().filter(|entry| entry.is_unrecorded()).count() as u64 {
        _ if servers().next().is_none() => {
            "No server was found. Run this in your project, or give --config FILE.\n".into()
        }
        0 if ledgers.has_problem() => "Every enabled stdio server in these files is wrapped.\n".into(),
        0 => "Every enabled stdio server in these files is recorded.\n".into(),
        count => {
            format!("{} not recorded. Run `{}`.\n", counted(count, "server"), safe(&configs.wrap_command()))
        }
    };
    let uncovered = servers().filter(|entry| entry.is_uncovered(listed)).count() as u64;
    if uncovered > 0 {
        text += &format!("{} not covered.", counted(uncovered, "server"));
        let mut remote = servers().filter(|entry| entry.found.state == CoverageState::Remote);
        if remote.any(|entry| entry.found.why_remote.is_none()) {
            text += &format!(" For remote ones, run `{} --remote`.", safe(&configs.wrap_command()));
        }
        text += "\n";
    }
    let names: Vec<_> =
        harnesses.iter().filter(|report| report.has_gap()).map(|report| report.client.name()).collect();
    if !names.is_empty() {
        text +=
            &format!("There is something to do for the built-in tools of {}; see above.\n", names.join(", "));
    }
    if ledgers.has_problem() {
        text += &format!("{}\n", Paint(BAD, "Something is wrong with a ledger; see above."));
    }
    text
}

fn row(Listed { found, last, .. }: &Listed) -> [(Style, String); 4] {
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

/// A file's path, with its client and scope where they are known.
pub fn heading(file: &ConfigFile) -> String {
    let scope = file.scope.name();
    file.client.map_or_else(
        || file.path.display().to_string(),
        |client| format!("{} ({}, {scope})", file.path.display(), client.name()),
    )
}
