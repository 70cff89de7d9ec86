//! `run`: start an agent behind a gateway of its own.

use std::ffi::OsString;

use super::Failure;
use super::recording::RecordingArgs;
use crate::clients::Vendor;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter run -- claude
  arcaeon-adapter run --seal age1... -- codex exec \"fix the build\"
  arcaeon-adapter run --vendor openai -- python agent.py

It ends as the agent does, and changes no config. `reconcile` then checks the record against the model's side.")]
pub struct Args {
    /// Claude Code, Codex, Gemini CLI, opencode or a program on a vendor's SDK, with its arguments
    #[arg(value_name = "AGENT", trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
    /// The program talks to this vendor's own API. Not needed for the four agents, or for a base URL that is exported
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    vendor: Vec<Vendor>,
    #[command(flatten)]
    recording: RecordingArgs,
}

#[cfg(not(feature = "network"))]
pub fn run(_: Args) -> Result<i32, Failure> {
    Err(Failure::usage(format_args!("run: {}", crate::net::NoNetwork)))
}

#[cfg(feature = "network")]
pub fn run(args: Args) -> Result<i32, Failure> {
    use crate::clients::Search;
    use crate::clients::launch::{Launch, Route};
    use crate::seam::http::Options;

    let settings = args.recording.settings()?;
    let search = Search {
        clients: Vec::new(),
        scope: None,
        home: crate::ledger::location::home().unwrap_or_default(),
        cwd: std::env::current_dir().unwrap_or_default(),
    };
    let Some(Launch { label, routes, notices, starter }) =
        Launch::plan(&args.command, &args.vendor, &search)?
    else {
        return Ok(crate::seam::run::pass_on(&args.command, settings.diagnostics)?);
    };
    let gateway = |route: Route| Options {
        upstream: route.upstream,
        upstream_by_header: route.upstream_by_header,
        listen: Some((std::net::Ipv4Addr::LOCALHOST, 0).into()),
        hosts: Vec::new(),
    };
    for notice in notices {
        settings.diagnostics.emit(notice);
    }
    let gateways = routes.into_iter().map(gateway).collect();
    Ok(crate::seam::run::record(&settings, label, gateways, |urls| starter.pointed_at(urls))?)
}
