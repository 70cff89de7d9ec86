//! Ships a machine's ledgers to its collector.
//!
//! The ledger is the spool. The collector says how far it has each log, and a `Shipper` goes on from there, so nothing that a machine
//! remembers decides what is sent. `now` does that once for `ship`, and `background` does it for as long as an agent works.

pub mod background;
mod begun_calls;
mod credential;
mod error;
mod frames;
#[cfg_attr(not(feature = "network"), path = "no_http.rs")]
mod http;
mod ledgers;
mod link;
#[cfg(test)]
mod model_test;
pub mod now;
mod retention;
mod shipper;
mod source;
mod status;
mod watch;
