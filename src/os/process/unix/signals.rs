//! Signals are blocked and waited for, not handled, so that the server inherits the dispositions that we did.

use std::io;
use std::mem::MaybeUninit;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ, c_int, sigset_t};

use crate::os::process::event::ProcessEvent;

const STOPPING: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const OTHERS: [c_int; 3] = [SIGUSR1, SIGUSR2, SIGALRM];

/// What this process inherited.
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
        // SAFETY: the handler does nothing. Without one, macOS drops the signal, and so may an inherited
        // SIG_IGN drop the server's exit status.
        let on_child = unsafe { libc::signal(SIGCHLD, do_nothing as *const () as libc::sighandler_t) };
        Self { mask, on_child }
    }

    /// Undoes `hold`, in the server's process.
    pub fn restore(&self) {
        // SAFETY: the disposition is the one that `signal` returned.
        unsafe { libc::signal(SIGCHLD, self.on_child) };
        mask(libc::SIG_SETMASK, &self.mask);
    }

    pub fn listen(self, report: impl Fn(ProcessEvent) + Send + 'static) -> io::Result<()> {
        let wait = move || {
            let (set, mut signal) = (set_of(forwarded().chain([SIGCHLD])), 0);
            loop {
                // SAFETY: both pointers are to initialized locals.
                let event = match (unsafe { libc::sigwait(&set, &mut signal) }, signal) {
                    (0, SIGCHLD) => ProcessEvent::ServerChanged,
                    (0, number) => ProcessEvent::Signal { number, asks_to_stop: STOPPING.contains(&number) },
                    _ => continue,
                };
                report(event);
            }
        };
        std::thread::Builder::new().name("signals".into()).spawn(wait).map(drop)
    }
}

/// Ends this process by `signal`, with no core dump to overwrite the server's.
pub fn die_of(signal: c_int) {
    // SAFETY: the limit is a valid struct, and the other calls touch no memory.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::signal(signal, libc::SIG_DFL);
        mask(libc::SIG_UNBLOCK, &set_of([signal]));
        libc::raise(signal);
    }
}
