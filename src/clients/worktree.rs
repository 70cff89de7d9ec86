//! Where the working directory stands in its project, and the main checkout of a linked git worktree.

use std::path::{Path, PathBuf};

use crate::os::git::main_checkout;

pub struct ProjectRoots {
    pub cwd: PathBuf,
    /// The root of the git work tree, or else the working directory.
    pub root: PathBuf,
    /// The root of the main checkout, in a linked worktree. Elsewhere it is `root`.
    pub main_root: PathBuf,
}

impl ProjectRoots {
    pub fn new(cwd: &Path, root: &Path) -> Self {
        let main_root = main_checkout(root).unwrap_or_else(|| root.into());
        Self { cwd: cwd.into(), root: root.into(), main_root }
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
