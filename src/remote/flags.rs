//! The flags that describe a remote server. A secret is given by the name of its variable, since `ps` shows arguments.
//!
//! All values are plain strings, because in a client's config they may hold variables that only the client expands.
//! The struct has no doc comment, because clap would print that as a command's description.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Transport {
    #[default]
    Auto,
    Sse,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Server")]
pub struct RemoteFlags {
    /// Take the URL from this variable, if it holds a secret
    #[arg(long, value_name = "VAR")]
    pub url_env: Option<String>,
    /// Send the header NAME with the value of the variable VAR; may be repeated
    #[arg(long, value_name = "NAME=VAR")]
    pub header_env: Vec<String>,
    /// Send the value of this variable as a bearer token
    #[arg(long, value_name = "VAR")]
    pub bearer_env: Option<String>,
    /// With auto, Streamable HTTP is tried before the HTTP+SSE of 2024-11-05
    #[arg(long, value_enum, default_value_t)]
    pub transport: Transport,
    /// Log in as this application, which you have registered with the server [default: register one]
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    /// Take that application's secret from this variable
    #[arg(long, value_name = "VAR")]
    pub client_secret_env: Option<String>,
    /// Log in as the application that this client ID metadata document describes, if the server takes those
    #[arg(long, value_name = "URL")]
    pub client_metadata_url: Option<String>,
    /// The application's registered address on this machine [default: http://localhost:PORT/callback, on any port]
    #[arg(long, value_name = "URL")]
    pub redirect_uri: Option<String>,
    /// Ask for these scopes, instead of those that the server names; may be repeated
    #[arg(long, value_name = "SCOPES")]
    pub oauth_scope: Vec<String>,
}
