//! Whether each server in a config goes through a recorder, and to which ledger.

use std::path::{Path, PathBuf};

use super::entry::ServerEntry;
use super::hook_gaps::{self, HookGap};
use super::remote::{BridgeCall, UrlPolicies, reasons};
use super::search::ConfigFile;
use super::switches::Switches;
use super::{Config, Flags, Prefix, Search, Transport, program};
use crate::command::{label, redact};
use crate::evidence::Pinning;
use crate::ledger::location;
use crate::net;
use crate::recorder::defaults::default_ledger;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoverageState {
    Recorded,
    /// Recorded by the Python original.
    Original,
    WrapperMissing,
    #[default]
    Unrecorded,
    Remote,
    Elsewhere,
    Disabled,
    /// Hooks that Codex skips until the user trusts them.
    Untrusted,
}

/// How a remote server is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Connect,
    Http,
}

#[derive(Default)]
pub struct Coverage {
    pub name: String,
    /// `None` for a server.
    pub hook_gaps: Option<Vec<HookGap>>,
    pub state: CoverageState,
    pub wrapper: Option<String>,
    pub wrapper_exists: bool,
    pub ledger: Option<PathBuf>,
    /// How its own flags have it pin that ledger.
    pub pinning: Option<Pinning>,
    /// Its own flags are known, and none of them keeps payloads.
    pub keeps_only_digests: bool,
    /// The entry's own flags keep payloads in the clear.
    pub is_raw: bool,
    /// The `server` of its rows.
    pub label: String,
    pub via: Option<Via>,
    /// Why `wrap --remote` leaves a remote server as it is, if that is known.
    pub why_remote: Option<String>,
}

impl Coverage {
    pub fn of(config: &Config, search: &Search, switches: &Switches, policies: &UrlPolicies) -> Vec<Self> {
        let servers = config.entries.iter().map(|entry| {
            let found = Self::of_entry(entry, switches.is_off(&config.file, entry));
            let is_remote = found.state == CoverageState::Remote && entry.transport == Transport::Remote;
            if is_remote { found.of_remote(&config.file, entry, policies) } else { found }
        });
        servers.chain(Self::of_hooks(config, search)).collect()
    }

    /// Completes the coverage of an entry with a URL, which may be that of our own `http`.
    fn of_remote(self, file: &ConfigFile, entry: &ServerEntry, policies: &UrlPolicies) -> Self {
        let Some(proxy) = entry.proxy() else {
            let why_remote = entry.objection(file, policies).or_else(|| reasons::read(file, entry));
            return Self { why_remote, ..self };
        };
        let state = if proxy.is_running { CoverageState::Recorded } else { CoverageState::Remote };
        let stopped = "it points at an `arcaeon-adapter http` that is not running; start that";
        let why_remote = (!proxy.is_running).then(|| stopped.into());
        let (ledger, label) = (Some(proxy.ledger), proxy.label);
        Self { state, why_remote, via: Some(Via::Http), ledger, label, ..self }
    }

    fn of_hooks(config: &Config, search: &Search) -> Option<Self> {
        let files = config.file.hooks?;
        let installed = config.hooks()?;
        let gaps = hook_gaps::of(config, files, &installed, search);
        let (state, program) = match gaps.first() {
            None | Some(HookGap::Outdated) => (CoverageState::Recorded, &installed.call.program),
            Some(HookGap::WrapperMissing { program }) => (CoverageState::WrapperMissing, program),
            Some(HookGap::Untrusted { .. }) => (CoverageState::Untrusted, &installed.call.program),
            Some(_) => (CoverageState::Unrecorded, &installed.call.program),
        };
        let found =
            Self::behind("(hooks)".into(), program, &installed.call.flags, files.harness.name().into());
        Some(Self { state, hook_gaps: Some(gaps), ..found })
    }

    pub fn is_recorded(&self) -> bool {
        matches!(self.state, CoverageState::Recorded | CoverageState::Original)
    }

    /// Whether these are hooks to which `wrap --hooks` has something to add.
    pub fn is_outdated(&self) -> bool {
        self.hook_gaps.iter().flatten().any(|gap| matches!(gap, HookGap::Outdated | HookGap::Incomplete))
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
            (Transport::Bridge, _) => {
                let call = BridgeCall::of(&entry.words);
                let url = call.described().and_then(|described| net::parse_url(&described.url?).ok());
                let label =
                    url.and_then(|url| Some(redact::host(url.authority()?.as_str()))).unwrap_or_default();
                let found = Self::behind(name, &call.program, &call.flags, label);
                return Self { via: Some(Via::Connect), ..found };
            }
            (Transport::Stdio, Ok(Some(prefix))) => {
                let label = label::for_command(&redact::command(&entry.words[prefix.len..]).words);
                let found = Self::behind(name, &prefix.program, &prefix.flags, label);
                let is_original = prefix.is_original && found.state == CoverageState::Recorded;
                return if is_original { Self { state: CoverageState::Original, ..found } } else { found };
            }
            (Transport::Stdio, _) => CoverageState::Unrecorded,
        };
        Self { name, state, ..Self::default() }
    }

    /// The coverage of something that runs the recorder `program` with these flags.
    fn behind(name: String, program: &str, flags: &Flags, label: String) -> Self {
        let wrapper_exists = program::exists(program);
        let given = flags
            .get("--ledger")
            .map(|path| location::expand(Path::new(path)).unwrap_or_else(|_| path.into()));
        Self {
            name,
            wrapper_exists,
            state: if wrapper_exists { CoverageState::Recorded } else { CoverageState::WrapperMissing },
            wrapper: Some(program.into()),
            ledger: given.or_else(|| default_ledger().ok()),
            pinning: pinning_by(flags),
            is_raw: flags.0.iter().any(|(flag, _)| flag == "--raw"),
            keeps_only_digests: !flags.0.iter().any(|(flag, _)| Flags::keeps_payloads(flag)),
            label: flags.get("--server").map_or(label, String::from),
            ..Self::default()
        }
    }
}

/// `None` also if a path is relative or holds a variable, so that only the client knows which file it names.
fn pinning_by(flags: &Flags) -> Option<Pinning> {
    flags.get("--auto-pin")?;
    let path = |flag| match flags.get(flag) {
        Some(path) => location::expand(Path::new(path)).ok().filter(|path| path.is_absolute()).map(Some),
        None => Some(None),
    };
    Some(Pinning {
        pin_file: path("--witness")?,
        namespace: flags.get("--ns").map(String::from),
        key: path("--key")?,
        policy: path("--trust")?,
        ..Pinning::default()
    })
}
