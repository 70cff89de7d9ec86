//! Outgoing connections, which are made only to URLs that the user names, and to those that such a server names for its login.
//!
//! Without the `network` feature only URLs are left here, and the message for what that build cannot do.

#[cfg(feature = "network")]
mod backlog;
#[cfg(feature = "network")]
mod connector;
#[cfg(feature = "network")]
mod destination;
#[cfg(feature = "network")]
pub mod fetch;
#[cfg(feature = "network")]
pub mod pool;
#[cfg(feature = "network")]
mod resolver;
#[cfg(feature = "network")]
mod tls;
mod url;

#[cfg(feature = "network")]
pub use backlog::lengthen_backlog;
#[cfg(feature = "network")]
pub use destination::{Destination, Proxy, is_exempt, parse_proxy};
#[cfg(feature = "network")]
pub use tls::server_config;
#[cfg(feature = "network")]
pub use url::basic_login;
pub use url::{is_loopback, parse_url};

#[cfg(not(feature = "network"))]
#[derive(Debug, thiserror::Error)]
#[error("this build has no network support; use one with the default features")]
pub struct NoNetwork;
