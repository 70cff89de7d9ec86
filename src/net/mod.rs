//! Outgoing connections, which are made only to URLs that the user names.
//!
//! Without the `network` feature only URLs are left here, and the message for what that build cannot do.

#[cfg(feature = "network")]
mod client;
#[cfg(feature = "network")]
mod connector;
mod url;

#[cfg(feature = "network")]
pub use client::agent;
#[cfg(feature = "network")]
pub use connector::Connector;
#[cfg(feature = "network")]
pub use url::is_loopback;
pub use url::parse_url;

#[cfg(not(feature = "network"))]
#[derive(Debug, thiserror::Error)]
#[error("this build has no network support; use one with the default features")]
pub struct NoNetwork;
