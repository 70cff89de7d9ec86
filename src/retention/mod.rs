//! What becomes of a log's old rows: they expire.

mod needs;
mod payloads;
pub mod prune;
