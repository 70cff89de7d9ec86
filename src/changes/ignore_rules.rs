//! Which folders git ignores. Ignored files are compared like any others, so no rule is ever asked about one.

use std::path::{Path, PathBuf};

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

use crate::ledger::location;
use crate::os::git::{IGNORE_FILE, WorkTree};
use crate::os::stamp;

/// A larger file of rules counts as empty, so the folders that it names are compared too.
const LARGEST_FILE: u64 = 1 << 20;

/// The rules of one folder's `.gitignore`, on top of those of the folders above it.
pub struct IgnoreRules<'a> {
    outer: Option<&'a IgnoreRules<'a>>,
    /// The length of the folder's path from the root.
    base: usize,
    patterns: Search,
}

impl<'a> IgnoreRules<'a> {
    /// The rules at the root of a repository, where none from above apply. `core.excludesFile` is taken to have its default value.
    pub fn of_repository(tree: &WorkTree, base: usize) -> Self {
        let users =
            location::home().ok().and_then(|home| home.join(".config/git/ignore").canonicalize().ok());
        let files = users.into_iter().chain([tree.exclude_file.clone(), tree.root.join(IGNORE_FILE)]);
        Self { outer: None, base, patterns: read(files) }
    }

    pub fn with_those_of(&'a self, folder: &Path, base: usize) -> Self {
        Self { outer: Some(self), base, patterns: read([folder.join(IGNORE_FILE)]) }
    }

    /// `path` is from the root, and has no slash at its end.
    pub fn ignores_folder(&self, path: &[u8]) -> bool {
        let nearest_first = std::iter::successors(Some(self), |rules| rules.outer);
        let mut matches = nearest_first.filter_map(|rules| {
            rules.patterns.pattern_matching_relative_path(
                path[rules.base..].into(),
                Some(true),
                Case::Sensitive,
            )
        });
        matches.next().is_some_and(|found| !found.pattern.is_negative())
    }
}

/// The rules of later files win.
fn read(files: impl IntoIterator<Item = PathBuf>) -> Search {
    let mut patterns = Search::default();
    for path in files {
        if let Ok((text, true)) = stamp::read_end(&path, LARGEST_FILE) {
            // This can fail only where it is given a root.
            let _ = patterns.add_patterns_buffer(&text, path, None, Default::default());
        }
    }
    patterns
}

/// The folder of `tree` that keeps `path` out of its scans, by today's rules: an ignored one, or git's own.
pub fn ignored_folder_around(tree: &WorkTree, path: &Path) -> Option<PathBuf> {
    fn search(rules: &IgnoreRules, folder: &Path, prefix: &[u8], rest: &Path) -> Option<PathBuf> {
        let mut names = rest.iter();
        let name = names.next()?;
        let (folder, own) = (folder.join(name), [prefix, name.as_encoded_bytes()].concat());
        let is_folder = names.clone().next().is_some() || folder.is_dir();
        if is_folder && (name == ".git" || rules.ignores_folder(&own)) {
            return Some(folder);
        }
        let prefix = [&own[..], b"/"].concat();
        let rules = match WorkTree::at(&folder) {
            Some(nested) => IgnoreRules::of_repository(&nested, prefix.len()),
            None => rules.with_those_of(&folder, prefix.len()),
        };
        search(&rules, &folder, &prefix, names.as_path())
    }
    search(&IgnoreRules::of_repository(tree, 0), &tree.root, b"", path.strip_prefix(&tree.root).ok()?)
}
