//! Where a ledger lives: the per-user default, paths as users write them, and the files beside it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::{names, pack};
use crate::diagnostics::CommandError;
use crate::os::files;
use crate::os::text::FileEncoding;

/// The first bytes of a gzipped file.
pub(super) const GZIP: &[u8] = &[0x1f, 0x8b];

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("no home folder is known; set HOME, or give the ledger's full path")]
    NoHome,
    #[error("the variable {0} is not set; set it, or give the ledger's full path")]
    Unset(String),
}

impl CommandError for PathError {}

/// The default ledger. It depends on the home folder alone, since GUI clients pass few other variables on to their servers.
pub fn default_path() -> Result<PathBuf, PathError> {
    home().map(default_path_in)
}

pub fn default_path_in(home: PathBuf) -> PathBuf {
    own_folder(home, ["AppData/Local", "Library/Application Support", ".local/state"]).join("seam.log.jsonl")
}

/// This program's folder within one of three folders in `home`: that for Windows, for macOS, or for any other system.
pub fn own_folder(mut home: PathBuf, [windows, macos, other]: [&str; 3]) -> PathBuf {
    let within = match std::env::consts::OS {
        "windows" => windows,
        "macos" => macos,
        _ => other,
    };
    home.extend(within.split('/'));
    home.join("arcaeon-adapter")
}

/// The folder for what this program keeps beside ledgers and settings. It too depends on the home folder alone.
pub fn data_folder() -> Result<PathBuf, PathError> {
    Ok(own_folder(home()?, ["AppData/Local", "Library/Application Support", ".local/share"]))
}

pub fn logins_folder() -> Result<PathBuf, PathError> {
    Ok(data_folder()?.with_file_name("arcaeon-adapter-logins"))
}

pub fn home() -> Result<PathBuf, PathError> {
    std::env::home_dir().filter(|home| !home.as_os_str().is_empty()).ok_or(PathError::NoHome)
}

/// Expands what a shell would have, had one been there: a leading `~` or `$NAME`, `${NAME}` and `%NAME%`.
pub fn expand(path: &Path) -> Result<PathBuf, PathError> {
    let Some(mut rest) = path.to_str() else { return Ok(path.into()) };
    let mut expanded = OsString::new();
    // After `~\` or `%NAME%`, a backslash is a separator on every system.
    let mut windows_style = false;
    let (first, after) = rest.split_at(rest.find(['/', '\\']).unwrap_or(rest.len()));
    let leading =
        if first == "~" { Some("HOME") } else { first.strip_prefix('$').filter(|name| is_name(name)) };
    if let Some(name) = leading {
        expanded = variable(name)?;
        rest = after;
        windows_style = after.starts_with('\\');
    }
    while let Some(char) = rest.chars().next() {
        let enclosed =
            |open, close| rest.strip_prefix(open)?.split_once(close).filter(|(name, _)| is_name(name));
        let reference =
            enclosed("${env:", '}').or_else(|| enclosed("${", '}')).or_else(|| enclosed("%", '%'));
        if let Some((name, after)) = reference {
            expanded.push(variable(name)?);
            rest = after;
            windows_style |= char == '%';
        } else {
            let literal = if char == '\\' && windows_style { std::path::MAIN_SEPARATOR } else { char };
            expanded.push(literal.encode_utf8(&mut [0; 4]));
            rest = &rest[char.len_utf8()..];
        }
    }
    Ok(expanded.into())
}

fn is_name(name: &str) -> bool {
    name.starts_with(|char: char| char.is_ascii_alphabetic() || char == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn variable(name: &str) -> Result<OsString, PathError> {
    match std::env::var_os(name).filter(|value| !value.is_empty()) {
        Some(value) => Ok(value),
        None if matches!(name, "HOME" | "USERPROFILE" | "userHome") => Ok(home()?.into()),
        None => Err(PathError::Unset(name.into())),
    }
}

/// A ledger file and the locks that guard it.
#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    /// The file's own lock, then that of the symbolic link through which it was named, if any:
    /// other writers may know it by either name.
    pub(super) locks: Vec<PathBuf>,
}

impl Location {
    pub fn new(given: &Path) -> Self {
        let given = std::path::absolute(given).unwrap_or_else(|_| given.into());
        let resolved = |link| given.canonicalize().unwrap_or_else(|_| files::folder(&given).join(link));
        let target = given.read_link().ok().map(resolved);
        let locks = target.iter().chain([&given]).map(|path| names::lock(path)).collect();
        Self { path: target.unwrap_or(given), locks }
    }

    /// The path that a ledger's segments are named after: its own as it was given, unless that is a symbolic link.
    pub fn real_path(given: &Path) -> PathBuf {
        if given.is_symlink() { Self::new(given).path } else { given.into() }
    }

    /// A place that can never be written, for a session that has no usable path and must run all the same.
    pub fn nowhere() -> Self {
        let device = if cfg!(windows) { r"\\.\NUL" } else { "/dev/null" };
        Self::new(&Path::new(device).join("no-home-folder"))
    }

    /// Opens the ledger for appending, making it if need be. Also returns its length.
    pub(super) fn open(&self) -> io::Result<(std::fs::File, u64)> {
        let file = files::open_or_create(files::private().read(true).append(true), &self.path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(not_a_ledger("it is not a regular file"));
        }
        Ok((file, metadata.len()))
    }

    /// Checks that rows could be appended here.
    pub fn probe(&self) -> io::Result<()> {
        if let Some((ledger, _)) = names::split_segment(&self.path) {
            let why =
                format!("it is a closed segment, which never changes; name its ledger, {}", ledger.display());
            return Err(not_a_ledger(why));
        }
        if pack::is_rows(&self.path) {
            let why = "it is in a pack, which never changes; name the ledger that it was made from";
            return Err(not_a_ledger(why));
        }
        if names::collected(&self.path).exists() {
            return Err(not_a_ledger(
                "it is a collector's copy, to which only its machine's shipments are added",
            ));
        }
        let (file, len) = self.open()?;
        let mut start = [0; 3];
        if len >= 3 {
            files::read_at(&file, 0, &mut start)?;
        }
        if start.starts_with(GZIP) || FileEncoding::of(&start).is_utf16() {
            return Err(not_a_ledger("it is compressed or UTF-16, not a plain UTF-8 ledger"));
        }
        for lock in &self.locks {
            files::open_lock(lock)?;
        }
        Ok(())
    }
}

/// Says why rows cannot be appended to a file that exists.
fn not_a_ledger(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}
