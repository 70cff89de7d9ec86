//! The one place where messages for the user are printed.

use std::fmt::Display;
use std::io::Write;

use crate::diagnostics::Diagnostics;
use crate::output::terminal::safe;

/// Prints what the layers below emit.
pub const DIAGNOSTICS: Diagnostics = Diagnostics(|message| warn(message));

/// Prints one line on stderr, under the program's name. A closed stderr is no reason to panic.
pub fn warn(message: impl Display) {
    let line = format!("arcaeon-adapter: {}\n", safe(&message.to_string()));
    let _ = std::io::stderr().write_all(line.as_bytes());
}
