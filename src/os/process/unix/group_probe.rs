//! Tells a signal sent to our whole process group from one sent to this process alone.
//!
//! The server is in our group, so passing on a signal of the first kind would deliver it twice, and many
//! servers take a second SIGINT or SIGTERM as an order to skip their clean-up. A signal does not say how it
//! was addressed. So an idle `cat` joins the group with those signals blocked, and Linux shows which are
//! pending for it. Where that cannot be had, every signal is passed on.

use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

#[derive(Default)]
pub struct GroupProbe {
    /// The idle process. It reads a pipe that only we hold, and so ends when we do.
    cat: Option<Child>,
    /// One bit for each signal that was found pending for a `cat`, until `saw` is asked about that signal.
    seen: u64,
}

impl GroupProbe {
    /// Starts a fresh `cat`, in place of any that is running.
    pub fn start(&mut self) {
        if !cfg!(target_os = "linux") {
            return;
        }
        // Started through a descriptor, the process is named by a number. Were it named `cat`, a `killall cat` would
        // leave a signal pending for it, and we would then fail to pass on our own next one.
        let Ok(program) = std::fs::File::open("/bin/cat") else { return };
        let mut builder = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
        builder.arg0("cat").env_clear().current_dir("/");
        builder.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let block = || {
            super::signals::block_forwarded();
            Ok(())
        };
        // SAFETY: between fork and exec, `block` only sets the signal mask.
        let fresh = unsafe { builder.pre_exec(block) }.spawn().ok();
        // The old one stops only now, so that no signal to the group falls between the two.
        self.stop();
        self.cat = fresh;
    }

    /// Whether `signal`, which we have just had, went to the whole group.
    pub fn saw(&mut self, signal: i32) -> bool {
        let pending = self.cat.as_ref().and_then(|cat| {
            let status = std::fs::read_to_string(format!("/proc/{}/status", cat.id())).ok()?;
            u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?.trim(), 16).ok()
        });
        if let Some(pending @ 1..) = pending {
            // A pending signal cannot be cleared from outside, so the next one needs a fresh `cat`.
            self.seen |= pending;
            self.start();
        }
        let bit = 1 << (signal - 1);
        let saw = self.seen & bit != 0;
        self.seen &= !bit;
        saw
    }

    fn stop(&mut self) {
        if let Some(mut cat) = self.cat.take() {
            let _ = cat.kill();
            let _ = cat.wait();
        }
    }
}

impl Drop for GroupProbe {
    fn drop(&mut self) {
        self.stop();
    }
}
