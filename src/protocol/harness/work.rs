//! What kind of work a call of a harness's own tool does.

use super::contract::Harness;
use crate::json::{Kind, Value, string};

/// The members in which the tools that edit a file name it, and those in which they take a patch.
pub const PATH_MEMBERS: [&str; 4] = ["file_path", "filePath", "notebook_path", "path"];
pub const PATCH_MEMBERS: [&str; 3] = ["command", "patchText", "input"];
/// How the lines begin by which a patch of `apply_patch` names its files.
const PATCH_HEADINGS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Command,
    Edit,
    /// The tool writes no file itself. It may start a subagent, whose calls have events of their own.
    Read,
    Other,
}

impl Work {
    pub fn of(harness: &dyn Harness, tool: &str) -> Self {
        let is_among = |tools: &str| tools.split(' ').any(|known| known == tool);
        match harness.profile() {
            profile if is_among(profile.shell_tools) => Self::Command,
            profile if is_among(profile.edit_tools) => Self::Edit,
            profile if is_among(profile.reading_tools) => Self::Read,
            _ => Self::Other,
        }
    }
}

/// The files that the arguments of an edit name, as they spell them.
pub fn edited_paths(arguments: Value) -> Vec<String> {
    let text = |value: Value| Some(string::visible(&value.of_kind(Kind::String)?.bytes()?).into_owned());
    let first_of = |names: &[&str]| names.iter().find_map(|name| text(arguments.get(name)?));
    if let Some(path) = first_of(&PATH_MEMBERS) {
        return vec![path];
    }
    let patch = first_of(&PATCH_MEMBERS).or_else(|| text(arguments)).unwrap_or_default();
    let named =
        |line: &str| PATCH_HEADINGS.iter().find_map(|heading| line.strip_prefix(heading)).map(String::from);
    patch.lines().filter_map(named).collect()
}
