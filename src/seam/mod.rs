//! Where traffic is met. A seam does the I/O, and begins and ends sessions. `protocol/` says what the traffic means.

#[cfg(feature = "network")]
pub mod bridge;
mod child;
mod error;
pub mod hook;
mod hook_changes;
pub mod hook_input;
#[cfg(feature = "network")]
pub mod http;
#[cfg(feature = "network")]
pub mod run;
#[cfg(feature = "network")]
pub mod signals;
pub mod stdio;

pub use error::RecorderError;

/// The exit code of a recorder that failed itself.
pub const EXIT_RECORDER_FAILED: i32 = 125;
