//! What this program asks of the operating system.
//!
//! On Unix a system call goes through the standard library or else `rustix`. `libc` is kept for what `rustix` has no
//! stable API for: signal masks and dispositions, `sigwait` and `raise`. It also reads process groups, for the reason
//! given at `is_in_our_group`.
#![allow(unsafe_code)]

#[cfg(feature = "network")]
pub mod browser;
pub mod clock;
#[cfg(test)]
pub mod failing_disk;
pub mod files;
pub mod git;
pub mod host;
pub mod ownership;
pub mod parallel;
pub mod process;
pub mod shared_memory;
pub mod signal;
pub mod stamp;
pub mod stdin;
pub mod text;
