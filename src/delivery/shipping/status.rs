//! What a machine tells its collector of itself: its version, what it records, and its settings.

use std::path::Path;

use crate::clients::{Client, ConfigSelection, CoverageState, HarnessReport, Search};
use crate::format::shipment::MachineStatus;
use crate::json::Digest;
use crate::ledger::location;
use crate::recorder::defaults::Defaults;

/// These two keep a status well within its limit.
const MOST_SERVERS: usize = 200;
const LONGEST_TEXT: usize = 200;

/// `directory` is where the agent works, which decides which project's configs count.
pub fn read(directory: &Path) -> MachineStatus {
    let (defaults, home) = (Defaults::read(), location::home().unwrap_or_default());
    let from_home = |text: &str| match Path::new(text).strip_prefix(&home) {
        Ok(rest) => short(&Path::new("~").join(rest).to_string_lossy()),
        Err(_) => short(text),
    };
    let settings = defaults.in_force.iter().map(|setting| {
        let values = Vec::from_iter(setting.values.iter().map(|value| from_home(value))).join(", ");
        (setting.key.clone(), if values.is_empty() { "true".into() } else { short(&values) })
    });
    let lost_collector =
        defaults.shipping().is_none().then(|| "its settings no longer name a collector".into());
    let mut status = MachineStatus {
        version: env!("CARGO_PKG_VERSION").into(),
        context: context(directory),
        settings: settings.collect(),
        problems: defaults.mistakes().take(10).map(|mistake| short(&mistake)).chain(lost_collector).collect(),
        ..MachineStatus::default()
    };
    let search = Search { clients: Vec::new(), scope: None, home: home.clone(), cwd: directory.into() };
    add_coverage(&ConfigSelection { search, config: None }, &mut status);
    status
}

fn add_coverage(configs: &ConfigSelection, status: &mut MachineStatus) {
    let covered = configs.coverage();
    let harnesses = HarnessReport::all(configs, &covered);
    status.harnesses = harnesses.iter().map(|report| (report.client.name(), report.is_recorded())).collect();
    let mut servers = Vec::new();
    for file in &covered {
        for entry in file.entries.iter().filter(|entry| entry.hook_gaps.is_none()) {
            let is_unrecorded =
                matches!(entry.state, CoverageState::Unrecorded | CoverageState::WrapperMissing);
            let name =
                format!("{}/{}", file.file.client.map(Client::name).unwrap_or_default(), short(&entry.name));
            servers.extend((is_unrecorded || entry.is_recorded()).then_some((name, !is_unrecorded)));
        }
    }
    // The unrecorded ones come first, so that the limit hides none of those behind recorded ones.
    servers.sort_by_key(|&(_, is_recorded)| is_recorded);
    servers.truncate(MOST_SERVERS);
    status.servers = servers.into_iter().rev().collect();
}

fn short(text: &str) -> String {
    let fits = |&(at, char): &(usize, char)| at + char.len_utf8() <= LONGEST_TEXT;
    text.char_indices().take_while(fits).map(|(_, char)| if char.is_control() { ' ' } else { char }).collect()
}

/// Stands for all that moves a client's configs, without disclosing it. A server gets fewer of those variables than a hook does.
fn context(directory: &Path) -> String {
    let moves_configs = |name: &str| name.contains("CONFIG") || name.ends_with("_HOME");
    let mut variables =
        Vec::from_iter(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(moves_configs)));
    variables.sort();
    Digest::short_hex(format!("{directory:?} {variables:?}").as_bytes(), 8)
}
