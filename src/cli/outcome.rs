//! How a command ends, and what may stop its output.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::path::Path;

use super::stderr::warn;
use crate::diagnostics::{CommandError, ErrorKind};
use crate::ledger::read::Judgement;
use crate::os::files;
use crate::output::terminal::safe;

/// From best to worst, so that `max` combines several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Good,
    CouldNotLook,
    Bad,
    Usage,
    RecorderFailed,
}

impl Exit {
    pub fn code(self) -> i32 {
        match self {
            Self::Good => 0,
            Self::Bad => 1,
            Self::Usage => 2,
            Self::CouldNotLook => 3,
            Self::RecorderFailed => crate::seam::EXIT_RECORDER_FAILED,
        }
    }
}

impl From<Judgement> for Exit {
    fn from(judgement: Judgement) -> Self {
        match judgement {
            Judgement::Good => Self::Good,
            Judgement::Unsure => Self::CouldNotLook,
            Judgement::Bad => Self::Bad,
        }
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::CouldNotLook => Self::CouldNotLook,
            ErrorKind::Finding => Self::Bad,
            ErrorKind::RecorderFailed => Self::RecorderFailed,
        }
    }
}

/// A command that stopped early.
#[derive(Debug)]
pub struct Failure {
    exit: Exit,
    /// `None` if its output was closed, which needs no word.
    error: Option<Box<dyn CommandError>>,
    /// The words that go before the error's own.
    context: String,
}

pub type CommandResult = Result<Exit, Failure>;

/// An error that `cli/` has found by itself, and has put into words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Message(String);

impl CommandError for Message {}

impl<E: CommandError> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { exit: error.kind().into(), error: Some(Box::new(error)), context: String::new() }
    }
}

impl Failure {
    pub fn message(&self) -> Option<String> {
        self.error.as_ref().map(|error| self.context.clone() + &error.with_hint())
    }

    /// Says what went wrong, for a command that goes on. Returns the exit that it calls for.
    pub fn warn(self) -> Exit {
        self.message().inspect(|message| warn(message));
        self.exit
    }

    /// An error, after words that say what it has prevented.
    pub fn because(prevented: impl Display, error: impl CommandError) -> Self {
        Self { context: format!("{prevented}: "), ..error.into() }
    }

    /// A file that the user has named could not be read, written or made, as `verb` says.
    pub fn of_file(verb: &str, path: &Path, error: &io::Error) -> Self {
        Self::could_not_look(format_args!("cannot {verb} {}: {error}; check the path", path.display()))
    }

    pub fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, ..Message(message.to_string()).into() }
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn could_not_look(message: impl Display) -> Self {
        Self::new(Exit::CouldNotLook, message)
    }

    pub fn bad(message: impl Display) -> Self {
        Self::new(Exit::Bad, message)
    }
}

/// For errors in writing a command's output. A closed pipe ends the command quietly.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self { exit: Exit::Good, error: None, context: String::new() },
            _ => Self::could_not_look(format_args!("cannot write the output: {error}")),
        }
    }
}

/// Combines a command's verdict with the result of printing it. A closed pipe leaves the verdict as it is.
pub fn printed(exit: Exit, written: Result<(), impl Into<Failure>>) -> CommandResult {
    match written.map_err(Into::into) {
        Err(failure) if failure.error.is_some() => Err(Failure { exit: exit.max(failure.exit), ..failure }),
        _ => Ok(exit),
    }
}

/// Ends a command whose whole output is one line.
pub fn print_line(exit: Exit, line: &str) -> CommandResult {
    printed(exit, writeln!(io::stdout(), "{}", safe(line)))
}

pub fn exit_code(outcome: Result<i32, Failure>) -> i32 {
    outcome.unwrap_or_else(|failure| failure.warn().code())
}

/// Writes a page or a proof. One that has payloads in the clear is for the user alone to pass on.
pub fn write_output(path: &Path, text: &str, has_payloads: bool) -> io::Result<()> {
    // A device or a link, such as `/dev/stdout`, must not be replaced.
    if has_payloads && path.symlink_metadata().ok().is_none_or(|found| found.is_file()) {
        files::Staged::write_secret(path, text.as_bytes())?.rename_to(path)
    } else {
        std::fs::write(path, text)
    }
}

/// Fails if `path` holds anything but an earlier output, which is known by starting with `own_start`. A mistyped
/// command must not overwrite a ledger or a key.
pub fn refuse_to_overwrite(path: &Path, own_start: &[u8]) -> Result<(), Failure> {
    let mut start = Vec::new();
    if path.is_file()
        && let Ok(file) = std::fs::File::open(path)
    {
        let _ = file.take(own_start.len() as u64).read_to_end(&mut start);
    }
    if start.is_empty() || start == own_start {
        return Ok(());
    }
    let name = path.display();
    Err(Failure::usage(format_args!("{name} holds something else, and would be lost; name another file")))
}
