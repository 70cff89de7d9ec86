//! Turns the paths that a user gave into the ledgers to read.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::ledger::location::{self, PathError};
use crate::ledger::names;
use crate::ledger::read::Source;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("no ledger (a file with .jsonl in its name) is in {}; check the path", .0.display())]
    NoLedgers(PathBuf),
}

/// The default ledger for no paths, and for a folder all the ledgers below it. No file comes twice.
/// A file in a folder that is named like a ledger but holds other data is added to `left_out`.
pub fn expand(paths: &[PathBuf], left_out: &mut Vec<PathBuf>) -> Result<Vec<PathBuf>, InputError> {
    let mut found = if paths.is_empty() { vec![location::default_path()?] } else { Vec::new() };
    for path in paths {
        if path.is_dir() {
            let before = found.len();
            search(path, &mut found, left_out);
            if found.len() == before {
                return Err(InputError::NoLedgers(path.clone()));
            }
            continue;
        }
        // A glob such as `seam.log.jsonl*` brings the sidecars along.
        if paths.len() == 1 || !names::is_sidecar(path) {
            found.push(path.clone());
        }
    }
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    if found.is_empty() { Err(InputError::NoLedgers(paths[0].clone())) } else { Ok(found) }
}

fn search(folder: &Path, found: &mut Vec<PathBuf>, left_out: &mut Vec<PathBuf>) {
    // A folder that cannot be listed is passed on, and so reported as unreadable.
    let Ok(entries) = std::fs::read_dir(folder) else { return found.push(folder.into()) };
    let mut entries: Vec<_> = entries.flatten().collect();
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            search(&path, found, left_out);
        } else if entry.file_name().to_string_lossy().contains(".jsonl")
            && !names::is_sidecar(&path)
            && path.extension().is_none_or(|extension| extension != "tlog-proof")
            && path.is_file()
        {
            if is_other_data(&path) {
                left_out.push(path);
            } else {
                found.push(path);
            }
        }
    }
}

/// Whether a file is plainly something else, such as a pin file or a script of requests.
fn is_other_data(path: &Path) -> bool {
    let Some(mut source) = File::open(path).ok().and_then(|file| Source::from_reader(file).ok()) else {
        return false;
    };
    let mut buffer = Vec::new();
    let Ok(start) = source.next_block(&mut buffer, 64 << 10) else { return false };
    let has = |word: &str| memchr::memmem::find(start, word.as_bytes()).is_some();
    // A file with a recorder's sidecar is a ledger even if it is wrecked, and must be reported as broken.
    let was_recorded = names::lock(path).exists() || names::checkpoint(path).exists();
    !has("\"evt\"") && (has("\"namespace\"") || !(start.is_empty() || has("\"chain\"") || was_recorded))
}
