//! `http` and `gateway`: record a Streamable HTTP server, or what a model asks for, as a reverse proxy.

use std::net::{Ipv4Addr, SocketAddr};

use super::Failure;
use super::recording::RecordingArgs;

#[derive(Clone, Copy)]
pub enum UpstreamKind {
    McpServer,
    ModelApi,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter http --upstream https://mcp.example.com/mcp
  arcaeon-adapter http --upstream http://localhost:3001/mcp --listen 8931 --server billing

It prints the URL to give the client, and runs until SIGINT, SIGTERM or SIGHUP.")]
pub struct HttpArgs {
    /// The server's MCP endpoint
    #[arg(long, value_name = "URL")]
    pub upstream: String,
    #[command(flatten)]
    pub flags: ProxyFlags,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter gateway --upstream https://api.anthropic.com
  arcaeon-adapter gateway --upstream https://api.openai.com/v1 --listen 8932

It prints the base URL to give the agent, and runs until SIGINT, SIGTERM or SIGHUP.")]
pub struct GatewayArgs {
    /// The model API's base URL, as the agent would have it
    #[arg(long, value_name = "URL")]
    pub upstream: String,
    #[command(flatten)]
    pub flags: ProxyFlags,
}

#[derive(clap::Args)]
pub struct ProxyFlags {
    /// A port on loopback, or an address and a port [default: a loopback port that depends on the upstream]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Also admit this name in Host and Origin; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    #[command(flatten)]
    recording: RecordingArgs,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port =
        text.strip_prefix("localhost:").or_else(|| text.strip_prefix(':')).unwrap_or(text).parse::<u16>();
    port.map(|port| (Ipv4Addr::LOCALHOST, port).into())
        .or_else(|_| text.parse())
        .map_err(|_| "give a port, or an address such as 127.0.0.1:8931")
}

#[cfg(not(feature = "network"))]
pub fn run(kind: UpstreamKind, _: &str, _: ProxyFlags) -> Result<i32, Failure> {
    let verb = match kind {
        UpstreamKind::McpServer => "http",
        UpstreamKind::ModelApi => "gateway",
    };
    Err(Failure::usage(format_args!("{verb}: {}", crate::net::NoNetwork)))
}

#[cfg(feature = "network")]
pub fn run(kind: UpstreamKind, upstream: &str, flags: ProxyFlags) -> Result<i32, Failure> {
    use std::io::Write;

    use crate::seam::http::{Gateway, Mcp, Options, record};

    // Clap would repeat a bad URL in its message, and a URL may hold a secret.
    let upstream = crate::net::parse_url(upstream)
        .map_err(|error| Failure::usage(format_args!("--upstream: {error}")))?;
    let settings = flags.recording.settings()?;
    let upstream = crate::net::Destination::by_environment(upstream);
    let options =
        Options { upstream, upstream_by_header: None, listen: flags.listen, hosts: flags.allow_host };
    // Whoever started us may not be reading.
    let print_url = |url: &str| _ = writeln!(std::io::stdout(), "{url}");
    Ok(match kind {
        UpstreamKind::McpServer => record::<Mcp>(&settings, options, print_url)?,
        UpstreamKind::ModelApi => record::<Gateway>(&settings, options, print_url)?,
    })
}
