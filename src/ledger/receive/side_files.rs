//! Adds shipped frames to a collected log's side files.
//!
//! A frame is taken only if all its payloads are new. A later frame would otherwise hide an earlier one from readers, and a machine
//! could erase at the collector what it cannot reach there.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;

use uuid::Uuid;

use crate::format::sealed::Tag;
use crate::ledger::names;
use crate::ledger::sealed::{self, SideFileWriter};
use crate::os::files;

/// What is remembered of one log's side files. A file that has more payloads is read again for each shipment.
const MOST_REMEMBERED_TAGS: usize = 100_000;
const MOST_REMEMBERED_FILES: usize = 32;

#[derive(Default)]
pub struct ReceivedPayloads(HashMap<Uuid, Index>);

/// The payloads in a side file, each with whether it is marked as erased.
#[derive(Default)]
struct Index {
    tags: HashMap<Tag, bool>,
    /// The file's length when it was last read or written.
    len: u64,
    /// The file has payloads that are not among `tags`.
    is_partial: bool,
}

impl ReceivedPayloads {
    /// Stores those of a session's frames that are new, without any payload that `is_erased`. They are on disk on return.
    /// Returns whether the session had no side file yet.
    pub fn store(
        &mut self,
        ledger: &Path,
        (session, bytes): (Uuid, &[u8]),
        is_erased: &dyn Fn(Tag) -> bool,
    ) -> io::Result<bool> {
        let wanted =
            sealed::frames_in(bytes).flat_map(|(_, listed)| listed).map(|listed| listed.tag).collect();
        let mut index = self.take_index(ledger, session, &wanted)?;
        let mut new = Vec::new();
        for (frame, listed) in sealed::frames_in(bytes) {
            if listed.iter().any(|listed| index.tags.contains_key(&listed.tag)) {
                continue;
            }
            let erased = listed.iter().find(|listed| is_erased(listed.tag));
            let without_erased =
                erased.map(|erased| after_erasure(ledger, session, erased.tag)).transpose()?;
            for (frame, listed) in sealed::frames_in(without_erased.as_deref().unwrap_or(frame)) {
                index.tags.extend(listed.iter().map(|listed| (listed.tag, listed.is_erased)));
                new.extend_from_slice(frame);
            }
        }
        let mut writer = SideFileWriter::new(ledger, &session.to_string());
        let is_new_file = index.len == 0;
        if !new.is_empty() {
            index.len = writer.append_frames(new, index.len)?;
        }
        // A collector that was killed may have written these frames and not synced them.
        files::if_found(files::sync_file(&writer.path))?;
        if is_new_file {
            files::sync_name(&writer.path);
            files::sync_name(files::folder(&writer.path));
        }
        self.remember(session, index);
        Ok(is_new_file)
    }

    /// How many of these payloads are neither here, nor `is_erased` at the collector.
    pub fn count_missing(
        &mut self,
        ledger: &Path,
        payloads: &[(Uuid, Tag)],
        is_erased: &dyn Fn(Tag) -> bool,
    ) -> io::Result<usize> {
        let mut by_session = HashMap::<_, HashSet<_>>::new();
        for &(session, tag) in payloads.iter().filter(|(_, tag)| !is_erased(*tag)) {
            by_session.entry(session).or_default().insert(tag);
        }
        let mut missing = 0;
        for (session, tags) in by_session {
            let index = self.take_index(ledger, session, &tags)?;
            missing += tags.iter().filter(|tag| index.tags.get(tag) != Some(&false)).count();
            self.remember(session, index);
        }
        Ok(missing)
    }

    /// An index that is right about at least the `wanted` payloads.
    fn take_index(&mut self, ledger: &Path, session: Uuid, wanted: &HashSet<Tag>) -> io::Result<Index> {
        let path = names::side_file(&names::sealed_folder(ledger), &session.to_string());
        let known = self.0.remove(&session);
        let Some(file) = files::if_found(files::private().read(true).open(path))? else {
            return Ok(Index::default());
        };
        let len = file.metadata()?.len();
        if let Some(known) = known.filter(|known| known.len == len) {
            return Ok(known);
        }
        let mut index = Index::default();
        while let Some(found) = sealed::next_frame(&file, index.len, len)? {
            index.len = found.range.end;
            for listed in found.index() {
                if index.tags.len() < MOST_REMEMBERED_TAGS || wanted.contains(&listed.tag) {
                    index.tags.insert(listed.tag, listed.is_erased);
                } else {
                    index.is_partial = true;
                }
            }
        }
        Ok(index)
    }

    fn remember(&mut self, session: Uuid, index: Index) {
        let tags: usize = self.0.values().chain([&index]).map(|index| index.tags.len()).sum();
        if tags > MOST_REMEMBERED_TAGS || self.0.len() >= MOST_REMEMBERED_FILES {
            self.0.clear();
        }
        if !index.is_partial && index.tags.len() <= MOST_REMEMBERED_TAGS {
            self.0.insert(session, index);
        }
    }
}

/// A machine that ships its log again also sends payloads that have been erased here. This gives the frame of such a payload as `erase`
/// has left it in another of the machine's logs, or else nothing.
fn after_erasure(ledger: &Path, session: Uuid, tag: Tag) -> io::Result<Vec<u8>> {
    let folders = files::list(files::folder(ledger))
        .into_iter()
        .filter(|path| names::ledger_of_sealed_folder(path).is_some());
    for file in folders.filter_map(|folder| {
        files::private().read(true).open(names::side_file(&folder, &session.to_string())).ok()
    }) {
        let (mut offset, len) = (0, file.metadata()?.len());
        while let Some(found) = sealed::next_frame(&file, offset, len)? {
            if found.index().any(|listed| listed.tag == tag && listed.is_erased) {
                return sealed::read_range(&file, &found.range);
            }
            offset = found.range.end;
        }
    }
    Ok(Vec::new())
}
