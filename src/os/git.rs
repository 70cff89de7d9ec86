//! Keeps files out of a git repository's commits. It never runs `git`, which runs whatever a repository configures.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub struct WorkTree {
    pub root: PathBuf,
    /// The repository's own list of files to ignore. No checkout, stash or clean changes it, as they do a `.gitignore`.
    pub exclude_file: PathBuf,
}

impl WorkTree {
    /// The innermost work tree that holds `folder`, whose path has no links in it.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(|root| {
            let exclude_file = repository_of(root)?.join("info").join("exclude");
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

/// The repository whose work tree begins at `root`. In a submodule or a linked work tree, `.git` is a file that names it.
fn repository_of(root: &Path) -> Option<PathBuf> {
    let path_in = |file: &Path, prefix| {
        let text = file.is_file().then(|| fs::read_to_string(file).ok())??;
        Some(PathBuf::from(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n'])))
    };
    let dot_git = root.join(".git");
    let own = path_in(&dot_git, "gitdir: ").map_or(dot_git, |named| root.join(named));
    // Linked work trees share the main one's list.
    let shared = path_in(&own.join("commondir"), "").map_or_else(|| own.clone(), |named| own.join(named));
    own.join("HEAD").symlink_metadata().is_ok().then_some(shared)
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
