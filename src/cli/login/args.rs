//! The arguments of `login` and `logout`.

use std::path::PathBuf;

use crate::remote::flags::RemoteFlags;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter login billing
  arcaeon-adapter login https://mcp.example.com/mcp --no-browser
  arcaeon-adapter login billing --client-secret-env BILLING_SECRET
  arcaeon-adapter login billing --oauth-param access_type=offline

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
    /// Accept this issuer in the authorization server's metadata, although the server names another
    #[arg(long, value_name = "URL", help_heading = OVERRIDES)]
    pub oauth_issuer: Option<String>,
    /// Ask for tokens for this resource; with `none`, leave the resource parameter out
    #[arg(long, value_name = "URI|none", help_heading = OVERRIDES, value_parser = resource)]
    pub oauth_resource: Option<String>,
    /// Add this parameter to the authorization page; may be repeated
    #[arg(long, value_name = "NAME=VALUE", help_heading = OVERRIDES, value_parser = parameter)]
    pub oauth_param: Vec<(String, String)>,
}

const OVERRIDES: &str = "For a provider that departs from the specification (remembered until logout)";

fn resource(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        Err("give a URI, or `none` to leave the parameter out")
    } else {
        Ok(text.into())
    }
}

fn parameter(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    match pair.ok_or("give a name and a value, as in access_type=offline")? {
        ("scope", _) => Err("give that with --oauth-scope"),
        ("resource", _) => Err("give that with --oauth-resource"),
        ("client_id", _) => Err("give that with --client-id"),
        ("redirect_uri", _) => Err("give that with --redirect-uri"),
        ("response_type" | "state" | "code_challenge" | "code_challenge_method", _) => {
            Err("the login sets that parameter itself; leave it out")
        }
        (name, value) => Ok((name.into(), value.into())),
    }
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
