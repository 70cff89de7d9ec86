//! The server process on Linux and macOS.

mod group_probe;
mod signals;
mod wire;

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use group_probe::GroupProbe;
pub use signals::Signals;
pub use wire::Wire;

use super::event::ProcessEvent;

pub struct Server {
    child: Child,
    /// Dropping this tells the output's relay to deliver what is left and stop.
    keep_reading: Option<PipeWriter>,
    group_probe: GroupProbe,
}

impl Server {
    /// Starts the server, and returns it with the wires to it and from it. Call this on the main thread:
    /// the parent-death signal follows the thread that spawned.
    pub fn spawn(command: &[OsString], signals: &Signals) -> io::Result<(Self, [Wire; 2])> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let ((server_in, to_server), (from_server, server_out)) = (io::pipe()?, io::pipe()?);
        let (stop_reading, keep_reading) = io::pipe()?;
        let (stdin, stdout) = wire::take_stdio()?;
        let wires = [Wire::to_server(stdin, to_server), Wire::to_client(from_server, stdout, stop_reading)];
        let (signals, parent) = (*signals, std::process::id());
        let prepare = move || {
            signals.restore();
            die_with(parent)
        };
        let mut builder = Command::new(program);
        // SAFETY: between fork and exec, `prepare` only makes system calls that are safe in a signal handler.
        let child = unsafe { builder.pre_exec(prepare) }
            .args(arguments)
            .stdin(server_in)
            .stdout(server_out)
            .spawn()?;
        Ok((Self { child, keep_reading: Some(keep_reading), group_probe: GroupProbe::default() }, wires))
    }

    pub fn report_to(
        &self,
        signals: Signals,
        report: impl Fn(ProcessEvent) + Send + 'static,
    ) -> io::Result<()> {
        signals.listen(report)
    }

    pub fn settle(&mut self) {
        wire::close_inherited();
        self.group_probe.start();
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Passes a signal on, unless the server has had it already as a member of our process group.
    pub fn forward(&mut self, signal: i32) {
        // SAFETY: neither call touches memory.
        let in_our_group = unsafe { libc::getpgid(self.child.id() as libc::pid_t) == libc::getpgrp() };
        if !(self.group_probe.saw(signal) && in_our_group) {
            self.signal(signal);
        }
    }

    pub fn terminate(&mut self) {
        self.signal(libc::SIGTERM);
    }

    pub fn kill(&mut self) {
        self.signal(libc::SIGKILL);
    }

    fn signal(&self, signal: i32) {
        // SAFETY: touches no memory. The server has not been reaped, so the id is still its own.
        unsafe { libc::kill(self.child.id() as libc::pid_t, signal) };
    }

    pub fn end_output(&mut self) {
        self.keep_reading = None;
    }

    pub fn mirror(self, status: ExitStatus) -> i32 {
        drop(self);
        if let Some(signal) = status.signal() {
            signals::die_of(signal);
        }
        status.code().unwrap_or_else(|| 128 - exit_code(status))
    }
}

/// The server's exit code, or minus the signal that killed it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| -status.signal().unwrap_or(0))
}

/// Has the kernel kill this process when `parent` dies. Only Linux offers that.
fn die_with(parent: u32) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong)
    };
    if std::os::unix::process::parent_id() == parent {
        Ok(())
    } else {
        Err(io::ErrorKind::Interrupted.into())
    }
}
