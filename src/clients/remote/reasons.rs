//! Why `wrap --remote` last left each entry as it was. `status` contacts no server, and so learns it from here.

use std::path::PathBuf;

use crate::clients::entry::ServerEntry;
use crate::clients::search::ConfigFile;
use crate::json::Digest;
use crate::ledger::location;
use crate::os::files;

/// The entry's members are part of the name, so that a reason does not outlast an edit.
fn path(file: &ConfigFile, entry: &ServerEntry) -> Option<PathBuf> {
    let key = serde_json::json!([file.path.to_string_lossy(), entry.path, entry.members]).to_string();
    Some(location::data_folder().ok()?.join("left-alone").join(Digest::short_hex(key.as_bytes(), 32)))
}

/// Keeps a reason, or forgets it. Nothing depends on that but a line of `status`, so a failure is ignored.
pub fn note(file: &ConfigFile, entry: &ServerEntry, reason: Option<&str>) {
    let Some(path) = path(file, entry) else { return };
    let _ =
        reason.map_or_else(|| files::remove(&path), |reason| files::replace(&path, reason.as_bytes(), None));
}

pub fn read(file: &ConfigFile, entry: &ServerEntry) -> Option<String> {
    std::fs::read_to_string(path(file, entry)?).ok()
}
