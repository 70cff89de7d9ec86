//! Where the working directory stands in its project, and the main checkout of a linked git worktree.
//!
//! This reads git's files and never runs git, which would run whatever the repository configures.

use std::path::{Path, PathBuf};

pub struct WorkTree {
    pub cwd: PathBuf,
    /// The root of the git work tree, or else the working directory.
    pub root: PathBuf,
    /// The root of the main checkout, in a linked worktree. Elsewhere it is `root`.
    pub main_root: PathBuf,
}

impl WorkTree {
    pub fn new(cwd: &Path, root: &Path) -> Self {
        Self {
            cwd: cwd.into(),
            root: root.into(),
            main_root: main_checkout(root).unwrap_or_else(|| root.into()),
        }
    }

    /// The working directory, and each folder above it up to the root.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.cwd.ancestors().take_while(|folder| folder.starts_with(&self.root))
    }

    /// The folder of the main checkout that matches one of this work tree's.
    pub fn in_main_checkout(&self, folder: &Path) -> PathBuf {
        let mut path = self.main_root.clone();
        path.extend(folder.strip_prefix(&self.root).unwrap_or(Path::new("")));
        path
    }
}

/// The main checkout of the worktree at `root`. `None` for any other folder, such as a submodule or the main checkout.
///
/// Where the repository is bare, and its folder is not called `.git`, there is no main checkout either.
fn main_checkout(root: &Path) -> Option<PathBuf> {
    let link = root.join(".git");
    let own_folder = root.join(line_of(&link)?.strip_prefix("gitdir:")?.trim_start());
    // Whoever can write the worktree can write its `.git`, and must not be able to send `wrap` into any other project.
    let back_link = own_folder.join(line_of(&own_folder.join("gitdir"))?);
    if !same_file::is_same_file(back_link, link).ok()? {
        return None;
    }
    let has_detour = own_folder.components().any(|part| part == std::path::Component::ParentDir);
    let own_folder = if has_detour { own_folder.canonicalize().ok()? } else { own_folder };
    let worktrees = own_folder.parent().filter(|folder| folder.ends_with(".git/worktrees"))?;
    Some(worktrees.parent()?.parent()?.into())
}

/// The text of a regular file, without its line ending.
fn line_of(path: &Path) -> Option<String> {
    let text = path.is_file().then(|| std::fs::read_to_string(path))?.ok()?;
    Some(text.trim_end().into())
}
