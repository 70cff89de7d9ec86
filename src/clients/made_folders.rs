//! Folders that `wrap` made for a file of hooks. Each gets a marker, by which `unwrap` knows that it may remove it.

use std::ffi::OsStr;
use std::path::Path;
use std::{fs, io};

use super::prefix::has_recorders_name;
use crate::os::files::{self, missing_folders};
use crate::os::git::WorkTree;

const MARKER: &str = ".made-by-arcaeon-adapter";
const EXPLANATION: &str = "`arcaeon-adapter unwrap` removes this folder if nothing else is left in it.\n";
/// Claude Code keeps this file out of commits, and stores approved commands in it, with any keys in those.
const PERSONAL_SETTINGS: &str = ".claude/settings.local.json";

/// Has git ignore a pattern, if `path` is in a work tree. A failure is ignored, since what `wrap` makes holds no secret.
fn keep_out_of_git(path: &Path, pattern: &str) {
    if let Some(tree) = files::folder(path).canonicalize().ok().and_then(|real| WorkTree::around(&real)) {
        let _ = tree.exclude(format!("{pattern}\n").as_bytes());
    }
}

/// Runs `create`, which makes the file at `path` and any folders above it, and marks those folders.
pub fn marking<T, E>(path: &Path, create: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let missing = missing_folders(path);
    let created = create();
    if created.is_ok() && !missing.is_empty() {
        keep_out_of_git(path, MARKER);
    }
    if created.is_ok() && path.ends_with(PERSONAL_SETTINGS) {
        keep_out_of_git(path, &format!("**/{PERSONAL_SETTINGS}"));
    }
    for folder in missing {
        // Without its marker, a folder merely stays.
        let _ = files::replace(&folder.join(MARKER), EXPLANATION.as_bytes(), None);
    }
    if created.is_err() {
        remove_above(path);
    }
    created
}

/// Makes a folder that holds only its marker.
pub fn make(folder: &Path) -> io::Result<()> {
    marking(&folder.join(MARKER), || fs::create_dir(folder))
}

/// Removes a folder that [`make`] made, unless it has come to hold anything else.
pub fn remove(folder: &Path) {
    remove_above(&folder.join(MARKER));
}

/// Removes the marked folders above `path` that are empty. One that holds only the files of others loses its marker.
pub fn remove_above(path: &Path) {
    let is_marked = |folder: &Path| folder.join(MARKER).is_file();
    for folder in path.ancestors().skip(1).take_while(|folder| is_marked(folder)) {
        let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
        if entries.any(|entry| has_our_name(&entry.file_name()) || is_marked(&entry.path())) {
            return;
        }
        // The second fails, as it should, if anything is left.
        let _ = fs::remove_file(folder.join(MARKER)).and_then(|()| fs::remove_dir(folder));
    }
}

fn has_our_name(name: &OsStr) -> bool {
    name.to_str().is_some_and(has_recorders_name)
}

/// Whether a folder has something in it, and `wrap` made all of that. `is_ours` judges files that lack our name.
pub fn holds_only_ours(folder: &Path, is_ours: &dyn Fn(&Path) -> bool) -> bool {
    let entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    let was_made_by_wrap = |entry: &fs::DirEntry| {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            return holds_only_ours(&entry.path(), is_ours);
        }
        entry.file_name() == MARKER || has_our_name(&entry.file_name()) || is_ours(&entry.path())
    };
    !entries.is_empty() && entries.iter().all(was_made_by_wrap)
}
