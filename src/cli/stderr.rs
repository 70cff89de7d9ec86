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

/// Unlike `warn`, this allocates nothing.
pub fn warn_of_no_memory() {
    let line =
        "arcaeon-adapter: there is not enough memory to go on, so any output is unfinished; allow more\n";
    let _ = std::io::stderr().write_all(line.as_bytes());
}
