//! What the seams that start a program share.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use crate::diagnostics::Diagnostics;
use crate::format::EndReason;
use crate::ledger::write::End;
use crate::os::process;
use crate::recorder::Recorder;

/// An exit this soon after a signal to stop is put down to that signal.
pub const OBEYS_WITHIN: Duration = Duration::from_secs(10);

/// Says why a program could not be started, ends its session if it has one, and returns the exit code.
pub fn spawn_failure<T: Send + 'static>(
    program: &str,
    error: &io::Error,
    recorder: Option<Recorder<T>>,
    diagnostics: Diagnostics,
) -> i32 {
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
    if let Some(recorder) = recorder {
        recorder.finish(End {
            exit_code: Some(code),
            error: Some(message),
            ..End::new(EndReason::SpawnFailed)
        });
    }
    code
}

/// The end of a session whose program has exited. `signal` is the signal to stop that the program obeyed.
pub fn end_of(status: ExitStatus, signal: Option<i32>, was_refused: bool) -> End {
    let reason = match signal {
        _ if was_refused => EndReason::FailClosed,
        Some(_) => EndReason::Signal,
        None => EndReason::ChildExit,
    };
    End { exit_code: Some(process::exit_code(status)), signal, ..End::new(reason) }
}
