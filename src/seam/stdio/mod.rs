//! The stdio seam: a server as a child process, with one relay thread for each direction.
//!
//! Client and server see what they would without it: the same bytes, EOFs, signals and exit status.

mod child;
mod describe;
mod relay;

use std::ffi::OsString;
use std::io;

use super::EXIT_RECORDER_FAILED;
use crate::diagnostics::Diagnostics;
use crate::format::EndReason;
use crate::ledger::write::End;
use crate::os::process as platform;
use crate::protocol::mcp::stdio::McpStdio;
use crate::recorder::{Recorder, Settings};

/// Records `command` and returns the exit code to end with. If a signal killed the server, this process dies
/// of the same one instead.
pub fn record(settings: &Settings, command: &[OsString]) -> i32 {
    run(settings, command).unwrap_or_else(|error| {
        settings.diagnostics.emit(error);
        EXIT_RECORDER_FAILED
    })
}

fn run(settings: &Settings, command: &[OsString]) -> io::Result<i32> {
    // From here on a signal waits to be passed on, and cannot cut the record short.
    let signals = platform::Signals::hold();
    // The ledger is opened while the server starts up, unless the server must not start without it.
    let early = (!settings.fail_closed).then(|| platform::Server::spawn(command, &signals));
    let (session, words) = describe::describe(command, settings.fault);
    let log = session.open(settings).map_err(|unusable| {
        io::Error::other(format!(
            "{unusable}; with --fail-closed the server is not started. Give --ledger a writable file."
        ))
    })?;
    let spawned = early.unwrap_or_else(|| platform::Server::spawn(command, &signals));
    let recorder = Recorder::start(
        log,
        settings,
        McpStdio::new(settings.max_frame, settings.fail_closed, settings.fault),
    )?;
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
        fail_closed: settings.fail_closed,
        fault: settings.fault,
    };
    let outcome = child::supervise(server, wires, relay, signals)?;
    let code = platform::exit_code(outcome.status);
    let reason = match outcome {
        child::ServerExit { refused: true, .. } => EndReason::FailClosed,
        child::ServerExit { signal: Some(_), .. } => EndReason::Signal,
        _ => EndReason::ChildExit,
    };
    recorder.finish(End { exit_code: Some(code), signal: outcome.signal, ..End::new(reason) });
    Ok(if outcome.refused { EXIT_RECORDER_FAILED } else { outcome.mirror() })
}

fn spawn_failure(program: &str, error: &io::Error, diagnostics: Diagnostics) -> End {
    let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    let advice = if code == 126 {
        "Check that it is a program, and that you may run it.".into()
    } else if program.contains(std::path::is_separator) {
        "Check the path, and the interpreter that its first line names.".into()
    } else {
        let path = std::env::var_os("PATH").unwrap_or_default();
        format!(
            "It is not on the PATH ({}); give its full path, or set PATH in the client's config.",
            path.display()
        )
    };
    let message = format!("cannot start '{program}': {error}");
    diagnostics.emit(format_args!("{message}. {advice}"));
    End { exit_code: Some(code), error: Some(message), ..End::new(EndReason::SpawnFailed) }
}
