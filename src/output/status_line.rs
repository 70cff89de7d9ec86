//! The line with which `status` opens: that all is recorded and sound, or the first thing to fix.

use clap::builder::styling::Style;

use super::terminal::{BAD, GOOD, UNSURE};
use crate::clients::{ConfigSelection, HarnessReport};
use crate::english::counted;
use crate::ledger::read::Judgement;
use crate::query::status::Setup;

pub fn first_line(setup: &Setup, configs: &ConfigSelection) -> (Style, String) {
    let to_fix = first_to_fix(setup, configs);
    let style = if setup.fails(false) { BAD } else { UNSURE };
    if let Some(fault) = to_fix {
        return (style, format!("To fix: {fault}."));
    }
    let (style, line) = recording(setup);
    match rows_held_back(setup) {
        0 => (style, line),
        rows => (
            UNSURE,
            format!(
                "{line} The collector is {} behind, since the last attempt to ship failed.",
                counted(rows, "row")
            ),
        ),
    }
}

/// The rows that wait because the last attempt to ship them failed. That is normal offline, so it is nothing to fix.
fn rows_held_back(setup: &Setup) -> u64 {
    let shipping = setup.ledgers.checked.values().filter_map(|state| state.shipping.as_ref());
    shipping.filter(|shipping| shipping.shipped.failure.is_some()).map(|shipping| shipping.rows_behind).sum()
}

/// What has lost rows comes first, then what is losing them, and then what could record more.
fn first_to_fix(
    Setup { unreadable, listed, harnesses, defaults, ledgers, unusable_snapshots }: &Setup,
    configs: &ConfigSelection,
) -> Option<String> {
    let of_ledger = ledgers.checked.iter().find_map(|(path, state)| {
        let unchecked = (state.trust == Some(Judgement::Unsure))
            .then_some("it could not be checked; run verify for details");
        Some(format!(
            "the ledger {}: {}",
            path.display(),
            state.problems.first().map(String::as_str).or(unchecked)?
        ))
    });
    let of_config =
        || Some(format!("{} {}", unreadable.first()?.file.path.display(), unreadable[0].error.as_ref()?));
    let of_snapshots = || {
        let (folder, error) = unusable_snapshots.as_ref()?;
        Some(format!(
            "no changes on disk are recorded, since {} cannot be written ({error}); make it a writable folder",
            folder.display()
        ))
    };
    let of_harness = |is_meant: fn(&HarnessReport) -> bool| {
        let report = harnesses.iter().find(|report| report.has_gap() && is_meant(report))?;
        let state = if report.is_recorded() { "has outdated hooks" } else { "is not recorded" };
        Some(format!("{} {state}; {}", report.client.name(), report.advice.join(", then ")))
    };
    let unrecorded = listed.iter().filter(|entry| entry.is_server() && entry.is_unrecorded()).count() as u64;
    let of_servers = || {
        (unrecorded > 0).then(|| {
            format!("{} not recorded; run `{}`", counted(unrecorded, "server"), configs.wrap_command())
        })
    };
    let is_new = configs.config.is_none() && listed.iter().all(|entry| entry.found.ledger.is_none());
    of_ledger
        .or_else(|| defaults.mistakes().next())
        .or_else(of_snapshots)
        .or_else(of_config)
        .or_else(|| is_new.then(|| "nothing is recorded; run `arcaeon-adapter setup`".into()))
        .or_else(|| of_harness(|report| !report.has_no_hooks() && !report.is_recorded()))
        .or_else(of_servers)
        .or_else(|| of_harness(|_| true))
}

fn recording(Setup { listed, harnesses, ledgers, .. }: &Setup) -> (Style, String) {
    let servers = listed.iter().filter(|entry| entry.is_server() && entry.found.is_recorded()).count() as u64;
    let hooked = harnesses.iter().filter(|report| report.is_recorded()).map(|report| report.client.name());
    let what = Vec::from_iter(hooked.chain((servers > 0).then(|| counted(servers, "server")))).join(", ");
    let states = || ledgers.checked.values();
    match what.as_str() {
        "" => (UNSURE, "Nothing in these files is recorded.".into()),
        _ if states().all(|state| state.trust.is_none()) => {
            (GOOD, format!("Set up to record {what}. The log has no row yet."))
        }
        _ if states().any(|state| state.log.skips_segments()) => {
            (GOOD, format!("Recording {what}, and the log's last week is sound."))
        }
        _ => (GOOD, format!("Recording {what}, and the log is sound.")),
    }
}
