//! What the seams that start a program share.

use std::io;
use std::time::Duration;

use crate::diagnostics::Diagnostics;
use crate::format::EndReason;
use crate::ledger::write::End;

/// An exit this soon after a signal to stop is put down to that signal.
pub const OBEYS_WITHIN: Duration = Duration::from_secs(10);

/// Says why a program could not be started, and returns the end of its session.
pub fn spawn_failure(program: &str, error: &io::Error, diagnostics: Diagnostics) -> End {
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
