//! The path by which configs name this program. It must outlast an upgrade, and the clearing of a cache.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use super::managed;
use super::prefix::has_recorders_name;
use crate::diagnostics::CommandError;
use crate::ledger::location::{self, PathError};
use crate::os::files::Staged;

/// Folders that may be emptied at any time. A link into one is no safer than the folder.
const CACHES: [&str; 6] = [".cache", "Caches", "_npx", "npm-cache", "archive-v0", "dlx"];
/// Variables that name more such folders.
const CACHE_VARIABLES: [&str; 3] = ["XDG_CACHE_HOME", "UV_CACHE_DIR", "npm_config_cache"];
/// Folders whose contents an upgrade moves or removes. A link from outside is kept up to date by whatever made it.
const VERSIONED: [&str; 11] = [
    "Cellar",
    "node_modules",
    "nix/store",
    ".nvm",
    "fnm",
    "fnm_multishells",
    ".volta/tools",
    ".asdf/installs",
    "mise/installs",
    ".pyenv/versions",
    "uv/python",
];

/// Under the root: where users have their own folders, and where the copy for all users goes.
const HOMES: [&str; 3] = ["home", "root", "Users"];
const SHARED_FOLDER: &str =
    if cfg!(windows) { r"Program Files\arcaeon-adapter" } else { "opt/arcaeon-adapter/bin" };

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("this program's own path is unknown or not UTF-8; install it elsewhere")]
    UnknownPath,
    #[error(transparent)]
    NoHome(#[from] PathError),
    #[error(
        "this program is in a folder that will not last, and cannot be copied to {0}: {1}; quit the clients and try again, or install it elsewhere"
    )]
    Copy(String, io::Error),
}

impl CommandError for ProgramError {}

pub struct Program {
    /// The absolute path for configs.
    pub path: String,
    /// Set if `path` is to be a copy of the running binary.
    pub copy: Option<ProgramCopy>,
}

pub struct ProgramCopy {
    pub from: PathBuf,
    /// Where to write it, which differs from the path for configs under a folder that stands for the root.
    pub to: PathBuf,
    pub is_for_all_users: bool,
}

impl Program {
    /// Takes the first that will last of: the link by which we were started, the binary itself, and an entry of `PATH`.
    /// If none will, the path is that of a copy, which [`ProgramCopy::make`] makes.
    pub fn locate() -> Result<Self, ProgramError> {
        let running = env::current_exe().map_err(|_| ProgramError::UnknownPath)?;
        let is_ours = |path: &PathBuf| {
            path.to_str().is_some_and(has_recorders_name)
                && same_file::is_same_file(path, &running).unwrap_or(false)
        };
        let link =
            started_as().into_iter().find(is_ours).filter(|path| path.ancestors().any(Path::is_symlink));
        let on_path = on_path(Path::new(&file_name())).into_iter().filter(is_ours);
        let lasting = link.into_iter().chain([running.clone()]).chain(on_path).find(|path| will_last(path));
        match lasting {
            Some(path) => Self::at(path, None),
            None => {
                let to = location::data_folder()?.join("bin").join(file_name());
                Self::at(to.clone(), Some(ProgramCopy { from: running, to, is_for_all_users: false }))
            }
        }
    }

    /// Finds a program that all users can run, so none in a home folder, on the system whose root is the folder `root`.
    pub fn locate_for_all_users(root: &Path) -> Result<Self, ProgramError> {
        let Self { path, copy } = Self::locate()?;
        let path = PathBuf::from(path);
        let system_root = std::path::absolute("/").map_err(|_| ProgramError::UnknownPath)?;
        let is_personal = |path: &Path| {
            location::home().is_ok_and(|home| home.parent().is_some() && path.starts_with(home))
                || HOMES.iter().any(|homes| path.starts_with(system_root.join(homes)))
        };
        if copy.is_none() {
            if let Some(inside) = path.strip_prefix(root).ok().filter(|_| root.parent().is_some()) {
                return Self::at(system_root.join(inside), None);
            }
            if !is_personal(&path) && !path.canonicalize().is_ok_and(|target| is_personal(&target)) {
                return Self::at(path, None);
            }
        }
        let shared = Path::new(SHARED_FOLDER).join(file_name());
        let from = copy.map_or(path, |copy| copy.from);
        let copy = ProgramCopy { from, to: root.join(&shared), is_for_all_users: true };
        Self::at(system_root.join(shared), Some(copy))
    }

