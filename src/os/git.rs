//! Reads a git repository's layout, and keeps files out of its commits.
//!
//! Nothing here runs `git`, which runs whatever a repository configures.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

pub struct WorkTree {
    pub root: PathBuf,
    /// The repository's own list of files to ignore. No checkout, stash or clean changes it, as they do a `.gitignore`.
    pub exclude_file: PathBuf,
}

impl WorkTree {
    /// The innermost work tree that holds `folder`, whose path has no links in it.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(|root| {
            let exclude_file = shared_folder(root)?.join("info").join("exclude");
            Some(Self { root: root.into(), exclude_file })
        })
    }

    /// Has git ignore `file`, and all that is named like it with `suffix` and anything more.
    pub fn ignore(&self, file: &Path, suffix: &str) -> io::Result<()> {
        let own = pattern(file.strip_prefix(&self.root).map_err(io::Error::other)?);
        let lines = [&own[..], b"\n", &own, suffix.as_bytes(), b"*\n"].concat();
        let listed = match fs::read(&self.exclude_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let lines_after_break = [b"\n", &lines[..]].concat();
        if listed.starts_with(&lines) || memchr::memmem::find(&listed, &lines_after_break).is_some() {
            return Ok(());
        }
        fs::create_dir_all(super::files::folder(&self.exclude_file))?;
        let mut list = OpenOptions::new().append(true).create(true).open(&self.exclude_file)?;
        let is_mid_line = listed.last().is_some_and(|&last| last != b'\n');
        list.write_all(if is_mid_line { &lines_after_break } else { &lines })?;
        super::files::sync(&list)
    }
}

/// The path that one of git's files names after `prefix`. A relative one starts in the file's folder.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read_to_string(file).ok())??;
    Some(file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n'])))
}

/// Git's folder for the work tree at `root`. In a submodule or a linked work tree, `.git` is a file that names it.
fn own_folder(root: &Path) -> PathBuf {
    let dot_git = root.join(".git");
    path_in(&dot_git, "gitdir: ").unwrap_or(dot_git)
}

/// Git's folder for all the work trees of a repository. `None` if no work tree begins at `root`.
fn shared_folder(root: &Path) -> Option<PathBuf> {
    let own = own_folder(root);
    own.join("HEAD").symlink_metadata().ok()?;
    Some(path_in(&own.join("commondir"), "").unwrap_or(own))
}

/// The main checkout of the linked work tree at `root`. `None` for any other folder, such as a submodule or the main
/// checkout, and where the repository is bare and its folder is not called `.git`.
pub fn main_checkout(root: &Path) -> Option<PathBuf> {
    let own = own_folder(root);
    // Whoever can write the work tree can write its `.git`, and must not be able to send `wrap` into any other project.
    // So the repository must name the work tree too, and is found by its place, not by `commondir`.
    let back_link = path_in(&own.join("gitdir"), "")?;
    if !same_file::is_same_file(back_link, root.join(".git")).ok()? {
        return None;
    }
    let has_detour = own.components().any(|part| part == Component::ParentDir);
    let own = if has_detour { own.canonicalize().ok()? } else { own };
    let worktrees = own.parent().filter(|folder| folder.ends_with(".git/worktrees"))?;
    Some(worktrees.parent()?.parent()?.into())
}

/// The gitignore pattern for this one path from the root of the work tree.
fn pattern(path: &Path) -> Vec<u8> {
    let mut pattern = Vec::new();
    for name in path {
        pattern.push(b'/');
        for &byte in name.as_encoded_bytes() {
            match byte {
                // A pattern is one line, so only a wildcard can stand for a line break.
                b'\n' | b'\r' => pattern.push(b'?'),
                b'\\' | b'*' | b'?' | b'[' | b' ' => pattern.extend([b'\\', byte]),
                _ => pattern.push(byte),
            }
        }
    }
    pattern
}
