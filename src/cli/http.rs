//! `http`: record a Streamable HTTP server.

use super::proxy::{self, Before, ProxyFlags};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter http --upstream https://mcp.example.com/mcp
  arcaeon-adapter http --upstream http://localhost:3001/mcp --listen 8931 --server billing

It prints the URL to give the client, and runs until SIGINT, SIGTERM or SIGHUP.")]
pub struct Args {
    /// The server's MCP endpoint
    #[arg(long, value_name = "URL")]
    upstream: String,
    #[command(flatten)]
    flags: ProxyFlags,
}

pub fn run(args: Args) -> i32 {
    proxy::run(Before::McpServer, &args.upstream, args.flags)
}
