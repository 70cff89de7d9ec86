//! Reads a ledger as one log: its closed segments in order, and then its active file.
//!
//! `plan` decides which files to read, from their names and their first lines. `walk` reads them, and `link` checks
//! that each is as the next one's opening row says. What they find goes into a `report`.

mod link;
mod plan;
mod reading;
mod report;
mod walk;

pub use reading::{Extent, Reading};
pub use report::{Expired, LogReport, Numbers, ReadFile, SegmentFault};
pub use walk::{LogWalk, OpenFile};
