//! A server as a child process, and the pipes to it and from it.
//!
//! Each platform offers the same names:
//!
//! - [`Signals`] keeps signals from ending this process, so that they can be passed on.
//! - [`Server`] starts the child, signals it and collects its exit status.
//! - [`Wire`] reads and writes one direction: standard input to the server, or the server to standard output.
//! - [`exit_code`] turns an exit status into the number that a ledger holds.

mod event;
#[cfg(feature = "network")]
mod invocation;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use event::ProcessEvent;
#[cfg(feature = "network")]
pub use invocation::Invocation;
#[cfg(unix)]
pub use unix::{Server, Signals, Wire, exit_code};
#[cfg(windows)]
pub use windows::{Server, Signals, Wire, exit_code};