    fn at(path: PathBuf, copy: Option<ProgramCopy>) -> Result<Self, ProgramError> {
        Ok(Self { path: path.into_os_string().into_string().map_err(|_| ProgramError::UnknownPath)?, copy })
    }
}

impl ProgramCopy {
    /// True if the copy was missing or different.
    pub fn make(&self) -> Result<bool, ProgramError> {
        self.write().map_err(|error| ProgramError::Copy(self.to.display().to_string(), error))
    }

    fn write(&self) -> io::Result<bool> {
        let bytes = fs::read(&self.from)?;
        if fs::read(&self.to).is_ok_and(|found| found == bytes) {
            return Ok(false);
        }
        let write = || {
            let staged = Staged::write(&self.to, &bytes, None)?;
            #[cfg(unix)]
            fs::set_permissions(staged.path(), std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            staged.rename_to(&self.to)
        };
        if self.is_for_all_users { managed::for_all_users(&self.to, 0o755, write) } else { write() }?;
        Ok(true)
    }
}

fn file_name() -> String {
    format!("arcaeon-adapter{}", env::consts::EXE_SUFFIX)
}

/// The absolute paths that the first word of our command line may stand for, with their links unresolved.
fn started_as() -> Vec<PathBuf> {
    let word = PathBuf::from(env::args_os().next().unwrap_or_default());
    if word.components().count() == 1 {
        return on_path(&word);
    }
    Vec::from_iter(std::path::absolute(word).ok().and_then(|path| without_parent_steps(&path)))
}

/// Resolves a path as far as its last `..`, so that it does not depend on the folders that it only passes through.
fn without_parent_steps(path: &Path) -> Option<PathBuf> {
    let ends_in_step = |start: &&Path| start.components().next_back() == Some(Component::ParentDir);
    let Some(start) = path.ancestors().find(ends_in_step) else { return Some(path.into()) };
    Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?))
}

fn on_path(name: &Path) -> Vec<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).filter(|folder| folder.is_absolute()).map(|folder| folder.join(name)).collect()
}

fn will_last(path: &Path) -> bool {
    let is_cached = |path: &Path| {
        let mut named = CACHE_VARIABLES.iter().filter_map(env::var_os).filter(|folder| !folder.is_empty());
        is_inside(path, &CACHES) || named.any(|folder| path.starts_with(folder))
    };
    !is_inside(path, &VERSIONED)
        && !is_cached(path)
        && !path.canonicalize().is_ok_and(|target| is_cached(&target))
}

fn is_inside(path: &Path, names: &[&str]) -> bool {
    path.ancestors().any(|folder| names.iter().any(|name| folder.ends_with(name)))
}

/// Whether a program is where a client would look for it. A path with a variable that only the client
/// can expand is assumed to exist.
pub fn exists(program: &str) -> bool {
    let Ok(path) = location::expand(Path::new(program)) else { return true };
    let is_there =
        |path: PathBuf| path.is_file() || path.with_extension(env::consts::EXE_EXTENSION).is_file();
    if program.contains(std::path::is_separator) {
        return is_there(path);
    }
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| is_there(folder.join(&path)))
}

/// Whether a program is named in a way that `wrap` never writes, and that outlasts a move: by a bare name or a variable.
pub fn is_portable(program: &str) -> bool {
    !program.contains(['/', '\\']) || program.starts_with(['$', '%', '~'])
}
