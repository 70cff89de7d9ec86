//! Where facts about a ledger are kept that must outlast its folder, or that its folder cannot take.

use std::io;
use std::path::{Path, PathBuf};

use super::location;
use crate::json::Digest;
use crate::os::{files, host};

/// The start of the name of each such file. It stands for the ledger at this absolute path, on this host.
pub fn stem(ledger: &Path) -> String {
    let identity = [host::name().as_bytes(), b"\0", ledger.as_os_str().as_encoded_bytes()].concat();
    format!("{PREFIX}{}", Digest::short_hex(&identity, 32))
}

/// What the stems of all ledgers begin with.
pub const PREFIX: &str = "arcaeon-adapter-";

/// The user's folder for such files. It is beside the settings, except on macOS, where those share the default ledger's folder.
pub fn notes_folder() -> Option<PathBuf> {
    let folders = ["AppData/Roaming", "Library/Preferences", ".config"];
    Some(location::own_folder(location::home().ok()?, folders).join("notes"))
}

/// Makes that folder. It ignores itself for git, since many users keep their settings in a repository.
pub fn make_notes_folder(folder: &Path) -> io::Result<()> {
    let ignore = files::open_or_create(files::private().write(true), &folder.join(".gitignore"))?;
    // A disk that is too full for these two bytes may still take an empty file.
    let _ = io::Write::write_all(&mut &ignore, b"*\n");
    Ok(())
}
