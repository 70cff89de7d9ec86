//! Reads a ledger as one log: its closed segments in order, and then its active file.
//!
//! `plan` decides which files to read, from their names and their first lines. `cursor` reads them, and `succession` checks
//! that each is as the next one's opening row says. What they find goes into a `report`. `growing` polls a log
//! for what is added to it.

mod cursor;
mod growing;
mod plan;
mod reading;
mod report;
mod succession;

pub use cursor::Cursor;
pub use growing::{Change, GrowingCursor};
pub use reading::{Extent, Reading};
pub use report::{Expired, LogReport, Numbers, ReadFile, SegmentFault};
