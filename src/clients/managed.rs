//! The hooks that an administrator installs for all of a machine's users, who cannot switch them off.

use std::fs;
use std::io;
use std::path::Path;

use super::search::{ConfigFile, ConfigScope, text_of};
use super::system;
use super::table::Client;
use crate::os::files::missing_folders;

/// Each client that has such hooks, with their file in its system folder.
const FILES: [(Client, &str); 3] = [
    (Client::ClaudeCode, "managed-settings.d/arcaeon-adapter.json"),
    (Client::Codex, "requirements.toml"),
    (Client::Copilot, "policy.d/arcaeon-adapter.json"),
];

pub fn client_names() -> String {
    FILES.map(|(client, _)| client.name()).join(", ")
}

/// The files of these clients under `root` that have our handlers. With `new_hooks`, also those that are to get them.
pub fn files(clients: &[Client], root: &Path, new_hooks: bool) -> Vec<ConfigFile> {
    let file = |(client, name): (Client, &str)| {
        Some(ConfigFile {
            path: system::folder(client, root)?.join(name),
            client: Some(client),
            readers: vec![client],
            scope: ConfigScope::Managed,
            keys: Vec::new(),
            hooks: client.layout().hooks,
            wants_hooks: new_hooks,
            needs_folder: None,
        })
    };
    let has_ours = |file: &ConfigFile| {
        file.hook_target().is_some_and(|target| target.installed(&text_of(&file.path)).is_some())
    };
    let asked = FILES.into_iter().filter(|(client, _)| clients.contains(client));
    asked.filter_map(file).filter(|file| new_hooks || has_ours(file)).collect()
}

/// Runs `create`, which makes the file at `path` and any folders above it, and gives the file this `mode`. Every user
/// may enter the new folders, whatever the umask is.
pub(super) fn for_all_users<E: From<io::Error>>(
    path: &Path,
    mode: u32,
    create: impl FnOnce() -> Result<(), E>,
) -> Result<(), E> {
    let missing = missing_folders(path);
    create()?;
    set_mode(path, mode)?;
    Ok(missing.into_iter().try_for_each(|folder| set_mode(folder, 0o755))?)
}

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

/// On Windows a new file has the access rights of its folder, so this only makes sure that it is there.
#[cfg(not(unix))]
fn set_mode(path: &Path, _: u32) -> io::Result<()> {
    fs::metadata(path).map(drop)
}
