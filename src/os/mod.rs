//! What this program asks of the operating system.

pub mod clock;
pub mod files;
pub mod process;
pub mod signal;
