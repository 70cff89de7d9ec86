//! For `status` and `wrap`: whether each harness's built-in tools are recorded, and what to do if not.

use serde_json::{Value, json};

use super::configs::{Configs, FileCoverage};
use crate::clients::{Client, ConfigFile, CoverageState, HookGap, Scope, Search};
use crate::output::table::{plain, table};
use crate::output::terminal::{BAD, BOLD, GOOD, Paint, UNSURE, safe};

/// A file that has our handlers.
struct Install {
    file: ConfigFile,
    gaps: Vec<HookGap>,
    /// These handlers do not run, and those of another file make up for that.
    is_excused: bool,
}

pub struct HarnessReport {
    pub client: Client,
    installs: Vec<Install>,
    any_unreadable: bool,
    /// The steps that close all gaps. Empty if there is none.
    advice: Vec<String>,
}

/// A report for each harness that was asked about, if it is installed or has our handlers. `covered` must have the files
/// of both scopes, since hooks in either record the harness.
pub fn reports(configs: &Configs, search: &Search, covered: &[FileCoverage]) -> Vec<HarnessReport> {
    let mut reports = Vec::new();
    let is_asked =
        |file: &ConfigFile| configs.config.as_ref().is_none_or(|path| file.is_at(&search.cwd.join(path)));
    for client in search.clients().iter().copied().filter(|client| client.has_hooks()) {
        let mut installs = Vec::new();
        let mut any_unreadable = false;
        for FileCoverage { file, entries, error, .. } in covered {
            if file.hooks_client() == Some(client) && is_asked(file) {
                any_unreadable |= error.is_some();
                installs.extend(entries.iter().filter_map(|entry| {
                    let is_excused = entry.state == CoverageState::Disabled;
                    Some(Install { file: file.clone(), gaps: entry.hook_gaps.clone()?, is_excused })
                }));
            }
        }
        // A file that is not read needs no step once the project has one that is.
        let is_read = |install: &&Install| !install.gaps.contains(&HookGap::NotRead);
        let has_one_read =
            installs.iter().filter(is_read).any(|install| install.file.scope == Scope::Project);
        let mut advice: Vec<_> = installs
            .iter()
            .filter(|install| !has_one_read || is_read(install))
            .flat_map(|install| steps(configs, client, &install.file, &install.gaps))
            .collect();
        advice.dedup();
        if installs.is_empty() && any_unreadable {
            advice.push(format!("mend its settings, which `arcaeon-adapter status {}` names", client.name()));
        } else if installs.is_empty() {
            if configs.config.is_some() || !search.is_installed(client) {
                continue;
            }
            advice.push(format!("run `arcaeon-adapter wrap {} --hooks`", client.name()));
        }
        reports.push(HarnessReport { client, installs, any_unreadable, advice });
    }
    reports
}

/// What mends one file, in the order in which to do it.
fn steps(configs: &Configs, client: Client, file: &ConfigFile, gaps: &[HookGap]) -> Vec<String> {
    let wrap = configs.wrap_command();
    let name = client.name();
    let scope = if file.scope != Scope::User && configs.config.is_none() {
        format!(" --scope {}", file.scope.name())
    } else {
        String::new()
    };
    if gaps.contains(&HookGap::NotRead) {
        return vec![format!("run `arcaeon-adapter wrap {name} --hooks --scope project` in this folder")];
    }
    let mut steps = Vec::new();
    if gaps.iter().any(|gap| matches!(gap, HookGap::Incomplete | HookGap::Outdated)) {
        steps.push(format!("run `{wrap} {name} --hooks{scope}`"));
    } else if gaps.iter().any(|gap| matches!(gap, HookGap::WrapperMissing { .. })) {
        steps.push(format!("run `{wrap}{}`", if file.scope == Scope::Managed { &scope } else { "" }));
    }
    for gap in gaps {
        match gap {
            HookGap::SwitchedOff(switch) => {
                let place =
                    switch.file.as_ref().map_or("the environment".into(), |file| file.to_string_lossy());
                steps.push(format!("switch hooks on again: see {} in {place}", switch.setting));
            }
            HookGap::FolderUntrusted { step } => steps.push(step.clone()),
            HookGap::NotPlainJson => {
                steps.push(format!("take the comments and trailing commas out of {}", file.path.display()));
            }
            HookGap::Narrowed { event, matcher } => {
                let file = file.path.display();
                steps.push(format!("take the matcher '{matcher}' off our {event} handler in {file}"));
            }
            HookGap::Untrusted { count, of } => {
                steps.push(format!(
                    "type /hooks in Codex and trust our handlers; it skips {count} of {of} until then"
                ));
            }
            _ => {}
        }
    }
    steps
}

