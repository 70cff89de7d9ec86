//! Where traffic is met, and the observer thread that all seams share.

mod begin;
mod queue;
mod recorder;
pub mod stdio;
mod upkeep;

pub use begin::{Settings, begin};
pub use recorder::Recorder;

/// The exit code of a recorder that failed itself.
pub const EXIT_RECORDER_FAILED: i32 = 125;
