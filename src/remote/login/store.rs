//! The folder of logins: one private file for each account, replaced atomically and changed only under its lock.
//!
//! No variable moves the folder, since clients pass few on to their servers. It is not the ledgers' folder, which gets handed on.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::grant::Grant;
use crate::ledger::location::{self, PathError};
use crate::os::{files, git};

const VERSION: u32 = 1;
/// Longer than a refresh may take.
const LOCK_PATIENCE: Duration = Duration::from_secs(45);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Login {
    version: u32,
    pub account: Account,
    pub grant: Option<Grant>,
    pub wanted: Option<Wanted>,
}

/// What the server said when it last refused a bridge. It tells `login` what to ask for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wanted {
    /// Its `WWW-Authenticate`.
    pub challenge: Option<String>,
    /// Those that it asked for in addition, with those that were granted before.
    pub scopes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {cause}; make it readable and writable for you", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is damaged or from a later release; delete it, or upgrade", .0.display())]
    Unreadable(PathBuf),
    #[error("another process has held {} for too long; end that one, and try again", .0.display())]
    Locked(PathBuf),
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.into(), cause }
}

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
}

impl Store {
    pub fn of_user() -> Result<Self, PathError> {
        Ok(Self { folder: location::data_folder()?.with_file_name("arcaeon-adapter-logins") })
    }

    fn path(&self, account: &Account) -> PathBuf {
        self.folder.join(account.key()).with_extension("json")
    }

    pub fn read(&self, account: &Account) -> Result<Option<Login>, StoreError> {
        read(&self.path(account))
    }

    /// Every login that can be read, the most recently changed first.
    pub fn all(&self) -> Vec<Login> {
        let mut paths: Vec<_> =
            self.files().filter(|path| path.extension().is_some_and(|end| end == "json")).collect();
        paths.sort_by_cached_key(|path| {
            std::cmp::Reverse(path.metadata().and_then(|found| found.modified()).ok())
        });
        paths.iter().filter_map(|path| read(path).ok()?).collect()
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// Waits for the account's lock, and reads its login as it is then.
    pub fn lock(&self, account: &Account) -> Result<LockedLogin, StoreError> {
        let path = self.path(account);
        let lock_path = path.with_extension("lock");
        // The home folder may be a work tree. A full disk must not bar a login that is stored, so an error is ignored.
        let _ = git::make_ignored_folder(&self.folder);
        let lock = files::open_lock(&lock_path).map_err(at(&lock_path))?;
        if !files::lock_within(LOCK_PATIENCE, || lock.try_lock()).map_err(at(&lock_path))? {
            return Err(StoreError::Locked(lock_path));
        }
        // A process that was killed while it saved leaves a temporary file, with tokens in it.
        let own_start = files::sidecar(&path, ".");
        for left in self.files().filter(|other| {
            other.as_os_str().as_encoded_bytes().starts_with(own_start.as_os_str().as_encoded_bytes())
        }) {
            files::remove(&left).map_err(at(&left))?;
        }
        let empty = || Login { version: VERSION, account: account.clone(), grant: None, wanted: None };
        Ok(LockedLogin { login: read(&path)?.unwrap_or_else(empty), path, lock })
    }
}

fn read(path: &Path) -> Result<Option<Login>, StoreError> {
    let bytes = match fs::read(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        read => read.map_err(at(path))?,
    };
    // The parser's own message may quote a token.
    let login = serde_json::from_slice::<Login>(&bytes).ok().filter(|login| login.version == VERSION);
    login.map(Some).ok_or_else(|| StoreError::Unreadable(path.into()))
}

pub struct LockedLogin {
    pub login: Login,
    path: PathBuf,
    lock: File,
}

impl LockedLogin {
    pub fn save(&self) -> Result<(), StoreError> {
        let text = serde_json::to_vec_pretty(&self.login).map_err(io::Error::from);
        text.and_then(|text| files::replace(&self.path, &text, None)).map_err(at(&self.path))
    }

    /// The lock's file stays, since another process may be waiting on it.
    pub fn remove(&self) -> Result<(), StoreError> {
        files::remove(&self.path).map_err(at(&self.path))
    }
}

impl Drop for LockedLogin {
    fn drop(&mut self) {
        files::unlock(&self.lock);
    }
}
