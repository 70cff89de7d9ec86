//! Reads a ledger as one log: its closed segments in order, and then its active file.
//!
//! `plan` decides which files to read, from their names and their first lines. `walk` reads them, and checks that each
//! ends as the next one's opening row says. Both put what they find into a `report`.

mod plan;
mod reading;
mod report;
mod walk;

pub use reading::{Extent, Reading};
pub use report::{LogReport, Numbers, ReadFile, SegmentFault};
pub use walk::{LogWalk, OpenFile};
