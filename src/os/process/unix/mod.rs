//! The server process on Linux and macOS.

mod group_probe;
mod signals;
mod wire;

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal};

use group_probe::GroupProbe;
pub use signals::Signals;
pub use wire::{Wire, close_inherited};

use super::event::ProcessEvent;

pub struct Server {
    child: Child,
    /// Dropping this tells the output's relay to deliver what is left and stop.
    keep_reading: Option<PipeWriter>,
    group_probe: GroupProbe,
}

impl Server {
    /// Starts the server, and returns it with the wires to it and from it.
    ///
    /// Call this on the main thread. Linux kills the server when the *thread* that spawned it ends.
    pub fn spawn(command: &[OsString], signals: &Signals) -> io::Result<(Self, [Wire; 2])> {
        let mut builder = prepared(command, *signals)?;
        let (server_in, to_server) = io::pipe()?;
        let (from_server, server_out) = io::pipe()?;
        let (stop_reading, keep_reading) = io::pipe()?;
        let (stdin, stdout) = wire::take_stdio()?;
        let wires = [Wire::to_server(stdin, to_server), Wire::to_client(from_server, stdout, stop_reading)];
        let child = builder.stdin(server_in).stdout(server_out).spawn()?;
        Ok((Self { child, keep_reading: Some(keep_reading), group_probe: GroupProbe::default() }, wires))
    }

    /// Starts a program that shares this process's standard streams, with more variables in its environment.
    #[cfg(feature = "network")]
    pub fn spawn_attached(
        command: &[OsString],
        variables: &[(String, String)],
        signals: &Signals,
    ) -> io::Result<Self> {
        let child = prepared(command, *signals)?.envs(variables.iter().cloned()).spawn()?;
        Ok(Self { child, keep_reading: None, group_probe: GroupProbe::default() })
    }

    /// Stops this process too, if the program has stopped while the two have the terminal. A program that reads Ctrl+Z
    /// as a key may stop only itself, and the shell would go on waiting for us. Its `fg` continues both.
    #[cfg(feature = "network")]
    pub fn stop_with_it(&self) {
        use rustix::process::{WaitId, WaitIdOptions, getpid, kill_process, waitid};

        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
        let has_stopped = matches!(waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(Some(_)));
        // SAFETY: neither call touches memory.
        if has_stopped && unsafe { libc::tcgetpgrp(libc::STDIN_FILENO) == libc::getpgrp() } {
            let _ = kill_process(getpid(), Signal::TSTP);
        }
    }

    /// Starts a thread that calls `report` for each signal, and whenever the server may have exited.
    pub fn report_to(
        &self,
        signals: Signals,
        report: impl Fn(ProcessEvent) + Send + 'static,
    ) -> io::Result<()> {
        signals.listen(report)
    }

    /// Does the set-up that can wait until the server has started.
    pub fn settle(&mut self) {
        wire::close_inherited();
        self.group_probe.start();
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Passes a signal on, unless the server has had it already as a member of our process group.
    pub fn forward(&mut self, number: i32) {
        let has_had_it = self.group_probe.saw(number) && is_in_our_group(Pid::from_child(&self.child));
        if let Some(signal) = Signal::from_named_raw(number)
            && !has_had_it
        {
            self.send(signal);
        }
    }

    pub fn terminate(&mut self) {
        self.send(Signal::TERM);
    }

    pub fn kill(&mut self) {
        self.send(Signal::KILL);
    }

    /// Not to be called once `try_wait` has returned a status: from then on another process may have the server's id.
    fn send(&self, signal: Signal) {
        let _ = rustix::process::kill_process(Pid::from_child(&self.child), signal);
    }

    /// Makes the wire from the server deliver what its pipe holds now and then end, even if a grandchild keeps the
    /// pipe open.
    pub fn end_output(&mut self) {
        self.keep_reading = None;
    }

    /// Dies of the signal that killed the server, or else returns the server's exit code.
    pub fn mirror(self, status: ExitStatus) -> i32 {
        drop(self);
        if let Some(signal) = status.signal() {
            signals::die_of(signal);
        }
        status.code().unwrap_or_else(|| 128 - exit_code(status))
    }
}

/// A command whose process gets the signals as this one inherited them, and dies with this one.
fn prepared(command: &[OsString], signals: Signals) -> io::Result<Command> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
    let parent = std::process::id();
    let prepare = move || {
        signals.restore();
        die_with(parent)
    };
    let mut builder = Command::new(program);
    // SAFETY: between fork and exec, `prepare` only makes system calls that are safe in a signal handler.
    unsafe { builder.pre_exec(prepare) }.args(arguments);
    Ok(builder)
}

/// The server's exit code, or minus the signal that killed it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| -status.signal().unwrap_or(0))
}

/// This asks `libc`, since `rustix` takes a group's id to be above 0. In a PID namespace, as sandboxes make, it is 0
/// when the group's leader is outside.
fn is_in_our_group(process: Pid) -> bool {
    // SAFETY: neither call touches memory.
    unsafe { libc::getpgid(process.as_raw_pid()) == libc::getpgrp() }
}

/// Has the kernel kill this process when `parent` dies. Only Linux offers that.
fn die_with(parent: u32) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    // If the parent died between the fork and the line above, no signal will ever come.
    if std::os::unix::process::parent_id() != parent {
        return Err(io::ErrorKind::Interrupted.into());
    }
    Ok(())
}
