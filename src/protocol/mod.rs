//! What traffic means: from a seam's input to rows.
//!
//! Nothing here does I/O or reads a clock. Inputs and their times go in, and rows come out, so any
//! interleaving is an ordinary unit test. Each tool call gets exactly one row. What cannot be read is
//! counted, never guessed at.

mod clock;
mod contract;
mod conversation;
mod exchange_id;
pub mod harness;
#[cfg(feature = "network")]
pub mod http;
pub mod limits;
pub mod mcp;
#[cfg(feature = "network")]
pub mod model;
mod output;
mod recent;
mod side;
#[cfg(test)]
mod simulation;
pub mod sse;
mod tool_call;

pub use clock::{Moment, Uptime};
pub use contract::Protocol;
pub use conversation::conversation_digest;
pub use exchange_id::ExchangeId;
pub use output::{Output, Payload, PayloadOptions, Unreadable};
pub use recent::Recent;
pub use side::Side;
