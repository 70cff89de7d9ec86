//! Whether each harness's built-in tools are recorded, and what to do if not.

use super::coverage::CoverageState;
use super::hook_gaps::HookGap;
use super::sandbox::Sandbox;
use super::search::{ConfigFile, ConfigScope};
use super::selection::{ConfigSelection, FileCoverage};
use super::table::Client;

/// A file that has our handlers.
pub struct Install {
    pub file: ConfigFile,
    gaps: Vec<HookGap>,
    /// The file's handlers do not run, and those of another file make up for that.
    is_excused: bool,
}

pub struct HarnessReport {
    pub client: Client,
    pub installs: Vec<Install>,
    pub any_unreadable: bool,
    /// The steps that close all gaps. Empty if there is none.
    pub advice: Vec<String>,
    /// How its sandbox stands to the ledger of its hooks. `None` without hooks.
    pub sandbox: Option<Sandbox>,
}

/// What fixes one file, in the order in which to do it.
fn steps(configs: &ConfigSelection, client: Client, file: &ConfigFile, gaps: &[HookGap]) -> Vec<String> {
    let wrap = configs.wrap_command();
    let name = client.name();
    let scope = if file.scope != ConfigScope::User && configs.config.is_none() {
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
        steps.push(format!("run `{wrap}{}`", if file.scope == ConfigScope::Managed { &scope } else { "" }));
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
    /// A report for each harness that was asked about, if it is installed or has our handlers. `covered` must have the files
    /// of both scopes, since hooks in either record the harness.
    pub fn all(configs: &ConfigSelection, covered: &[FileCoverage]) -> Vec<Self> {
        let search = &configs.search;
        let mut reports = Vec::new();
        let is_asked =
            |file: &ConfigFile| configs.config.as_ref().is_none_or(|path| file.is_at(&search.cwd.join(path)));
        for client in search.clients().iter().copied().filter(|client| client.has_hooks()) {
            let mut installs = Vec::new();
            let (mut any_unreadable, mut ledger) = (false, None);
            for FileCoverage { file, entries, error, .. } in covered {
                if file.hooks_client() == Some(client) && is_asked(file) {
                    any_unreadable |= error.is_some();
                    ledger = ledger.or(entries
                        .iter()
                        .find_map(|entry| entry.hook_gaps.as_ref().and(entry.ledger.as_ref())));
                    installs.extend(entries.iter().filter_map(|entry| {
                        let is_excused = entry.state == CoverageState::Disabled;
                        Some(Install { file: file.clone(), gaps: entry.hook_gaps.clone()?, is_excused })
                    }));
                }
            }
            // A file that is not read needs no step once the project has one that is.
            let is_read = |install: &&Install| !install.gaps.contains(&HookGap::NotRead);
            let has_one_read =
                installs.iter().filter(is_read).any(|install| install.file.scope == ConfigScope::Project);
            let to_fix = installs.iter().filter(|install| !has_one_read || is_read(install));
            let mut advice: Vec<_> =
                to_fix.flat_map(|install| steps(configs, client, &install.file, &install.gaps)).collect();
            advice.dedup();
            if installs.is_empty() && any_unreadable {
                advice.push(format!(
                    "fix its settings, which `arcaeon-adapter status {}` names",
                    client.name()
                ));
            } else if installs.is_empty() {
                if configs.config.is_some() || !search.is_installed(client) {
                    continue;
                }
                advice.push(format!("run `arcaeon-adapter wrap {} --hooks`", client.name()));
            }
            let sandbox = ledger.map(|ledger| Sandbox::of(client, search, ledger));
            reports.push(Self { client, installs, any_unreadable, advice, sandbox });
        }
        reports
    }

    pub fn has_gap(&self) -> bool {
        !self.advice.is_empty()
    }

    pub fn has_no_hooks(&self) -> bool {
        self.installs.is_empty() && !self.any_unreadable
    }

    /// The file that records best, and its worst gap. Of two that record equally well, the one that covers more wins.
    pub fn best(&self) -> Option<(&ConfigFile, Option<&HookGap>)> {
        let best = self.installs.iter().max_by_key(|Install { file, gaps, is_excused }| {
            let gap = gaps.first();
            let records = matches!(gap, None | Some(HookGap::Outdated));
            let reach = (file.scope == ConfigScope::Managed, file.scope == ConfigScope::User);
            (records, !is_excused, gap.is_none(), gap, reach)
        });
        best.map(|install| (&install.file, install.gaps.first()))
    }

    pub fn is_recorded(&self) -> bool {
        matches!(self.best(), Some((_, None | Some(HookGap::Outdated))))
    }
}
