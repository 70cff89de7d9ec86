//! What `fleet` prints, and how `verify` and `report` speak of a fleet's machines.

use clap::builder::styling::Style;
use serde_json::{Value, json};

use super::screen::Screen;
use super::table::{self, plain};
use super::terminal::{BAD, DIM, GOOD, UNSURE};
use super::time::day_and_minute;
use crate::audit::fleet::MachineReport;
use crate::english::counted;
use crate::format::time::{UnixMs, utc};
use crate::ledger::read::Judgement;
use crate::query::fleet::{FleetOverview, MachineOverview, MachineState};

pub fn text(fleet: &FleetOverview, screen: &Screen) -> String {
    let rows = Vec::from_iter(fleet.machines.iter().map(|machine| row(machine, screen)));
    let mut text = screen.table(["machine", "state", "last contact", "last call", "version", "notes"], &rows);
    // A terminal has no room for a finding beside five columns.
    for machine in fleet.machines.iter().filter(|machine| machine.needs_attention() && screen.is_terminal()) {
        text += &format!("\n{}", screen.heading(machine.name.as_str()));
        text.extend(reasons(machine).iter().map(|reason| screen.indented(2, Style::new(), reason)));
    }
    text.extend(
        fleet.roster_problems.iter().map(|problem| screen.prose(BAD, &format!("The roster: {problem}"))),
    );
    let all = counted(fleet.machines.len() as u64, "machine");
    let (style, summary) = match fleet.machines.iter().filter(|machine| machine.needs_attention()).count() {
        _ if fleet.machines.is_empty() => (Style::new(), "No machine has enrolled yet.".into()),
        0 => (GOOD, format!("{all}, and none needs attention.")),
        count => (
            BAD,
            format!(
                "Attention: {count} of {all}. Once you know why, `fleet DIR --accept NAME` records that."
            ),
        ),
    };
    format!("{text}{}{}", if text.is_empty() { "" } else { "\n" }, screen.prose(style, &summary))
}

fn row(machine: &MachineOverview, screen: &Screen) -> [(Style, String); 6] {
    let state = match machine.state {
        MachineState::Stale => (BAD, "STALE"),
        _ if machine.needs_attention() => (BAD, "ATTENTION"),
        MachineState::Open => (GOOD, "ok"),
        MachineState::Closed => (DIM, "closed"),
        MachineState::Revoked => (DIM, "revoked"),
    };
    let when = |time: Option<UnixMs>| plain(time.map_or("never".into(), day_and_minute));
    let mut notes = if screen.is_terminal() { Vec::new() } else { reasons(machine) };
    let accepted = machine.unrecorded_harnesses.iter().chain(&machine.unrecorded_servers);
    notes.extend(listed(
        "accepted as not recorded",
        accepted.filter(|name| !machine.unaccepted.contains(name)),
    ));
    notes.extend(listed("settings differ", machine.differing_settings.keys()));
    let version = machine.status.as_ref().map_or("unknown", |status| &status.version);
    [
        plain(&machine.name),
        (state.0, state.1.into()),
        when(machine.last_contact),
        when(machine.last_call),
        plain(format!("{version:.20}")),
        plain(notes.join("; ")),
    ]
}

fn listed<'a>(label: &str, names: impl Iterator<Item = &'a String>) -> Option<String> {
    let names = Vec::from_iter(names.map(String::as_str));
    (!names.is_empty()).then(|| format!("{label}: {}", names.join(", ")))
}

/// Why a machine needs attention.
fn reasons(machine: &MachineOverview) -> Vec<String> {
    let known = machine.complete_until.filter(|_| machine.state == MachineState::Stale);
    let stale =
        known.map(|known| format!("the collector has all its rows only up to {}", day_and_minute(known)));
    let findings = machine.findings.iter().map(|finding| finding.message.clone());
    let unrecorded = listed("not recorded", machine.unaccepted.iter());
    let mut reasons = Vec::from_iter(stale.into_iter().chain(findings).chain(unrecorded));
    reasons.dedup();
    reasons.into_iter().chain(machine.problems.iter().cloned()).collect()
}

pub fn json(machine: &MachineOverview) -> Value {
    json!({
        "machine": machine.name,
        "state": machine.state,
        "needs_attention": machine.needs_attention(),
        "enrolled": machine.enrolled.map(utc),
        "last_contact": machine.last_contact.map(utc),
        "complete_until": machine.complete_until.map(utc),
        "last_call": machine.last_call.map(utc),
        "version": machine.status.as_ref().map(|status| &status.version),
        "unrecorded_harnesses": machine.unrecorded_harnesses,
        "unrecorded_servers": machine.unrecorded_servers,
        "differing_settings": machine.differing_settings,
        "findings": machine.findings,
        "problems": machine.problems,
    })
}

/// How a machine stands for the period that was checked.
pub fn standing(machine: &MachineReport) -> &'static str {
    match machine.judgement {
        Judgement::Good if machine.has_accepted_gaps => "accepted gaps",
        Judgement::Good => "complete",
        Judgement::Unsure => "not proven",
        Judgement::Bad => "FINDING",
    }
}

/// Up to when a machine's rows are known to be all there.
pub fn extent(machine: &MachineReport) -> String {
    match (machine.complete_until.or(machine.last_known), machine.closed) {
        (Some(known), _) => utc(known),
        (None, Some(closed)) => format!("its close, {}", utc(closed)),
        (None, None) => "its end".into(),
    }
}

/// The table of machines in a verdict.
pub fn table(machines: &[MachineReport]) -> String {
    let row = |machine: &MachineReport| {
        let style = match machine.judgement {
            Judgement::Good if machine.has_accepted_gaps => Style::new(),
            Judgement::Good => GOOD,
            Judgement::Unsure => UNSURE,
            Judgement::Bad => BAD,
        };
        [plain(&machine.name), (style, standing(machine).into()), plain(machine.rows), plain(extent(machine))]
    };
    table::table(
        ["machine", "the period", ">rows read", "all rows are here up to"],
        &Vec::from_iter(machines.iter().map(row)),
    )
}

pub fn report_json(machine: &MachineReport) -> Value {
    json!({
        "machine": machine.name,
        "ok": machine.judgement,
        "enrolled": machine.enrolled.map(utc),
        "closed": machine.closed.map(utc),
        "complete_until": machine.complete_until.map(utc),
        "rows": machine.rows,
        "remarks": Value::from_iter(machine.remarks.iter().map(|(ok, text)| json!({"ok": ok, "text": text}))),
    })
}
