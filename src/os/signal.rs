//! Signals, for a recorder that has no child process. One that has a child uses `process::Signals`.

/// Windows has no signals. There Ctrl+C is recorded under this number, as its C runtime does.
pub const SIGINT: i32 = 2;
#[cfg(unix)]
pub const SIGTERM: i32 = rustix::process::Signal::TERM.as_raw();

/// Makes a limit on file size an error from `write`, like a full disk, instead of the end of the process.
/// The stdio seam blocks the signal instead, since its server must not inherit this.
pub fn survive_size_limit() {
    #[cfg(unix)]
    // SAFETY: only sets a disposition.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
}
