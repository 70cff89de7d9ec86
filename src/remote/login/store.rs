//! The folder of logins: one private file for each account, replaced atomically and changed only under its lock.
//!
//! No variable moves the folder, since clients pass few on to their servers. It is not the ledgers' folder, which gets handed on.
//!
//! A token that was issued must not be lost to a full disk. So each login has a *spare*: a blank file, which holds the room for
//! its next version. That version is written over the blanks, and the spare is then renamed to the login's own name.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::grant::Grant;
use crate::diagnostics::CommandError;
use crate::ledger::location::{self, PathError};
use crate::os::{files, git};

const VERSION: u32 = 1;
/// Longer than a refresh may take.
const LOCK_TIMEOUT: Duration = Duration::from_secs(45);
/// The size of a spare. Tokens travel in headers, so a login is far smaller.
const ROOM: usize = 64 << 10;
const SAVE_RETRY: Duration = Duration::from_millis(250);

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
    /// The refusal's `WWW-Authenticate`.
    pub challenge: Option<String>,
    /// The scopes that the server asked for in addition, with those that were granted before.
    pub scopes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {cause}; make it readable and writable for you", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot save a login in {}: {cause}; make room on that disk, or check it", files::folder(path).display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{} is damaged or from a later release; delete it, or upgrade", .0.display())]
    Unreadable(PathBuf),
    #[error("another process has held {} for too long; end that one, and try again", .0.display())]
    Locked(PathBuf),
}

impl CommandError for StoreError {}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.into(), cause }
}

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
    /// A login with new tokens that could not be saved although it had room. This process uses it and keeps its lock, so that no
    /// other sends the spent refresh token that is on disk.
    unsaved: Arc<Mutex<Option<LockedLogin>>>,
}

impl Store {
    pub fn of_user() -> Result<Self, PathError> {
        let folder = location::logins_folder()?;
        Ok(Self { folder, unsaved: Arc::default() })
    }

    fn path(&self, account: &Account) -> PathBuf {
        self.folder.join(account.key()).with_extension("json")
    }

    pub fn read(&self, account: &Account) -> Result<Option<Login>, StoreError> {
        match self.unsaved().as_ref().filter(|unsaved| unsaved.login.account.is_same_as(account)) {
            Some(unsaved) => Ok(Some(unsaved.login.clone())),
            None => read(&self.path(account)),
        }
    }

    /// Every login that can be read, the most recently changed first.
    pub fn all(&self) -> Vec<Login> {
        let mut paths = files::list(&self.folder);
        paths.retain(|path| path.extension().is_some_and(|end| end == "json"));
        paths.sort_by_cached_key(|path| {
            std::cmp::Reverse(path.metadata().and_then(|found| found.modified()).ok())
        });
        paths.iter().filter_map(|path| read(path).ok()?).collect()
    }

    /// Waits for the account's lock, and reads its login as it is then.
    pub fn lock(&self, account: &Account) -> Result<LockedLogin, StoreError> {
        self.save_unsaved()?;
        let path = self.path(account);
        let lock_path = path.with_extension("lock");
        // The home folder may be a work tree. A full disk must not bar a login that is stored, so an error is ignored.
        let _ = git::make_ignored_folder(&self.folder);
        let lock = files::take_lock(&lock_path, LOCK_TIMEOUT).map_err(at(&lock_path))?;
        let lock = lock.ok_or(StoreError::Locked(lock_path))?;
        // A process that was killed while it saved may have left the newest tokens in the spare.
        if matches!(read(&spare_of(&path)), Ok(Some(_))) {
            promote_spare(&path).map_err(at(&path))?;
        }
        let empty = || Login { version: VERSION, account: account.clone(), grant: None, wanted: None };
        Ok(LockedLogin { login: read(&path)?.unwrap_or_else(empty), path, lock })
    }

    /// Saves a login that has new tokens. If that fails, it is kept in memory, and tried again until it works.
    pub fn keep(&self, locked: LockedLogin) {
        if locked.save().is_err() {
            *self.unsaved() = Some(locked);
            let store = self.clone();
            std::thread::spawn(move || {
                while store.save_unsaved().is_err() {
                    std::thread::sleep(SAVE_RETRY);
                }
            });
        }
    }

    /// The last try to save what is kept in memory. If it fails, a login on disk whose refresh token is spent is removed.
    pub fn close(&self) -> Result<(), StoreError> {
        let Some(unsaved) = self.unsaved().take() else { return Ok(()) };
        let saved = unsaved.save();
        let refresh_token = |login: &Login| login.grant.as_ref()?.refresh_token.clone();
        if saved.is_err()
            && read(&unsaved.path)?.as_ref().and_then(refresh_token) != refresh_token(&unsaved.login)
        {
            files::remove(&unsaved.path).map_err(at(&unsaved.path))?;
        }
        saved
    }

    fn save_unsaved(&self) -> Result<(), StoreError> {
        let mut unsaved = self.unsaved();
        unsaved.as_ref().map(LockedLogin::save).transpose()?;
        *unsaved = None;
        Ok(())
    }

    fn unsaved(&self) -> MutexGuard<'_, Option<LockedLogin>> {
        self.unsaved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn spare_of(path: &Path) -> PathBuf {
    path.with_extension("spare")
}

/// Writes over the blocks that the spare has already, so that it needs no others.
fn write_spare(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut spare = files::open_or_create(files::private().write(true), &spare_of(path))?;
    spare.write_all(bytes)?;
    spare.set_len(bytes.len() as u64)?;
    files::sync_all(&spare)
}

fn promote_spare(path: &Path) -> io::Result<()> {
    files::rename(&spare_of(path), path)?;
    files::sync_name(path);
    Ok(())
}

fn read(path: &Path) -> Result<Option<Login>, StoreError> {
    let bytes = match fs::read(path) {
        Err(error) if files::is_absent(&error) => return Ok(None),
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
    /// Makes sure of the room to save new tokens. Call this before asking for any.
    pub fn make_room(&self) -> Result<(), StoreError> {
        write_spare(&self.path, &vec![b' '; ROOM]).map_err(|cause| self.unwritable(cause))
    }

    pub fn save(&self) -> Result<(), StoreError> {
        let text = serde_json::to_vec_pretty(&self.login).map_err(io::Error::from);
        let written = text.and_then(|text| write_spare(&self.path, &text));
        written.and_then(|()| promote_spare(&self.path)).map_err(|cause| self.unwritable(cause))?;
        if self.login.grant.as_ref().is_some_and(|grant| grant.refresh_token.is_some()) {
            // The blocks that were just freed are taken back at once. If that fails, the next refresh tries again.
            let _ = self.make_room();
        }
        Ok(())
    }

    fn unwritable(&self, cause: io::Error) -> StoreError {
        StoreError::Unwritable { path: self.path.clone(), cause }
    }

    /// The lock's file stays, since another process may be waiting on it.
    pub fn remove(&self) -> Result<(), StoreError> {
        [&spare_of(&self.path), &self.path]
            .into_iter()
            .try_for_each(|path| files::remove(path).map_err(at(path)))
    }
}

impl Drop for LockedLogin {
    fn drop(&mut self) {
        files::unlock(&self.lock);
    }
}
