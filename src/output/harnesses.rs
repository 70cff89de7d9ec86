//! What `status` and `wrap` say of each harness's built-in tools.

use serde_json::{Value, json};

use super::screen::Screen;
use super::table::plain;
use super::terminal::{BAD, BOLD, GOOD, Paint, UNSURE, safe};
use crate::clients::{ConfigScope, ConfigSelection, HarnessReport, HookGap, Sandbox};

/// The state's word in JSON, and its text.
fn state(report: &HarnessReport) -> (&'static str, &'static str) {
    let Some((_, gap)) = report.best() else {
        return if report.any_unreadable {
            ("unknown", "unknown")
        } else {
            ("missing", "not recorded: no hooks")
        };
    };
    match gap {
        None => ("recorded", "recorded"),
        Some(HookGap::Outdated) => ("outdated", "recorded, by outdated hooks"),
        Some(HookGap::Untrusted { .. }) => ("untrusted", "hooks not trusted"),
        Some(HookGap::WrapperMissing { .. }) => ("wrapper_missing", "NOT RECORDED: wrapper is missing"),
        Some(HookGap::Incomplete) => ("incomplete", "NOT RECORDED: events are missing"),
        Some(HookGap::Narrowed { .. }) => ("incomplete", "NOT RECORDED: a matcher leaves calls out"),
        Some(HookGap::SwitchedOff(_)) => ("switched_off", "NOT RECORDED: hooks are off"),
        Some(HookGap::FolderUntrusted { .. }) => {
            ("folder_untrusted", "NOT RECORDED: this folder is not trusted")
        }
        Some(HookGap::NotPlainJson) => ("not_read", "NOT RECORDED: the file is not plain JSON"),
        Some(HookGap::NotRead) => ("not_read", "NOT RECORDED: hooks are not read in this folder"),
    }
}

pub fn to_json(report: &HarnessReport) -> Value {
    json!({
        "client": report.client.name(),
        "state": state(report).0,
        "recorded": report.is_recorded(),
        "scope": report.best().map(|(file, _)| file.scope),
        "files": report.installs.iter().map(|install| install.file.path.to_string_lossy()).collect::<Vec<_>>(),
        "advice": report.advice,
        "sandbox": report.sandbox,
    })
}

/// The section of `status` on built-in tools, or nothing without harnesses.
pub fn describe(reports: &[HarnessReport], screen: &Screen) -> String {
    let row = |report: &HarnessReport| {
        let style = match report.best() {
            Some((_, None)) => GOOD,
            None | Some((_, Some(HookGap::Outdated | HookGap::Untrusted { .. }))) => UNSURE,
            Some(_) => BAD,
        };
        let reach = match report.best().filter(|_| report.is_recorded()).map(|(file, _)| file.scope) {
            Some(ConfigScope::Project) => ", in this project",
            Some(ConfigScope::Managed) => ", for all users",
            _ => "",
        };
        let state = format!("{}{reach}", state(report).1);
        let advice = if report.advice.is_empty() { "nothing".into() } else { report.advice.join(", then ") };
        [plain(report.client.name()), (style, state), plain(advice)]
    };
    let rows: Vec<_> = reports.iter().map(row).collect();
    if rows.is_empty() {
        return String::new();
    }
    let heading = Paint(BOLD, "Built-in tools, such as the shell and file edits");
    format!("{heading}\n{}\n", screen.table(["harness", "state", "to do"], &rows))
}

/// The section of `status` on sandboxes, or nothing without hooks.
pub fn sandboxes(reports: &[HarnessReport], screen: &Screen) -> String {
    let row = |report: &HarnessReport| {
        let answer = match report.sandbox? {
            Sandbox::On => (GOOD, "no: its sandbox lets it only read there".into()),
            Sandbox::WithExceptions => plain("only by a command that is let out of its sandbox"),
            Sandbox::ReachesLedger => plain("yes: its sandbox lets it write the log's folder"),
            Sandbox::Off => plain("yes: it has no sandbox on"),
            Sandbox::Unknown => plain("not known"),
        };
        Some([plain(report.client.name()), answer])
    };
    let rows: Vec<_> = reports.iter().filter_map(row).collect();
    if rows.is_empty() {
        return String::new();
    }
    let heading = Paint(BOLD, "Sandboxes, by the settings files for this folder");
    format!("{heading}\n{}\n", screen.table(["harness", "can its shell change the log?"], &rows))
}

/// What `wrap` leaves for the user to do, a line each.
pub fn left_to_do(reports: &[HarnessReport], configs: &ConfigSelection) -> String {
    let mut lines = Vec::new();
    let without_hooks: Vec<_> =
        reports.iter().filter(|report| report.has_no_hooks()).map(|report| report.client.name()).collect();
    if !without_hooks.is_empty() {
        let named =
            if configs.search.clients.is_empty() { String::new() } else { without_hooks.join(" ") + " " };
        let command = format!("arcaeon-adapter wrap {named}--hooks");
        let names = without_hooks.join(", ");
        lines.push(format!(
            "The built-in tools of {names} are not recorded. To record them, run `{command}`."
        ));
    }
    for report in reports.iter().filter(|report| !report.has_no_hooks() && report.has_gap()) {
        lines.push(format!("For the hooks of {}, {}.", report.client.name(), report.advice.join(", then ")));
    }
    lines.iter().map(|line| format!("{}\n", Paint(UNSURE, safe(line)))).collect()
}
