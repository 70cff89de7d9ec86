//! Makes a side file again without some of its payloads, while its recorder may be appending to it.
//!
//! The new file is built under a temporary name and renamed into place, so a kill leaves the old one or the new.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::{Found, end_of_frames, next_frame, read_range};
use super::frame::{self, Listed, OpenError};
use super::keys::{Identities, Recipients};
use crate::format::sealed::{Record, Tag};
use crate::ledger::names;
use crate::os::files::{self, Staged};

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum RewriteError {
    #[error("{} stays locked by another process; run this again when that is done", .0.display())]
    Locked(PathBuf),
    #[error("one of the payloads is sealed to another key; give its identity too")]
    WrongKey,
    #[error(
        "one of the payloads is in a damaged frame; restore the file, or delete it with all its payloads"
    )]
    Damaged,
    #[error("{0}; check the folder and the disk")]
    Io(#[from] io::Error),
}

/// A new side file that has yet to take the old one's place.
pub struct Rewrite {
    path: PathBuf,
    old: File,
    /// How much of the old file the new one stands for.
    copied: u64,
    new: File,
    staged: Staged,
    /// Dropped last, since it guards the temporary name.
    _erase_lock: File,
}

impl Rewrite {
    /// Builds the file at `path` again, without the payloads that have these tags.
    pub fn stage(path: &Path, tags: &HashSet<Tag>, identities: &Identities) -> Result<Self, RewriteError> {
        Self::replacing(path, |found, old| {
            let has_any = found.index().any(|listed| !listed.is_erased && tags.contains(&listed.tag));
            has_any.then(|| without(tags, found, old, identities)).transpose()
        })
    }

    /// Builds it again without the frames that hold no other payloads than these. That needs no key.
    pub fn stage_without_frames(path: &Path, tags: &HashSet<Tag>) -> Result<Self, RewriteError> {
        Self::replacing(path, |found, _| {
            Ok(found.index().all(|listed| tags.contains(&listed.tag)).then(Vec::new))
        })
    }

    /// `replacement` gives the bytes that take a frame's place, or `None` to keep it.
    fn replacing(
        path: &Path,
        replacement: impl Fn(&Found, &File) -> Result<Option<Vec<u8>>, RewriteError>,
    ) -> Result<Self, RewriteError> {
        let erase_lock = lock(&names::erase_lock(files::folder(path)))?;
        let old = files::private().read(true).open(path)?;
        // An append that fails is rolled back, so only a length that is read between two appends can be relied on.
        let metadata = lock(&names::append_lock(files::folder(path))).map(|_held| old.metadata())??;
        // The name is always the same, so the copy that a killed run has left is overwritten and not kept for ever.
        let staged = Staged::named(names::temporary(path));
        let new = files::private().write(true).create(true).truncate(true).open(staged.path())?;
        files::copy_access(&new, &metadata)?;
        let mut rewrite = Self { path: path.into(), old, copied: 0, new, staged, _erase_lock: erase_lock };

        let mut offset = 0;
        while let Some(found) = next_frame(&rewrite.old, offset, metadata.len())? {
            offset = found.range.end;
            if let Some(frame) = replacement(&found, &rewrite.old)? {
                rewrite.copy(rewrite.copied..found.range.start)?;
                rewrite.new.write_all(&frame)?;
                rewrite.copied = offset;
            }
        }
        rewrite.copy(rewrite.copied..offset)?;
        files::sync(&rewrite.new)?;
        Ok(rewrite)
    }

    /// Adds the frames that were appended meanwhile, and replaces the old file. That is on disk on return.
    pub fn finish(mut self) -> Result<(), RewriteError> {
        let _held = lock(&names::append_lock(files::folder(&self.path)))?;
        self.copy(self.copied..end_of_frames(&self.old, self.copied, self.old.metadata()?.len())?)?;
        files::sync(&self.new)?;
        // Windows may refuse to rename over a file that is open.
        drop((self.old, self.new));
        Ok(self.staged.rename_to(&self.path)?)
    }

    fn copy(&mut self, range: Range<u64>) -> io::Result<()> {
        self.old.seek(SeekFrom::Start(range.start))?;
        self.copied = range.start + io::copy(&mut (&self.old).take(range.end - range.start), &mut self.new)?;
        Ok(())
    }
}

/// Removes the side file of a session that has ended, with any copy that a killed rewrite has left.
pub fn remove(path: &Path) -> Result<(), RewriteError> {
    let _held = lock(&names::erase_lock(files::folder(path)))?;
    files::remove(&names::temporary(path))?;
    Ok(files::remove(path)?)
}

fn lock(path: &Path) -> Result<File, RewriteError> {
    files::take_lock(path, LOCK_TIMEOUT)?.ok_or_else(|| RewriteError::Locked(path.into()))
}

/// The frame without the records that have these tags, sealed again to all who could read it.
fn without(
    tags: &HashSet<Tag>,
    found: &Found,
    file: &File,
    identities: &Identities,
) -> Result<Vec<u8>, RewriteError> {
    let plaintext =
        frame::open(&read_range(file, &found.range)?, identities).map_err(|error| match error {
            OpenError::WrongKey => RewriteError::WrongKey,
            OpenError::Damaged => RewriteError::Damaged,
        })?;
    let recipients = Recipients::parse(&plaintext.recipients).map_err(|_| RewriteError::Damaged)?;
    let mut kept = Vec::new();
    for record in Record::parse_all(&plaintext.records).ok_or(RewriteError::Damaged)? {
        if !tags.contains(&record.digest.tag()) {
            record.write(&mut kept);
        }
    }
    let mark =
        |listed: Listed| Listed { is_erased: listed.is_erased || tags.contains(&listed.tag), ..listed };
    let mut frame = Vec::new();
    frame::write(&found.index().map(mark).collect::<Vec<_>>(), &kept, &recipients, &mut frame)?;
    Ok(frame)
}
