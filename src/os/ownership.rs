//! Keeps a user's files the user's own when root works on them, as under `sudo`.
//!
//! A file that root makes beside a user's ledger or key would lock that user out. So root gives each new file away.

use std::fs::{self, File};
use std::path::Path;

/// Only root can give a file away, and only root needs to.
pub fn is_root() -> bool {
    #[cfg(unix)]
    return rustix::process::geteuid().is_root();
    #[cfg(not(unix))]
    false
}

/// Gives `file`, which this process has just made at `path`, to the owner of the file that it is named after. `a.key.state`
/// is named after `a.key`. If there is no such file, it goes to the owner of its folder.
pub fn inherit(file: &File, path: &Path) {
    if !is_root() {
        return;
    }
    let shorter = |path: &std::path::PathBuf| path.extension().map(|_| path.with_extension(""));
    let stems = std::iter::successors(shorter(&path.into()), shorter);
    let named_after = stems.filter_map(|stem| stem.metadata().ok()).find(fs::Metadata::is_file);
    if let Some(like) = named_after.or_else(|| path.parent()?.join(".").metadata().ok()) {
        give(file, &like);
    }
}

/// Gives `file` to the owner of another, if this process may.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn give(file: &File, like: &fs::Metadata) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, Some(like.uid()), Some(like.gid()));
    }
}

/// Whether a file belongs to this process's user.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn is_own(file: &fs::Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::uid(file) == rustix::process::geteuid().as_raw();
    #[cfg(not(unix))]
    true
}

/// Whether a file belongs to the owner of another, or to root.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn is_trusted_like(file: &fs::Metadata, other: &fs::Metadata) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        [other.uid(), 0].contains(&file.uid())
    }
    #[cfg(not(unix))]
    true
}
