//! Receives the signals that are passed on to the server.
//!
//! They are blocked and collected with `sigwait`, not caught by handlers. A handler would replace an inherited
//! SIG_IGN (from `nohup`, say), and the server would no longer inherit that.

use std::io;
use std::mem::MaybeUninit;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ, c_int, sigset_t};
use rustix::process::{Resource, Rlimit};

use crate::os::process::event::ProcessEvent;

const STOPPING: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const OTHERS: [c_int; 3] = [SIGUSR1, SIGUSR2, SIGALRM];

/// The signal mask and the disposition of SIGCHLD that this process inherited, kept for the server.
#[derive(Clone, Copy)]
pub struct Signals {
    mask: sigset_t,
    on_child: libc::sighandler_t,
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initializes the set before anything reads it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// Changes this thread's mask, and returns the one before.
fn mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: both sets are initialized.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

fn forwarded() -> impl Iterator<Item = c_int> {
    STOPPING.into_iter().chain(OTHERS)
}

/// Blocks, in this thread, the signals that are passed on.
pub fn block_forwarded() {
    mask(libc::SIG_BLOCK, &set_of(forwarded()));
}

extern "C" fn do_nothing(_: c_int) {}

impl Signals {
    /// Blocks the signals in this thread and in all that it starts. With SIGXFSZ blocked, a limit on file
    /// size is an error from `write`, like a full disk.
    pub fn hold() -> Self {
        let mask = mask(libc::SIG_BLOCK, &set_of(forwarded().chain([SIGCHLD, SIGXFSZ])));
        // SIGCHLD does need a handler. Without one macOS discards the signal before `sigwait` sees it, and under an
        // inherited SIG_IGN the kernel discards the server's exit status.
        // SAFETY: the handler does nothing.
        let on_child = unsafe { libc::signal(SIGCHLD, do_nothing as *const () as libc::sighandler_t) };
        Self { mask, on_child }
    }

    /// Undoes `hold`, in the server's process.
    pub fn restore(&self) {
        // SAFETY: the disposition is the one that `signal` returned.
        unsafe { libc::signal(SIGCHLD, self.on_child) };
        mask(libc::SIG_SETMASK, &self.mask);
    }

    /// Starts the thread that waits for signals. Those that came since `hold` are still pending, so none is lost.
    pub fn listen(self, report: impl Fn(ProcessEvent) + Send + 'static) -> io::Result<()> {
        let wait = move || {
            let set = set_of(forwarded().chain([SIGCHLD]));
            loop {
                match wait_for(&set) {
                    Some(SIGCHLD) => report(ProcessEvent::ServerChanged),
                    Some(number) => {
                        report(ProcessEvent::Signal { number, asks_to_stop: STOPPING.contains(&number) })
                    }
                    None => {}
                }
            }
        };
        std::thread::Builder::new().name("signals".into()).spawn(wait)?;
        Ok(())
    }
}

fn wait_for(set: &sigset_t) -> Option<c_int> {
    let mut signal = 0;
    // SAFETY: both pointers are to initialized values.
    let error = unsafe { libc::sigwait(set, &mut signal) };
    (error == 0).then_some(signal)
}

/// Ends this process by `signal`, with no core dump to overwrite the server's.
pub fn die_of(signal: c_int) {
    let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    // SAFETY: only sets a disposition.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    mask(libc::SIG_UNBLOCK, &set_of([signal]));
    // `raise` aims at this thread. With `kill`, the thread in `sigwait` could take the signal first.
    // SAFETY: touches no memory.
    unsafe { libc::raise(signal) };
}
