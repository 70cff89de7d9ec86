//! A remote MCP server as the user describes it, and what is kept about it on this machine.

pub mod flags;
#[cfg(feature = "network")]
pub mod login;
pub mod proxies;
#[cfg(feature = "network")]
mod server;

#[cfg(feature = "network")]
pub use server::RemoteServer;
