//! What `http` and `gateway` share: where to listen, and starting the proxy.

use std::net::{Ipv4Addr, SocketAddr};

use super::recording::RecordingArgs;
use super::{Failure, outcome};

#[derive(Clone, Copy)]
pub enum Before {
    McpServer,
    ModelApi,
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
pub fn run(before: Before, _: &str, _: ProxyFlags) -> i32 {
    let verb = match before {
        Before::McpServer => "http",
        Before::ModelApi => "gateway",
    };
    outcome::exit_code(Err(Failure::usage(format_args!("{verb}: {}", crate::net::NoNetwork))))
}

#[cfg(feature = "network")]
pub fn run(before: Before, upstream: &str, flags: ProxyFlags) -> i32 {
    use std::io::Write;

    use crate::seam::http::{Gateway, Mcp, Options, record};

    // Clap would repeat a bad URL in its message, and a URL may hold a secret.
    let upstream =
        crate::net::parse_url(upstream).map_err(|error| Failure::usage(format_args!("--upstream: {error}")));
    let (upstream, settings) = match upstream.and_then(|upstream| Ok((upstream, flags.recording.settings()?)))
    {
        Ok(parsed) => parsed,
        Err(failure) => return outcome::exit_code(Err(failure)),
    };
    let upstream = crate::net::Destination::by_environment(upstream);
    let options =
        Options { upstream, upstream_by_header: None, listen: flags.listen, hosts: flags.allow_host };
    // Whoever started us may not be reading.
    let print_url = |url: &str| _ = writeln!(std::io::stdout(), "{url}");
    match before {
        Before::McpServer => record::<Mcp>(&settings, options, print_url),
        Before::ModelApi => record::<Gateway>(&settings, options, print_url),
    }
}
