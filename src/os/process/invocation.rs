//! How a program that shares this process's streams is started.

use std::ffi::OsString;

use crate::os::files::Staged;

pub struct Invocation {
    pub command: Vec<OsString>,
    /// The variables to add to the environment.
    pub variables: Vec<(String, String)>,
    /// A file that the command names. Dropping the invocation removes it.
    pub temporary_file: Option<Staged>,
}
