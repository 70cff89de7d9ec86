//! Signals, for a recorder that has no child process. One that has a child uses `process::Signals`.

/// Windows has no signals. There Ctrl+C is recorded under this number, as its C runtime does.
pub const SIGINT: i32 = 2;

/// The signals that ask this process to stop. SIGHUP and SIGQUIT do not if it was started with them ignored, as by `nohup`.
#[cfg(all(unix, feature = "network"))]
pub fn stopping() -> impl Iterator<Item = i32> {
    let is_ignored = |signal| {
        // SAFETY: all zeros is a valid `sigaction`, and with a null pointer for the new action the call changes nothing.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    };
    let unless_ignored = [libc::SIGHUP, libc::SIGQUIT].into_iter().filter(move |&signal| !is_ignored(signal));
    [SIGINT, libc::SIGTERM].into_iter().chain(unless_ignored)
}

/// Makes a limit on file size an error from `write`, like a full disk, instead of the end of the process.
/// The stdio seam blocks the signal instead, since its server must not inherit this.
pub fn survive_size_limit() {
    #[cfg(unix)]
    // SAFETY: only sets a disposition.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
}
