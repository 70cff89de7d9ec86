//! `gateway`: record what a model asks for.

use super::proxy::{self, Before, ProxyFlags};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter gateway --upstream https://api.anthropic.com
  arcaeon-adapter gateway --upstream https://api.openai.com/v1 --listen 8932

It prints the base URL to give the agent, and runs until SIGINT, SIGTERM or SIGHUP.")]
pub struct Args {
    /// The model API's base URL, as the agent would have it
    #[arg(long, value_name = "URL")]
    upstream: String,
    #[command(flatten)]
    flags: ProxyFlags,
}

pub fn run(args: Args) -> i32 {
    proxy::run(Before::ModelApi, &args.upstream, args.flags)
}
