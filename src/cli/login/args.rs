//! The arguments of `login` and `logout`.

use std::path::PathBuf;

use crate::remote::flags::RemoteFlags;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter login billing
  arcaeon-adapter login https://mcp.example.com/mcp --no-browser
  arcaeon-adapter login billing --client-secret-env BILLING_SECRET

Over SSH, open the printed page on your own machine, and paste the address at which the browser ends up.")]
pub struct LoginArgs {
    /// The server's name in a client's config, or its URL
    #[arg(value_name = "NAME|URL", required_unless_present = "url_env")]
    pub word: Option<String>,
    /// With a URL: keep the login for the server of this name alone
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,
    /// Look for the name in this file, instead of the clients' usual ones
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Only print the page to open
    #[arg(long)]
    pub no_browser: bool,
    #[command(flatten)]
    pub remote: RemoteFlags,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter logout billing
  arcaeon-adapter logout https://mcp.example.com/mcp")]
pub struct LogoutArgs {
    /// The server's name in a client's config, or its URL for all logins to it
    #[arg(value_name = "NAME|URL")]
    pub server: String,
    /// Look for the name in this file, instead of the clients' usual ones
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}