impl HarnessReport {
    pub fn has_gap(&self) -> bool {
        !self.advice.is_empty()
    }

    fn has_no_hooks(&self) -> bool {
        self.installs.is_empty() && !self.any_unreadable
    }

    /// The file that records best, and its worst gap. Of two that record equally well, the one that covers more wins.
    fn best(&self) -> Option<(&ConfigFile, Option<&HookGap>)> {
        let best = self.installs.iter().max_by_key(|Install { file, gaps, is_excused }| {
            let gap = gaps.first();
            let records = matches!(gap, None | Some(HookGap::Outdated));
            (
                records,
                !is_excused,
                gap.is_none(),
                gap,
                file.scope == Scope::Managed,
                file.scope == Scope::User,
            )
        });
        best.map(|install| (&install.file, install.gaps.first()))
    }

    pub fn is_recorded(&self) -> bool {
        matches!(self.best(), Some((_, None | Some(HookGap::Outdated))))
    }

    /// The state's word in JSON, and its text.
    fn state(&self) -> (&'static str, &'static str) {
        let Some((_, gap)) = self.best() else {
            return if self.any_unreadable {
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

    pub fn to_json(&self) -> Value {
        json!({
            "client": self.client.name(),
            "state": self.state().0,
            "recorded": self.is_recorded(),
            "scope": self.best().map(|(file, _)| file.scope),
            "files": self.installs.iter().map(|install| install.file.path.to_string_lossy()).collect::<Vec<_>>(),
            "advice": self.advice,
        })
    }
}

/// The section of `status` on built-in tools, or nothing without harnesses.
pub fn describe(reports: &[HarnessReport]) -> String {
    let row = |report: &HarnessReport| {
        let style = match report.best() {
            Some((_, None)) => GOOD,
            None | Some((_, Some(HookGap::Outdated | HookGap::Untrusted { .. }))) => UNSURE,
            Some(_) => BAD,
        };
        let reach = match report.best().filter(|_| report.is_recorded()).map(|(file, _)| file.scope) {
            Some(Scope::Project) => ", in this project",
            Some(Scope::Managed) => ", for all users",
            _ => "",
        };
        let state = format!("{}{reach}", report.state().1);
        let advice = if report.advice.is_empty() { "nothing".into() } else { report.advice.join(", then ") };
        [plain(report.client.name()), (style, state), plain(advice)]
    };
    let rows: Vec<_> = reports.iter().map(row).collect();
    if rows.is_empty() {
        return String::new();
    }
    let heading = Paint(BOLD, "Built-in tools, such as the shell and file edits");
    format!("{heading}\n{}\n", table(["harness", "state", "to do"], &rows))
}

/// What `wrap` leaves for the user to do, a line each.
pub fn left_to_do(reports: &[HarnessReport], configs: &Configs) -> String {
    let mut lines = Vec::new();
    let without_hooks: Vec<_> =
        reports.iter().filter(|report| report.has_no_hooks()).map(|report| report.client.name()).collect();
    if !without_hooks.is_empty() {
        let named = if configs.clients.is_empty() { String::new() } else { without_hooks.join(" ") + " " };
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
