//! Replaces or removes a config that a running client may be writing too.
//!
//! Clients take no lock that we could share. So the old file is first moved aside, in one step, and then compared with
//! what was read from it. If a client has written it since, it is put back.

use std::fs;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::staging::Staging;
use crate::os::files::{self, Staged};

/// How long a client that opened the old file just before it was moved aside is given to write to it.
const LATE_WRITE: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("is unchanged, since it cannot be written: {0}; {advice}", advice = advice(.0))]
    Write(#[from] io::Error),
    #[error("is unchanged, since its backup cannot be written in {}: {}; {}", .0.display(), .1, advice(.1))]
    Backup(PathBuf, io::Error),
    #[error("is unchanged, since something else keeps writing it; quit the client and try again")]
    Raced,
    #[error("was written by something else meanwhile, and {} has another version of it; quit the client, and compare the two", .0.display())]
    TwoVersions(PathBuf),
    #[error(
        "may be damaged, since writing it failed half-way: {0}; compare it with its backup in the folder arcaeon-adapter-backups, beside the default ledger's folder"
    )]
    HalfWritten(io::Error),
}

fn advice(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::PermissionDenied => "check the permissions of the file and its folder",
        ErrorKind::ReadOnlyFilesystem => "mount it for writing, or run this where it is writable",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space",
        _ => "fix that and try again",
    }
}

fn holds(path: &Path, bytes: &[u8]) -> bool {
    fs::read(path).is_ok_and(|found| found == bytes)
}

/// Whether the file that was just moved to `aside` holds `old`, and still does a moment later.
fn stays(aside: &Path, old: &[u8]) -> bool {
    holds(aside, old) && {
        std::thread::sleep(LATE_WRITE);
        holds(aside, old)
    }
}

/// Makes a file that did not exist when it was looked for.
pub fn create(path: &Path, new: &[u8], staging: &Staging) -> Result<(), SaveError> {
    let staged = staging.write(new, None)?;
    // Unlike a rename, a link fails if the name is taken.
    match fs::hard_link(staged.path(), path) {
        Ok(()) => files::sync_name(path),
        Err(_) if path.exists() => return Err(SaveError::Raced),
        Err(_) => staged.rename_to(path)?,
    }
    Ok(())
}

/// Puts `new` in place of `old`, with the file's own mode and owner. `path` must not be a symbolic link.
pub fn replace(path: &Path, old: &[u8], new: &[u8], staging: &Staging) -> Result<(), SaveError> {
    let staged = staging.write(new, path.metadata().ok())?;
    if !holds(path, old) {
        return Err(SaveError::Raced);
    }
    let replaced = match files::exchange(staged.path(), path) {
        Ok(()) if stays(staged.path(), old) => {
            files::sync_name(path);
            Ok(())
        }
        Ok(()) => return Err(put_back(staged, path, new, staging)),
        Err(_) => staged.rename_to(path),
    };
    match replaced {
        // A mount point cannot be renamed over.
        Err(error) if error.kind() == ErrorKind::ResourceBusy => overwrite(path, old, new),
        replaced => Ok(replaced?),
    }
}

/// Undoes an exchange that took away a client's write.
fn put_back(staged: Staged, path: &Path, ours: &[u8], staging: &Staging) -> SaveError {
    if files::exchange(staged.path(), path).is_ok() && holds(staged.path(), ours) {
        return SaveError::Raced;
    }
    // The client has written both files, so neither may be dropped.
    SaveError::TwoVersions(staging.keep(staged))
}

/// Writes into the file itself, which is not atomic.
fn overwrite(path: &Path, old: &[u8], new: &[u8]) -> Result<(), SaveError> {
    let mut file = fs::File::options().read(true).write(true).open(path)?;
    let mut found = Vec::new();
    file.read_to_end(&mut found)?;
    if found != old {
        return Err(SaveError::Raced);
    }
    let mut fill = |bytes: &[u8]| {
        file.rewind()?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        files::sync_all(&file)
    };
    fill(new).map_err(|error| match fill(old) {
        Ok(()) => SaveError::Write(error),
        Err(_) => SaveError::HalfWritten(error),
    })
}

/// Removes a file that holds `old`.
pub fn remove(path: &Path, old: &[u8], staging: &Staging) -> Result<(), SaveError> {
    let aside = staging.take(path)?;
    if stays(aside.path(), old) {
        return Ok(());
    }
    match fs::hard_link(aside.path(), path) {
        Ok(()) => Err(SaveError::Raced),
        Err(_) => Err(SaveError::TwoVersions(staging.keep(aside))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_since_it_was_read_is_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("c.json");
        fs::write(&path, "theirs").unwrap();
        let staging = Staging::new(&path, &folder.path().join("backups")).unwrap();
        let results = [
            create(&path, b"ours", &staging),
            replace(&path, b"old", b"ours", &staging),
            overwrite(&path, b"old", b"ours"),
            remove(&path, b"old", &staging),
        ];
        drop(staging);
        for result in results {
            assert!(matches!(result, Err(SaveError::Raced)), "{result:?}");
        }
        assert!(holds(&path, b"theirs"));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn if_a_client_wrote_on_both_sides_of_the_exchange_both_versions_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("c.json");
        fs::write(&path, "second").unwrap();
        let staging = Staging::new(&path, &folder.path().join("backups")).unwrap();
        let aside = staging.write(b"first", None).unwrap();
        let SaveError::TwoVersions(other) = put_back(aside, &path, b"ours", &staging) else {
            panic!("one was dropped")
        };
        drop(staging);
        assert!(holds(&path, b"first") && holds(&other, b"second"));
    }
}
