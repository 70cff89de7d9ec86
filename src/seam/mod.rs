//! Where traffic is met. A seam does I/O only: what the traffic means is for `protocol/` to say.

pub mod hook;
#[cfg(feature = "network")]
pub mod http;
pub mod stdio;

/// The exit code of a recorder that failed itself.
pub const EXIT_RECORDER_FAILED: i32 = 125;
