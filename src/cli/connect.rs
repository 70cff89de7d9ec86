//! `connect`: record a remote server, as a stdio server that speaks HTTP to it.

use super::Failure;
use super::recording::RecordingArgs;
use crate::remote::flags::RemoteFlags;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter connect https://mcp.example.com/mcp
  arcaeon-adapter connect https://mcp.example.com/mcp --server billing --bearer-env BILLING_TOKEN

Give this command to a client as a stdio server. It exits 0 when the client is done, and 125 on a failure of its own.")]
pub struct Args {
    /// The server's MCP endpoint
    #[arg(required_unless_present = "url_env")]
    url: Option<String>,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    recording: RecordingArgs,
}

#[cfg(not(feature = "network"))]
pub fn run(_: Args) -> Result<i32, Failure> {
    Err(Failure::usage(format_args!("connect: {}", crate::net::NoNetwork)))
}

#[cfg(feature = "network")]
pub fn run(args: Args) -> Result<i32, Failure> {
    let settings = args.recording.settings()?;
    let (name, url) = (settings.server.as_deref(), args.url.as_deref());
    let server = crate::remote::RemoteServer::from_environment(name, url, &args.remote)?;
    for variable in server.unset.iter().map(|unset| &unset.variable) {
        super::stderr::warn(format_args!("warning: {variable} is not set, so its header is not sent"));
    }
    Ok(crate::seam::bridge::record(&settings, server)?)
}
