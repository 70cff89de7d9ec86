//! `run`: start an agent behind a gateway of its own.

use std::ffi::OsString;

use super::recording::RecordingArgs;
use super::{Failure, outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter run -- claude
  arcaeon-adapter run --seal age1... -- codex exec \"fix the build\"
  arcaeon-adapter run -- python agent.py

It ends as the agent does, and changes no config. `reconcile` then checks the record against the model's side.")]
pub struct Args {
    /// Claude Code, Codex, Gemini CLI or a program on the official SDKs, with its arguments
    #[arg(value_name = "AGENT", trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    recording: RecordingArgs,
}

pub fn run(args: Args) -> i32 {
    record(args).unwrap_or_else(|failure| outcome::exit_code(Err(failure)))
}

#[cfg(not(feature = "network"))]
fn record(_: Args) -> Result<i32, Failure> {
    Err(Failure::usage(format_args!("run: {}", crate::net::NoNetwork)))
}

#[cfg(feature = "network")]
fn record(args: Args) -> Result<i32, Failure> {
    use crate::clients::Search;
    use crate::clients::launch::{Launch, Route};
    use crate::net::parse_url;
    use crate::seam::http::Options;

    let settings = args.recording.settings()?;
    let search = Search {
        clients: Vec::new(),
        scope: None,
        home: crate::ledger::location::home().unwrap_or_default(),
        cwd: std::env::current_dir().unwrap_or_default(),
    };
    let launch = Launch::plan(args.command, &search, &variable).map_err(Failure::usage)?;
    let gateway = |route: &Route| {
        let url = |text: &str| {
            parse_url(text.trim()).map_err(|error| Failure::usage(format_args!("{}: {error}", route.setting)))
        };
        Ok(Options {
            upstream: url(&route.upstream)?,
            upstream_by_header: route
                .upstream_by_header
                .map(|(header, text)| url(text).map(|url| (header, url)))
                .transpose()?,
            listen: Some((std::net::Ipv4Addr::LOCALHOST, 0).into()),
            hosts: Vec::new(),
        })
    };
    let gateways = launch.routes.iter().map(gateway).collect::<Result<_, Failure>>()?;
    if let Some(side_effects) = launch.agent.side_effects() {
        settings.diagnostics.emit(side_effects);
    }
    Ok(crate::seam::run::record(&settings, launch.label(), gateways, |urls| {
        let (command, mut variables) = launch.pointed_at(urls);
        variables.extend(loopback_without_proxy());
        (command, variables)
    }))
}

#[cfg(feature = "network")]
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The variables that keep an agent from asking the user's proxy for the gateway. The gateway itself uses that proxy.
#[cfg(feature = "network")]
fn loopback_without_proxy() -> Vec<(String, String)> {
    let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase()));
    let has_proxy =
        ["http_proxy", "https_proxy", "all_proxy"].into_iter().any(|name| either_case(name).is_some());
    let exempt = match either_case("no_proxy") {
        Some(hosts) if hosts == "*" => return Vec::new(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
        None => "127.0.0.1".into(),
    };
    ["no_proxy", "NO_PROXY"]
        .into_iter()
        .filter(|_| has_proxy)
        .map(|name| (name.into(), exempt.clone()))
        .collect()
}
