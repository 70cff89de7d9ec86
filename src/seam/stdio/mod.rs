//! The stdio seam: a server as a child process, with one relay thread for each direction.
//!
//! Client and server see what they would without it: the same bytes, EOFs, signals and exit status.

mod child;
mod describe;
mod relay;

use std::ffi::OsString;

use super::EXIT_RECORDER_FAILED;
use super::child::{end_of, spawn_failure};
use crate::os::process;
use crate::protocol::mcp::stdio::McpStdio;
use crate::recorder::{AfterKill, Recorder, Settings};
use crate::seam::RecorderError;

/// Records `command` and returns the exit code to end with. If a signal killed the server, this process dies
/// of the same one instead.
pub fn record(settings: &Settings, command: &[OsString]) -> Result<i32, RecorderError> {
    // From here on a signal waits to be passed on, and cannot cut the record short.
    let signals = process::Signals::hold();
    let (session, words) = describe::describe(command, settings);
    let log = session.open(settings, AfterKill::Spools);
    let log = log.map_err(|error| RecorderError::ServerHeldBack(error, "started"))?;
    let spool = log.spool();
    let spawned = process::Server::spawn(command, &signals);
    let protocol = McpStdio::new(settings.max_frame, settings.fail_closed, settings.fault);
    let recorder = Recorder::start(log, settings, protocol)?;
    let program = words.first().map_or("", String::as_str);
    let (server, wires) = match spawned {
        Ok(spawned) => spawned,
        Err(error) => return Ok(spawn_failure(program, &error, Some(recorder), settings.diagnostics)),
    };
    let Settings { fail_closed, fault, .. } = *settings;
    let relay = relay::Relay { queue: recorder.queue.clone(), spool, fail_closed, fault };
    let exit = child::supervise(server, wires, relay, signals)?;
    recorder.finish(end_of(exit.status, exit.signal, exit.refused));
    Ok(if exit.refused { EXIT_RECORDER_FAILED } else { exit.server.mirror(exit.status) })
}
