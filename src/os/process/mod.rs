//! A server as a child process, and the pipes to it and from it.
//!
//! Each platform offers the same names:
//!
//! - [`Signals`] keeps signals from ending this process, so that they can be passed on.
//! - [`Server`] starts the child, signals it and collects its exit status.
//! - [`Wire`] reads and writes one direction: standard input to the server, or the server to standard output.
//! - [`exit_code`] turns an exit status into the number that a ledger holds.

mod detached;
mod event;
#[cfg(feature = "network")]
mod invocation;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use detached::{let_go_of_parent, start_detached};
pub use event::ProcessEvent;
#[cfg(feature = "network")]
pub use invocation::Invocation;
#[cfg(unix)]
pub use unix::{Server, Signals, Wire, exit_code};
#[cfg(windows)]
pub use windows::{Server, Signals, Wire, exit_code};

/// Whether a word could start a program: it is a path, or a folder of the `PATH` has a file of that name.
pub fn is_on_path(word: &std::ffi::OsStr) -> bool {
    #[cfg(windows)]
    return which::which(word).is_ok();
    #[cfg(unix)]
    {
        let path = std::env::var_os("PATH").unwrap_or_default();
        word.as_encoded_bytes().contains(&b'/')
            || std::env::split_paths(&path).any(|folder| folder.join(word).is_file())
    }
}
