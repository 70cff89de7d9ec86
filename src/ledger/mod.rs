//! Ledger files: where they are, and how they are written and read.
//!
//! Nothing in a ledger is ever removed or rewritten, and nothing is appended without the ledger's lock.

pub mod erase;
pub mod inflight;
pub mod location;
pub mod names;
mod progress;
pub mod read;
pub mod sealed;
pub mod write;

pub use location::Location;
pub use progress::{Anchor, Progress};
