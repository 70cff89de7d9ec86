//! Whether each server in a config goes through a recorder, and to which ledger.

use std::path::{Path, PathBuf};

use super::entry::ServerEntry;
use super::{Config, Flags, Prefix, Switches, Transport};
use crate::command::{label, redact};
use crate::ledger::location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoverageState {
    Recorded,
    /// Recorded by the Python original.
    Original,
    WrapperMissing,
    Unrecorded,
    Remote,
    Elsewhere,
    Disabled,
}

pub struct Coverage {
    pub name: String,
    pub is_hook: bool,
    pub state: CoverageState,
    pub wrapper: Option<String>,
    pub ledger: Option<PathBuf>,
    /// The `server` of its rows.
    pub label: String,
}

/// Whether a program is where a client would look for it. A path with a variable that only the client
/// can expand is assumed to exist.
fn exists(program: &str) -> bool {
    let Ok(path) = location::expand(Path::new(program)) else { return true };
    let is_there =
        |path: PathBuf| path.is_file() || path.with_extension(std::env::consts::EXE_EXTENSION).is_file();
    if program.contains(std::path::is_separator) {
        return is_there(path);
    }
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| is_there(folder.join(&path)))
}

impl Coverage {
    pub fn of(config: &Config, switches: &Switches) -> Vec<Self> {
        let hook = config.hook().zip(config.file.harness).map(|(hook, harness)| {
            let found = Self::behind("(hooks)".into(), &hook.program, &hook.flags, harness.name().into());
            let is_on = hook.is_enabled && hook.covers(harness);
            Self {
                is_hook: true,
                state: if is_on { found.state } else { CoverageState::Unrecorded },
                ..found
            }
        });
        config
            .entries
            .iter()
            .map(|entry| Self::of_entry(entry, switches.is_off(&config.file, entry)))
            .chain(hook)
            .collect()
    }

    fn of_entry(entry: &ServerEntry, is_off: bool) -> Self {
        let name = match entry.project() {
            Some(project) => format!("{} (in {project})", entry.name()),
            None => entry.name().into(),
        };
        let state = match (entry.transport, Prefix::of(&entry.words)) {
            _ if is_off => CoverageState::Disabled,
            (Transport::Remote | Transport::OtherHost, _) => CoverageState::Remote,
            (Transport::Elsewhere, _) => CoverageState::Elsewhere,
            (Transport::Stdio, Ok(Some(prefix))) => {
                let label = label::for_command(&redact::command(&entry.words[prefix.len..]).words);
                let found = Self::behind(name, &prefix.program, &prefix.flags, label);
                return if prefix.is_original && found.state == CoverageState::Recorded {
                    Self { state: CoverageState::Original, ..found }
                } else {
                    found
                };
            }
            (Transport::Stdio, _) => CoverageState::Unrecorded,
        };
        Self { name, is_hook: false, state, wrapper: None, ledger: None, label: String::new() }
    }

    /// The coverage of something that runs the recorder `program` with these flags.
    fn behind(name: String, program: &str, flags: &Flags, label: String) -> Self {
        let given = flags
            .get("--ledger")
            .map(|path| location::expand(Path::new(path)).unwrap_or_else(|_| path.into()));
        Self {
            name,
            is_hook: false,
            state: if exists(program) { CoverageState::Recorded } else { CoverageState::WrapperMissing },
            wrapper: Some(program.into()),
            ledger: given.or_else(|| location::default_path().ok()),
            label: flags.get("--server").map_or(label, String::from),
        }
    }
}
