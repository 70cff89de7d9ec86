//! Finds the repository and the branch of a directory.

use std::path::Path;

use crate::format::Place;
use crate::os::git::WorkTree;

/// The longest path that a system allows. An agent can write its repository's files, so longer texts from there are left out.
const LONGEST: usize = 4096;

/// `None` unless `directory` is an absolute path. One that is gone, or on another machine, is taken as it is spelled.
pub fn locate(directory: &Path) -> Option<Place> {
    let text = |path: &Path| {
        let text = path.to_string_lossy();
        // On Windows a resolved path gets this prefix, which no harness or user writes.
        Some(text.trim_start_matches(r"\\?\").to_owned()).filter(|text| text.len() <= LONGEST)
    };
    let real = directory.is_absolute().then(|| directory.canonicalize().ok())?;
    let place = Place { directory: text(real.as_deref().unwrap_or(directory))?, ..Place::default() };
    let Some(tree) = real.as_deref().and_then(WorkTree::around) else { return Some(place) };
    let repository = tree.repository();
    Some(Place {
        work_tree: text(&tree.root).filter(|_| tree.root != repository),
        repository: text(&repository),
        branch: tree.branch().filter(|name| name.len() <= LONGEST),
        ..place
    })
}
