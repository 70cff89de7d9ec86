//! A config file on disk: read in its own encoding, backed up, and replaced atomically.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::backups::Backups;
use super::document::{Node, Syntax, SyntaxError};
use super::entry::{self, ServerEntry};
use super::hooks::{BadHooks, Installed};
use super::save::{self, SaveError};
use super::search::{ConfigFile, ConfigScope};
use super::staging::{self, Staging};
use super::{made_folders, managed};
use crate::diagnostics::Diagnostics;
use crate::os::files;
use crate::os::text::{self, BadUtf16, FileEncoding, TextFile, line_of};

const RETRIES: usize = 4;
/// Time for a client to finish its write.
const RETRY_PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot be read: {0}; check the path")]
    Read(io::Error),
    #[error(transparent)]
    Utf16(#[from] BadUtf16),
    #[error("is left alone, since it cannot be parsed at {0}. Fix that and try again")]
    Syntax(#[from] SyntaxError),
    #[error("is left alone, since {0}. Fix that and try again")]
    Hooks(#[from] BadHooks),
    #[error(transparent)]
    Save(#[from] SaveError),
    #[error("is not read in this worktree without the folder {}, which cannot be made: {}; make it yourself", .0.display(), .1)]
    Folder(PathBuf, io::Error),
}

pub struct Config {
    pub file: ConfigFile,
    pub text: String,
    pub entries: Vec<ServerEntry>,
    encoding: FileEncoding,
    /// The file's bytes when it was read, to notice another writer. `None` for a file of hooks that is yet to be made.
    bytes: Option<Vec<u8>>,
}

impl Config {
    /// Reads a file. One that is to get hooks may be missing, and then reads as one without settings.
    pub fn read(file: ConfigFile) -> Result<Self, ConfigError> {
        match fs::read(&file.path) {
            Err(error) if file.wants_hooks && error.kind() == io::ErrorKind::NotFound => {
                Self::decode(file, None)
            }
            read => Self::decode(file, Some(read.map_err(ConfigError::Read)?)),
        }
    }

    /// Reads a file and applies `change` to it. If a client writes the file meanwhile, both are done again.
    pub fn update<T>(
        file: &ConfigFile,
        change: impl Fn(&Self) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        let attempt = || change(&Self::read(file.clone())?);
        for _ in 0..RETRIES {
            match attempt() {
                Err(ConfigError::Save(SaveError::Raced)) => std::thread::sleep(RETRY_PAUSE),
                result => return result,
            }
        }
        attempt()
    }

    fn decode(file: ConfigFile, bytes: Option<Vec<u8>>) -> Result<Self, ConfigError> {
        let blank = if Syntax::of(&file.path) == Syntax::Toml { "" } else { "{}\n" };
        let saved = bytes.as_deref().unwrap_or(blank.as_bytes());
        let TextFile { text, invalid_utf8_at, encoding } = text::decode(saved)?;
        // Writing such a text back would destroy the bytes that could not be read.
        if let Some(at) = invalid_utf8_at {
            return Err(SyntaxError { line: line_of(saved, at), message: "it is not UTF-8".into() }.into());
        }
        let entries = Self::entries_of(&file, &text)?;
        Ok(Self { file, text, entries, encoding, bytes })
    }

    pub(super) fn entries_of(file: &ConfigFile, text: &str) -> Result<Vec<ServerEntry>, SyntaxError> {
        if file.hook_target().is_some_and(|target| target.is_plugin()) {
            return Ok(Vec::new());
        }
        let tree = Node::parse(text, Syntax::of(&file.path))?;
        // A managed file lists the servers that are allowed, and starts none.
        Ok(if file.scope == ConfigScope::Managed { Vec::new() } else { entry::find(&tree, text, file) })
    }

    pub(super) fn hooks(&self) -> Option<Installed> {
        self.file.hook_target()?.installed(&self.text)
    }

    fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    /// The file's path without symbolic links.
    fn target(&self) -> PathBuf {
        self.file.path.canonicalize().unwrap_or_else(|_| self.file.path.clone())
    }

    fn backed_up_bytes(&self) -> Option<Vec<u8>> {
        fs::read(Backups::of(&self.file).find(self.bytes())).ok()
    }

    /// The file as it was before `wrap`. Without a backup, `wrap` is taken to have made the file, and the result does not
    /// [exist](Self::exists). `None` if the backup cannot be parsed.
    pub(super) fn backup(&self) -> Option<Self> {
        Self::decode(self.file.clone(), self.backed_up_bytes()).ok()
    }

    pub fn exists(&self) -> bool {
        self.bytes.is_some()
    }

    /// Brings each copy of the file into the folder of backups, wherever an earlier run left it.
    pub(super) fn gather_copies(&self, diagnostics: Diagnostics) {
        let backups = Backups::of(&self.file);
        staging::remove_abandoned(&backups.folder);
        staging::remove_abandoned(files::folder(&self.target()));
        let copies = backups.copies_beside();
        // A backup that stays where it is can still be found, and one beside the file is reported below.
        let _ = backups.claim(self.bytes());
        for copy in copies {
            let (name, folder) = (copy.display(), backups.folder.display());
            match backups.take_in(&copy) {
                Ok(()) => diagnostics.emit(format_args!(
                    "moved {name} to {folder}; if it was ever committed or synced, replace any keys that it holds"
                )),
                Err(error) => diagnostics.emit(format_args!(
                    "warning: {name} may hold keys, and cannot be moved to {folder}: {error}; delete it yourself"
                )),
            }
        }
    }

    pub(super) fn remove_backup(&self, diagnostics: Diagnostics) {
        let backups = Backups::of(&self.file);
        let path = backups.find(self.bytes());
        if let Some(error) = backups.remove(&path).err().filter(|_| path.exists()) {
            let path = path.display();
            diagnostics.emit(format_args!("warning: cannot remove {path}: {error}; delete it yourself"));
        }
    }

    /// Writes `text`, and before it a backup: the given one, or else the present one again. If the file stays as it
    /// was, so does its backup.
    pub(super) fn write_with_backup(&self, text: &str, backup: Option<&str>) -> Result<(), SaveError> {
        let before = backup.map(|backup| self.encoding.encode(backup)).or_else(|| self.backed_up_bytes());
        let before = before.filter(|_| self.exists());
        let backups = Backups::of(&self.file);
        let roll_back = backups.snapshot();
        let written = match backups.keep(before.as_deref(), &self.encoding.encode(text)) {
            Err(error) if before.is_some() => Err(SaveError::Backup(backups.folder.clone(), error)),
            // A new file has nothing to lose, and a package may be built without a writable home folder.
            _ => self.write(text),
        };
        if matches!(written, Err(SaveError::Backup(..) | SaveError::Write(_) | SaveError::Raced)) {
            roll_back();
        }
        written
    }

    /// Writes through any symbolic link, with the file's own encoding, mode and owner.
    pub(super) fn write(&self, text: &str) -> Result<(), SaveError> {
        let (target, new) = (self.target(), self.encoding.encode(text));
        let create = || save::create(&target, &new, &self.staging()?);
        match &self.bytes {
            Some(old) => save::replace(&target, old, &new, &self.staging()?),
            None if self.file.scope == ConfigScope::Managed => managed::for_all_users(&target, 0o644, create),
            None => made_folders::marking(&target, create),
        }
    }

    /// Removes a file that `wrap` made.
    pub(super) fn remove(&self) -> Result<(), SaveError> {
        save::remove(&self.file.path, self.bytes(), &self.staging()?)
    }

    fn staging(&self) -> io::Result<Staging> {
        Staging::new(&self.target(), &Backups::of(&self.file).folder)
    }
}

/// A file that is only consulted. `None` if it is missing or cannot be parsed.
pub(super) fn read_tree(path: &Path) -> Option<Node> {
    Node::parse(&text::decode(&fs::read(path).ok()?).ok()?.text, Syntax::of(path)).ok()
}
