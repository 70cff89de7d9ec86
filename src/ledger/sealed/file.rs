//! Finds the frames in a side file. That needs no key.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use super::frame::{self, HEAD_SIZE, Listed, PREFIX_SIZE, START};
use crate::format::sealed::Tag;
use crate::os::files;

/// A whole frame in a side file.
pub struct Found {
    pub range: Range<u64>,
    index: String,
}

impl Found {
    pub fn index(&self) -> impl Iterator<Item = Listed> {
        frame::parse_index(&self.index)
    }
}

/// The first whole frame from `offset` on, within the first `len` bytes. Damaged bytes before it are skipped.
pub fn next_frame(file: &File, mut offset: u64, len: u64) -> io::Result<Option<Found>> {
    while offset + ((PREFIX_SIZE + START.len()) as u64) < len {
        let mut head = vec![0; (len - offset).min(HEAD_SIZE as u64) as usize];
        files::read_at(file, offset, &mut head)?;
        if let Some((size, index)) = frame::parse_head(&head).filter(|(size, _)| *size <= len - offset) {
            return Ok(Some(Found { range: offset..offset + size, index: index.into() }));
        }
        // A frame that begins at the next byte has its `START` here.
        let later = &head[1 + PREFIX_SIZE..];
        let skipped = memchr::memmem::find(later, START).unwrap_or(later.len() + 1 - START.len());
        offset += 1 + skipped as u64;
    }
    Ok(None)
}

/// Where the last whole frame ends, going by those from `offset` on. What follows is one that a kill cut short.
pub fn end_of_frames(file: &File, mut offset: u64, len: u64) -> io::Result<u64> {
    while let Some(found) = next_frame(file, offset, len)? {
        offset = found.range.end;
    }
    Ok(offset)
}

/// The whole frames at the start of some bytes, each with its index. A frame that lists no payload ends them.
pub fn frames_in(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], Vec<Listed>)> {
    std::iter::from_fn(move || {
        let (size, index) = frame::parse_head(&bytes[..bytes.len().min(HEAD_SIZE)])?;
        let has_its_index = size > (PREFIX_SIZE + START.len() + index.len()) as u64;
        let listed =
            Some(Vec::from_iter(frame::parse_index(index))).filter(|all| has_its_index && !all.is_empty())?;
        Some((bytes.split_off(..usize::try_from(size).ok()?)?, listed))
    })
}

pub fn read_range(file: &File, range: &Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(range.end - range.start).map_err(io::Error::other)?];
    files::read_at(file, range.start, &mut bytes)?;
    Ok(bytes)
}

/// Makes a side file of the frames of another that hold any of these payloads. That needs no key.
pub fn copy_frames(from: &Path, to: &Path, tags: &HashSet<Tag>) -> io::Result<()> {
    let old = files::private().read(true).open(from)?;
    let len = old.metadata()?.len();
    let mut new = files::open_making_folders(files::private().write(true).create_new(true), to)?;
    let mut offset = 0;
    while let Some(found) = next_frame(&old, offset, len)? {
        offset = found.range.end;
        if found.index().any(|listed| tags.contains(&listed.tag)) {
            new.write_all(&read_range(&old, &found.range)?)?;
        }
    }
    Ok(())
}
