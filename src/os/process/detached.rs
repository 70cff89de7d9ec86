//! Starts this program again, as a process that outlives this one and that a harness neither waits for nor kills with it.

use std::ffi::OsStr;
use std::io;
use std::process::{Command, Stdio};

pub fn start_detached(arguments: &[&OsStr]) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    detach(command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()))
}

/// The child leaves our session and forks again. So the new process is no child of ours, and is in no group of the harness.
#[cfg(unix)]
fn detach(command: &mut Command) -> io::Result<()> {
    use std::os::unix::process::CommandExt;
    let leave = || {
        // SAFETY: each call is safe in a signal handler, and `sigemptyset` initializes the set before anything reads it.
        unsafe {
            libc::setsid();
            // A recorder's threads block the signals that it passes on, and the new process must be able to be stopped.
            let mut none = std::mem::MaybeUninit::uninit();
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        }
    };
    // SAFETY: between fork and exec, `leave` makes only calls that are safe in a signal handler.
    unsafe { command.pre_exec(leave) }.spawn()?.wait().map(drop)
}

#[cfg(windows)]
fn detach(command: &mut Command) -> io::Result<()> {
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Console::{
        GetStdHandle, STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE,
    };
    use windows_sys::Win32::System::Threading::{
        CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS,
    };

    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        // SAFETY: the calls only change a flag, and fail for a handle that is not valid.
        unsafe { SetHandleInformation(GetStdHandle(stream), HANDLE_FLAG_INHERIT, 0) };
    }
    let apart = DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP;
    // A harness's job may forbid leaving it.
    let started = command.creation_flags(apart | CREATE_BREAKAWAY_FROM_JOB).spawn();
    started.or_else(|_| command.creation_flags(apart).spawn()).map(drop)
}

/// For the new process: lets go of all else that it has from the harness, which may be waiting for a pipe to close or for its
/// folder to be free.
pub fn let_go_of_parent() {
    #[cfg(unix)]
    super::unix::close_inherited();
    let _ = std::env::set_current_dir(std::path::Component::RootDir);
}
