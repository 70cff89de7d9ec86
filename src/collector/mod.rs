//! The collector: keeps a copy of each machine's log where that machine's agent cannot reach it.
//!
//! `server` speaks HTTP, and hands each message to the `hub`. That finds the `sender`, which is one enrolment of one machine,
//! and the sender adds to its own logs and to the `store`'s roster. `docs/formats/collector.md` gives the files and the protocol.

#[cfg(feature = "network")]
mod connections;
pub mod decisions;
mod error;
mod findings;
pub mod folder;
mod hub;
mod kept_log;
mod limits;
mod metrics;
mod sender;
#[cfg(feature = "network")]
pub mod server;
mod store;
mod upkeep;
mod upload;

#[cfg(any(test, feature = "network"))]
pub use hub::Hub;
#[cfg(any(test, feature = "network"))]
pub use limits::DEFAULT_QUOTA;
