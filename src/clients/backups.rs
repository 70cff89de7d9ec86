//! What a config held before `wrap`. A config may hold keys, so its backup is kept where neither git nor a sync tool
//! takes it: in one private folder of the user's, which has git ignore it.
//!
//! Each config that `wrap` has edited has `ID.json` there, which names the config. If the config existed before, its
//! bytes are in `ID.backup`. `ID` is a hash of the config's path, with links resolved.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::search::ConfigFile;
use super::table::Client;
use crate::json::Digest;
use crate::ledger::location;
use crate::os::{files, git, ownership};

/// Releases up to 1.1.0 kept a backup beside its config, under the config's name and this.
const OLD_SUFFIX: &str = ".arcaeon-backup";
const ROOTS_HOME: &str = if cfg!(target_os = "macos") { "/var/root" } else { "/root" };

/// The content of `ID.json`.
#[derive(Serialize, Deserialize)]
struct Origin {
    path: String,
    client: Option<String>,
    scope: String,
    /// The digest of the config as `wrap` left it, by which the backup is found after the config has moved.
    wrapped_digest: String,
}

/// The folder of backups, as one config uses it.
pub struct Backups<'a> {
    file: &'a ConfigFile,
    pub folder: PathBuf,
    /// The config's `ID.backup`.
    own: PathBuf,
}

impl<'a> Backups<'a> {
    pub fn of(file: &'a ConfigFile) -> Self {
        let existing = files::nearest_existing(&file.path);
        let mut real = existing.canonicalize().unwrap_or_else(|_| existing.into());
        real.extend(file.path.strip_prefix(existing).unwrap_or(&file.path));
        let id = Digest::short_hex(real.as_os_str().as_encoded_bytes(), 32);
        let folder = folder_for(existing);
        Self { file, own: folder.join(id).with_extension("backup"), folder }
    }

    /// Where the backup of a config with these bytes is, or would be.
    pub fn find(&self, config: &[u8]) -> PathBuf {
        let digest = Digest::of_bytes(config).to_string();
        let fits = |backup: &PathBuf| origin_of(backup).is_some_and(|origin| origin.wrapped_digest == digest);
        let others = files::list(&self.folder).into_iter().map(|path| path.with_extension("backup"));
        let beside = self.names().map(|name| files::sidecar(&name, OLD_SUFFIX)).find(|path| path.is_file());
        beside
            .or_else(|| [self.own.clone()].into_iter().chain(others).find(fits))
            .unwrap_or_else(|| self.own.clone())
    }

    /// The config's path, and that of the file which it is a link to.
    fn names(&self) -> impl Iterator<Item = PathBuf> {
        let path = &self.file.path;
        [path.clone()].into_iter().chain(path.canonicalize().ok().filter(|_| path.is_symlink()))
    }

    /// Keeps what the config held `before` it came to hold `wrapped`. `None` if there was no such file.
    pub fn keep(&self, before: Option<&[u8]>, wrapped: &[u8]) -> io::Result<()> {
        let origin = Origin {
            path: self.file.path.to_string_lossy().into(),
            client: self.file.client.map(Client::name),
            scope: self.file.scope.name().into(),
            wrapped_digest: Digest::of_bytes(wrapped).to_string(),
        };
        git::make_ignored_folder(&self.folder)?;
        files::replace(&self.own.with_extension("json"), &serde_json::to_vec_pretty(&origin)?, None)?;
        put(&self.own, before)
    }

    /// Returns a function that puts the config's two files back as they are now.
    pub fn snapshot(&self) -> impl FnOnce() {
        let earlier = [self.own.clone(), self.own.with_extension("json")].map(|path| (fs::read(&path), path));
        move || {
            for (bytes, path) in earlier {
                // The caller has an error of its own to report.
                let _ = put(&path, bytes.ok().as_deref());
            }
            git::remove_ignored_folder(&self.folder);
        }
    }

    /// Removes a backup that [`find`](Self::find) gave, unless it is that of another config which is still there.
    pub fn remove(&self, backup: &Path) -> io::Result<()> {
        let is_shared = origin_of(backup).is_some_and(|origin| Path::new(&origin.path).exists());
        if backup != self.own && is_shared {
            return Ok(());
        }
        files::remove(backup)?;
        if backup.starts_with(&self.folder) {
            files::remove(&backup.with_extension("json"))?;
        }
        git::remove_ignored_folder(&self.folder);
        Ok(())
    }

    /// Files the backup of a config with these bytes under the config's present path, if it is anywhere else.
    pub fn claim(&self, config: &[u8]) -> io::Result<()> {
        let found = self.find(config);
        if found == self.own {
            return Ok(());
        }
        let before = found.exists().then(|| fs::read(&found)).transpose()?;
        self.keep(before.as_deref(), config)?;
        self.remove(&found)
    }

    /// The copies that a release up to 1.1.0 left beside the config: its backup, and temporary files after a kill.
    pub fn copies_beside(&self) -> Vec<PathBuf> {
        let beside = |name: PathBuf| {
            let backup = files::sidecar(&name, OLD_SUFFIX);
            files::list(files::folder(&name)).into_iter().filter(move |path| {
                *path == backup || files::is_staged_for(path, &name) || files::is_staged_for(path, &backup)
            })
        };
        self.names().flat_map(beside).filter(|path| path.is_file()).collect()
    }

    /// Moves one of [those copies](Self::copies_beside) into the folder. It may hold a version that is nowhere else.
    pub fn take_in(&self, copy: &Path) -> io::Result<()> {
        if copy.exists() {
            let bytes = fs::read(copy)?;
            let name = format!("{}.old", Digest::short_hex(&bytes, 16));
            git::make_ignored_folder(&self.folder)?;
            files::replace(&self.own.with_extension(name), &bytes, None)?;
        }
        files::remove(copy)
    }
}

/// The folder for the backups of the user's own configs.
pub fn own_folder() -> PathBuf {
    folder_for(&location::home().unwrap_or_default())
}

/// Each config that `wrap` has edited for this user, with its client if that is known.
pub fn edited_configs() -> Vec<(PathBuf, Option<Client>)> {
    let notes = files::list(&own_folder())
        .into_iter()
        .filter(|path| path.extension().is_some_and(|end| end == "json"));
    let origins = notes.filter_map(|note| origin_of(&note.with_extension("backup")));
    let client = |name: Option<String>| Client::all().find(|client| Some(client.name()) == name);
    origins.map(|origin| (origin.path.into(), client(origin.client))).collect()
}

/// The folder for the backups of a config, given the config or the nearest folder above it that exists.
fn folder_for(config: &Path) -> PathBuf {
    // Without a home folder the search for configs has failed already.
    let home = location::home().unwrap_or_default();
    // `sudo` may keep the user's home. That user must neither read root's files nor choose what root restores.
    let is_anothers = matches!((home.metadata(), config.metadata()), (Ok(home), Ok(config))
        if ownership::is_root() && !ownership::is_trusted_like(&home, &config));
    let ledger = location::default_path_in(if is_anothers { ROOTS_HOME.into() } else { home });
    // The ledger's own folder gets handed on.
    files::folder(&ledger).with_file_name("arcaeon-adapter-backups")
}

fn origin_of(backup: &Path) -> Option<Origin> {
    let path =
        backup.extension().is_some_and(|end| end == "backup").then(|| backup.with_extension("json"))?;
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Gives a file these bytes, or with `None` removes it.
fn put(path: &Path, bytes: Option<&[u8]>) -> io::Result<()> {
    bytes.map_or_else(|| files::remove(path), |bytes| files::replace(path, bytes, None))
}
