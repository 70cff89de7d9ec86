//! What traffic means: from a seam's input to rows.
//!
//! Nothing here does I/O or reads a clock. Inputs and their times go in, and rows come out, so any
//! interleaving is an ordinary unit test. Each tool call gets exactly one row. What cannot be read is
//! counted, never guessed at.

mod clock;
mod contract;
pub mod harness;
pub mod limits;
pub mod mcp;
mod output;
mod recent;
mod side;
#[cfg(test)]
mod simulation;
mod sse;
mod tool_call;

pub use clock::{Moment, Uptime};
pub use contract::Protocol;
pub use output::{Output, PayloadOptions};
pub use recent::Recent;
pub use side::Side;
