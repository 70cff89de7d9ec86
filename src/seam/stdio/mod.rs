//! The stdio seam: a server as a child process, with one relay thread for each direction.
//!
//! Client and server see what they would without it: the same bytes, EOFs, signals and exit status.

mod child;
mod describe;
mod relay;

use std::ffi::OsString;
use std::io;

use super::EXIT_RECORDER_FAILED;
use super::child::spawn_failure;
use crate::format::EndReason;
use crate::ledger::write::End;
use crate::os::process;
use crate::protocol::mcp::stdio::McpStdio;
use crate::recorder::{AfterKill, Recorder, Settings, UnusableLedger};

#[derive(Debug, thiserror::Error)]
enum RecorderError {
    #[error("{0}; with --fail-closed the server is not started. Give --ledger a writable file.")]
    Ledger(#[from] UnusableLedger),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Records `command` and returns the exit code to end with. If a signal killed the server, this process dies
/// of the same one instead.
pub fn record(settings: &Settings, command: &[OsString]) -> i32 {
    run(settings, command).unwrap_or_else(|error| {
        settings.diagnostics.emit(error);
        EXIT_RECORDER_FAILED
    })
}

fn run(settings: &Settings, command: &[OsString]) -> Result<i32, RecorderError> {
    // From here on a signal waits to be passed on, and cannot cut the record short.
    let signals = process::Signals::hold();
    // The server is started first, so that opening the ledger costs the client no time. With `--fail-closed`
    // it must not start without a ledger.
    let early = (!settings.fail_closed).then(|| process::Server::spawn(command, &signals));
    let (session, words) = describe::describe(command, settings);
    let log = session.open(settings, AfterKill::Spools)?;
    let spool = log.spool();
    let spawned = early.unwrap_or_else(|| process::Server::spawn(command, &signals));
    let protocol = McpStdio::new(settings.max_frame, settings.fail_closed, settings.fault);
    let recorder = Recorder::start(log, settings, protocol)?;
    let (server, wires) = match spawned {
        Ok(spawned) => spawned,
        Err(error) => {
            let end = spawn_failure(words.first().map_or("", String::as_str), &error, settings.diagnostics);
            let code = end.exit_code.unwrap_or(EXIT_RECORDER_FAILED);
            recorder.finish(end);
            return Ok(code);
        }
    };
    let relay = relay::Relay {
        queue: recorder.queue.clone(),
        spool,
        fail_closed: settings.fail_closed,
        fault: settings.fault,
    };
    let exit = child::supervise(server, wires, relay, signals)?;
    let code = process::exit_code(exit.status);
    let reason = match exit {
        child::ServerExit { refused: true, .. } => EndReason::FailClosed,
        child::ServerExit { signal: Some(_), .. } => EndReason::Signal,
        _ => EndReason::ChildExit,
    };
    recorder.finish(End { exit_code: Some(code), signal: exit.signal, ..End::new(reason) });
    Ok(if exit.refused { EXIT_RECORDER_FAILED } else { exit.mirror() })
}
