//! Ledger files: where they are, and how they are written and read.
//!
//! No row is ever rewritten, and none is appended without the ledger's lock.

pub mod begun;
pub mod collected;
pub mod elsewhere;
pub mod erase;
pub mod fleet;
mod folder_id;
pub mod inflight;
pub mod location;
pub mod log_note;
pub mod missed;
pub mod names;
pub mod obstacles;
pub mod pack;
mod progress;
pub mod read;
pub mod receive;
pub mod roster_file;
pub mod sealed;
pub mod segments;
pub mod shipped;
pub mod spool;
mod tail;
pub mod write;

pub use folder_id::folder_id;
pub use location::Location;
pub use progress::{Anchor, Progress};
