//! Reads a git repository's layout, and keeps files out of its commits.
//!
//! Nothing here runs `git`, which runs whatever a repository configures.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use super::{files, stamp};

pub const IGNORE_FILE: &str = ".gitignore";
/// How much of a reflog's end is read, which is over a thousand entries.
const REFLOG_BYTES: u64 = 256 << 10;

pub struct WorkTree {
    pub root: PathBuf,
    /// The repository's own list of files to ignore. No checkout, stash or clean changes it, as they do a `.gitignore`.
    pub exclude_file: PathBuf,
}

impl WorkTree {
    /// The innermost work tree that holds `folder`, whose path has no links in it.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// The work tree that begins at `root`.
    pub fn at(root: &Path) -> Option<Self> {
        Some(Self { root: root.into(), exclude_file: shared_folder(root)?.join("info").join("exclude") })
    }

    /// The work tree around `folder`, and each further one that holds the last as a submodule or a nested repository.
    pub fn nest_around(folder: &Path) -> impl Iterator<Item = Self> {
        let outer = |tree: &Self| Self::around(tree.root.parent().filter(|_| !tree.is_linked())?);
        std::iter::successors(Self::around(folder), outer)
    }

    /// Whether `git worktree add` made it.
    pub fn is_linked(&self) -> bool {
        self.root.join(".git").is_file() && own_folder(&self.root).join("commondir").exists()
    }

    /// The latest entries in the reflog of `HEAD`, and whether those are all.
    pub fn end_of_reflog(&self) -> (Vec<u8>, bool) {
        stamp::read_end(&own_folder(&self.root).join("logs").join("HEAD"), REFLOG_BYTES)
            .unwrap_or((Vec::new(), true))
    }

    /// The commit that `HEAD` names. Of a branch that is packed or in a reftable, only the reflog can tell that here.
    pub fn head_commit(&self) -> Option<String> {
        let [tip, reflog] =
            [self.tip(), self.end_of_reflog().0].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let logged = reflog.lines().next_back().and_then(|entry| entry.split(' ').nth(1));
        [tip.trim()].into_iter().chain(logged).find(|id| is_commit_id(id)).map(String::from)
    }

    /// Some bytes that change with each commit here. They are empty for a branch that is packed, or has no commit yet.
    pub fn tip(&self) -> Vec<u8> {
        let own = own_folder(&self.root);
        let file = match line_in(&own.join("HEAD"), "ref: refs/heads/") {
            None => own.join("HEAD"),
            Some(branch) if branch == ".invalid" => own.join("reftable").join("tables.list"),
            Some(branch) => shared_folder(&self.root).unwrap_or(own).join(format!("refs/heads/{branch}")),
        };
        stamp::read_end(&file, 128).map(|(bytes, _)| bytes).unwrap_or_default()
    }

    /// The root of the main checkout, or the folder of a bare repository. All work trees of one repository give the same.
    pub fn repository(&self) -> PathBuf {
        let shared = path_in(&own_folder(&self.root).join("commondir"), "");
        match shared.and_then(|shared| shared.canonicalize().ok()) {
            Some(shared) if shared.ends_with(".git") => files::folder(&shared).into(),
            shared => shared.unwrap_or_else(|| self.root.clone()),
        }
    }

    /// The branch that is checked out. `None` if `HEAD` is detached, or is kept in a reftable.
    pub fn branch(&self) -> Option<String> {
        line_in(&own_folder(&self.root).join("HEAD"), "ref: refs/heads/").filter(|name| name != ".invalid")
    }

    /// Has git ignore `file`, and all that is named like it with `suffix` and anything more.
    pub fn ignore(&self, file: &Path, suffix: &str) -> io::Result<()> {
        let own = pattern(file.strip_prefix(&self.root).map_err(io::Error::other)?);
        self.exclude(&[&own[..], b"\n", &own, suffix.as_bytes(), b"*\n"].concat())
    }

    /// Adds whole lines of gitignore patterns to the repository's own list, unless it has them.
    pub fn exclude(&self, lines: &[u8]) -> io::Result<()> {
        let listed = files::if_found(fs::read(&self.exclude_file))?.unwrap_or_default();
        let lines_after_break = [b"\n", lines].concat();
        if listed.starts_with(lines) || memchr::memmem::find(&listed, &lines_after_break).is_some() {
            return Ok(());
        }
        fs::create_dir_all(files::folder(&self.exclude_file))?;
        let mut list = OpenOptions::new().append(true).create(true).open(&self.exclude_file)?;
        let is_mid_line = listed.last().is_some_and(|&last| last != b'\n');
        list.write_all(if is_mid_line { &lines_after_break } else { lines })?;
        files::sync(&list)
    }
}

pub fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Makes a private folder, if need be, all of which git ignores in whatever work tree it lies.
pub fn make_ignored_folder(folder: &Path) -> io::Result<()> {
    const EVERYTHING: &[u8] = b"*\n";
    let path = folder.join(IGNORE_FILE);
    if fs::read(&path).is_ok_and(|listed| listed == EVERYTHING) {
        return Ok(());
    }
    // The file is written in place, since git would not ignore a temporary one that a kill leaves.
    files::remove(&path)?;
    match files::create_new(files::private().write(true), &path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_file() => Ok(()),
        created => created.and_then(|mut file| file.write_all(EVERYTHING).and_then(|()| files::sync(&file))),
    }
}

/// Removes a folder that [`make_ignored_folder`] made, unless anything is kept in it.
pub fn remove_ignored_folder(folder: &Path) {
    let path = folder.join(IGNORE_FILE);
    let is_unused = files::list(folder).iter().all(|found| *found == path);
    if is_unused && files::remove(&path).is_ok() && fs::remove_dir(folder).is_err() && folder.is_dir() {
        // Another process has just put a file there.
        let _ = make_ignored_folder(folder);
    }
}

/// What one of git's files of a single line has after `prefix`.
fn line_in(file: &Path, prefix: &str) -> Option<String> {
    let text = String::from_utf8(files::read_regular(file, 1).ok()?).ok()?;
    Some(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n']).into())
}

/// The path that one of git's files names after `prefix`. A relative one starts in the file's folder.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    Some(file.parent()?.join(line_in(file, prefix)?))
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
