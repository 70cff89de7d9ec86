//! Where traffic is met. A seam does I/O only: what the traffic means is for `protocol/` to say.

pub mod hook;
pub mod http;
pub mod stdio;

/// The exit code of a recorder that failed itself.
pub const EXIT_RECORDER_FAILED: i32 = 125;

/// Makes a limit on file size an error from `write`, like a full disk, instead of the end of the process.
/// The stdio seam blocks the signal instead, since its server must not inherit this.
fn survive_size_limit() {
    #[cfg(unix)]
    // SAFETY: only sets a disposition.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
}
