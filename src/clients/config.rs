//! A config file on disk: read in its own encoding, backed up, and replaced atomically.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::document::{Node, Syntax, SyntaxError, line_of};
use super::entry::{self, ServerEntry};
use super::hooks::{self, BadHooks, Handler};
use super::search::ConfigFile;
use crate::os::files;
use crate::os::text::{self, BadUtf16, FileEncoding, TextFile};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot be read: {0}; check the path")]
    Read(io::Error),
    #[error(transparent)]
    Utf16(#[from] BadUtf16),
    #[error("is left alone, since it cannot be parsed at {0}. Mend that and try again")]
    Syntax(#[from] SyntaxError),
    #[error("is left alone, since {0}. Mend that and try again")]
    Hooks(#[from] BadHooks),
    #[error("is unchanged, since it cannot be replaced: {0}; check the permissions of its folder")]
    Write(io::Error),
    #[error("is unchanged, since something else wrote it just now; quit the client and try again")]
    Raced,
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
    /// Reads a file. With `may_be_new`, a missing one reads as an empty object.
    pub fn read(file: ConfigFile, may_be_new: bool) -> Result<Self, ConfigError> {
        match fs::read(&file.path) {
            Err(error) if may_be_new && error.kind() == io::ErrorKind::NotFound => Self::decode(file, None),
            read => Self::decode(file, Some(read.map_err(ConfigError::Read)?)),
        }
    }

    fn decode(file: ConfigFile, bytes: Option<Vec<u8>>) -> Result<Self, ConfigError> {
        let saved = bytes.as_deref().unwrap_or(b"{}\n");
        let TextFile { text, invalid_utf8_at, encoding } = text::decode(saved)?;
        // Writing such a text back would destroy the bytes that could not be read.
        if let Some(at) = invalid_utf8_at {
            return Err(SyntaxError { line: line_of(saved, at), message: "it is not UTF-8".into() }.into());
        }
        let entries = Self::entries_of(&file, &text)?;
        Ok(Self { file, text, entries, encoding, bytes })
    }

    pub(super) fn entries_of(file: &ConfigFile, text: &str) -> Result<Vec<ServerEntry>, SyntaxError> {
        let is_toml = file.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        let root = Node::parse(text, if is_toml { Syntax::Toml } else { Syntax::Json })?;
        Ok(entry::find(&root, text, &file.keys))
    }

    pub fn hook(&self) -> Option<Handler> {
        self.file.harness.and_then(|_| hooks::installed(&self.text))
    }

    pub fn backup_path(&self) -> PathBuf {
        files::sidecar(&self.file.path, ".arcaeon-backup")
    }

    /// The file as it was before `wrap`. Without a backup, `wrap` is taken to have made the file, and the result does not
    /// [exist](Self::exists). `None` if the backup cannot be parsed.
    pub(super) fn backup(&self) -> Option<Self> {
        Self::decode(self.file.clone(), fs::read(self.backup_path()).ok()).ok()
    }

    pub fn exists(&self) -> bool {
        self.bytes.is_some()
    }

    pub(super) fn keep_backup(&self, text: &str) -> Result<(), ConfigError> {
        if !self.exists() {
            return Ok(());
        }
        files::replace(&self.backup_path(), &self.encoding.encode(text), None).map_err(ConfigError::Write)
    }

    /// Writes through any symbolic link, with the file's own encoding, mode and owner.
    pub(super) fn replace(&self, text: &str) -> Result<(), ConfigError> {
        let target = self.file.path.canonicalize().unwrap_or_else(|_| self.file.path.clone());
        if fs::read(&target).ok() != self.bytes {
            return Err(ConfigError::Raced);
        }
        files::replace(&target, &self.encoding.encode(text), target.metadata().ok())
            .map_err(ConfigError::Write)
    }
}

pub(super) fn remove(path: &Path) -> Result<(), ConfigError> {
    fs::remove_file(path).map_err(ConfigError::Write)
}
