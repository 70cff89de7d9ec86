//! A folder for the temporary copies that replacing a config takes, so that a kill leaves none where git or a sync
//! tool takes it.
//!
//! The folder is made beside the config, where it inherits the access rights that a new config should have. While it
//! is still empty it is moved among the backups. If those are on another file system it must stay, and git ignores it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use crate::os::files::{self, Staged};
use crate::os::git;

const NAME: &str = ".arcaeon-adapter-staging";
/// A folder of this age belongs to no process that is still at work.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub struct Staging {
    folder: PathBuf,
    backups: PathBuf,
}

impl Staging {
    /// `config` must not be a symbolic link.
    pub fn new(config: &Path, backups: &Path) -> io::Result<Self> {
        let folder = files::staged_name(&config.with_file_name(NAME));
        let mut staging = Self { folder, backups: backups.into() };
        git::make_ignored_folder(&staging.folder)?;
        let moved = files::staged_name(&backups.join(NAME));
        if git::make_ignored_folder(backups).and_then(|()| fs::rename(&staging.folder, &moved)).is_ok() {
            staging.folder = moved;
        }
        Ok(staging)
    }

    /// Writes a file with the mode and the owner of `like`.
    pub fn write(&self, bytes: &[u8], like: Option<fs::Metadata>) -> io::Result<Staged> {
        Staged::write(&self.folder.join("config"), bytes, like)
    }

    /// Moves an existing file here.
    pub fn take(&self, path: &Path) -> io::Result<Staged> {
        let staged = Staged::named(self.folder.join("config"));
        fs::rename(path, staged.path())?;
        Ok(staged)
    }

    /// Keeps a staged file for good, and returns its path.
    pub fn keep(&self, staged: Staged) -> PathBuf {
        let (file, kept) = (staged.keep(), self.folder.with_extension("kept"));
        match fs::rename(&self.folder, &kept) {
            Ok(()) => kept.join(file.file_name().unwrap_or_default()),
            Err(_) => file,
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        git::remove_ignored_folder(&self.folder);
        git::remove_ignored_folder(&self.backups);
    }
}

/// Removes the staging folders that killed processes left in `folder`.
pub fn remove_abandoned(folder: &Path) {
    let is_old = |path: &Path| {
        let age =
            path.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age > ABANDONED_AFTER)
    };
    for path in files::list(folder) {
        if files::is_staged_for(&path, &folder.join(NAME)) && is_old(&path) {
            // A folder that stays is still private and ignored.
            let _ = fs::remove_dir_all(path);
        }
    }
}
