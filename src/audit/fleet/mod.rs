//! Holds the logs in a collector's folder, or in a pack of one, against its roster, and says which machines are proven for a period.

mod input;
mod log_check;
mod machines;
mod repeats;

pub use input::FleetInput;
pub use log_check::{CollectedLog, Fleet, LogCheck};
pub use machines::{MachineReport, ReadLog, STALE_AFTER, judge};
pub use repeats::Repeats;
