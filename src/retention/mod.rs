//! What becomes of a log's old rows: they expire, or are handed over as a pack.

mod age;
pub mod collected;
pub mod fleet_pack;
mod needs;
pub mod pack;
mod payloads;
pub mod prune;
