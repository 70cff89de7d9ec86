//! What this program asks of the operating system.

pub mod clock;
pub mod files;
