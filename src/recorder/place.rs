//! Finds the repository and the branch of a directory.

use std::path::Path;

use crate::format::{LONGEST_PATH, Place};
use crate::os::files;
use crate::os::git::WorkTree;

/// `None` unless `directory` is an absolute path. One that is gone, or on another machine, is taken as it is spelled.
/// An agent can write its repository's files, so a text from there that is too long for a path is left out.
pub fn locate(directory: &Path) -> Option<Place> {
    let text = |path: &Path| {
        Some(files::without_verbatim_prefix(&path.to_string_lossy()).to_owned())
            .filter(|text| text.len() <= LONGEST_PATH)
    };
    let real = directory.is_absolute().then(|| directory.canonicalize().ok())?;
    let place = Place { directory: text(real.as_deref().unwrap_or(directory))?, ..Place::default() };
    let Some(tree) = real.as_deref().and_then(WorkTree::around) else { return Some(place) };
    let repository = tree.repository();
    Some(Place {
        work_tree: text(&tree.root).filter(|_| tree.root != repository),
        repository: text(&repository),
        branch: tree.branch().filter(|name| name.len() <= LONGEST_PATH),
        ..place
    })
}
