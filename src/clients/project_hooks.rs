//! Which of a project's files of hooks a harness reads, when it is started in the working directory.

use std::path::{Path, PathBuf};

use super::hook_table::{HookFiles, Lookup};
use super::worktree::ProjectRoots;

pub struct ProjectHooks {
    pub files: HookFiles,
    pub tree: ProjectRoots,
}

impl ProjectHooks {
    /// The file into which `wrap --hooks` installs.
    pub fn target(&self) -> PathBuf {
        let name = self.files.project[0];
        match self.files.lookup {
            Lookup::ClaudeCode | Lookup::Codex => self.tree.main_root.join(name),
            Lookup::WorkingFolder => self.tree.cwd.join(name),
            Lookup::Root | Lookup::UpToRoot => self.tree.root.join(name),
        }
    }

    /// The folder in a linked worktree without which the harness would not read `path` in the main checkout.
    pub fn folder_needed_for(&self, path: &Path) -> Option<PathBuf> {
        let folder = self.tree.root.join(".codex");
        let is_elsewhere = path == self.target() && !path.starts_with(&folder);
        (self.files.lookup == Lookup::Codex && is_elsewhere).then_some(folder)
    }

    /// The files that the harness reads, whether or not they exist.
    pub fn read_by_harness(&self) -> Vec<PathBuf> {
        match self.files.lookup {
            Lookup::ClaudeCode => claude_settings(&self.tree).into(),
            Lookup::Codex => {
                let layers = self.tree.folders().filter(|folder| folder.join(".codex").is_dir());
                layers.map(|folder| self.tree.in_main_checkout(folder).join(self.files.project[0])).collect()
            }
            Lookup::WorkingFolder | Lookup::Root => vec![self.target()],
            Lookup::UpToRoot => self.up_to_root().collect(),
        }
    }

    /// The files that may have our handlers, also where the harness would not find them.
    pub fn candidates(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.up_to_root().collect();
        for path in self.read_by_harness().into_iter().chain([self.target()]) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        paths
    }

    /// The folder of this work tree for whose sake the harness reads `path`.
    pub fn folder_of(&self, path: &Path) -> &Path {
        let leads_to_it =
            |folder: &&Path| self.tree.in_main_checkout(folder).join(self.files.project[0]) == path;
        self.tree.folders().find(leads_to_it).unwrap_or(&self.tree.root)
    }

    fn up_to_root(&self) -> impl Iterator<Item = PathBuf> {
        self.files.project.iter().flat_map(|name| self.tree.folders().map(move |folder| folder.join(name)))
    }
}

/// The project's settings that Claude Code reads, each of which overrides those before it.
pub fn claude_settings(tree: &ProjectRoots) -> [PathBuf; 3] {
    let local = ".claude/settings.local.json";
    [tree.cwd.join(".claude/settings.json"), tree.cwd.join(local), tree.main_root.join(local)]
}
