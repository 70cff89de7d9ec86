//! The spools that killed recorders have left.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::{Description, EXTENSION, Memory, Recipe};
use super::ring::{self, CAPACITY, HEAD_SIZE, Head};
use crate::format::sealed::Records;
use crate::format::time::UnixMs;
use crate::format::{Gaps, OpenRows, ReadPosition, Rows};
use crate::ledger::{elsewhere, names};
use crate::os::{files, ownership, shared_memory};

/// A spool that no recorder of its own ledger has taken care of by this age is left to any recorder.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// Far more than the description of a session with many post-quantum recipients takes.
const LARGEST_DESCRIPTION: u64 = 4 << 20;

/// What became of a session's spool.
pub enum Leftover {
    /// The spool's recorder is running.
    InUse,
    /// The spool is gone, as after a restart, or cannot be read.
    Missing,
    Found(Unread),
}

/// The client's bytes that a killed recorder had taken, and whose rows it had not saved.
pub struct Unread {
    pub recipe: Recipe,
    pub position: ReadPosition,
    /// The client's bytes, each chunk with the time at which it was read.
    pub chunks: Vec<(UnixMs, Vec<u8>)>,
}

/// What such bytes come to. It has the rows of all their requests, also of those that reached the ledger after all.
#[derive(Default)]
pub struct Observed {
    pub open: OpenRows,
    pub finished: Rows,
    pub sealed: Records,
    /// The session's counts, with these bytes.
    pub gaps: Gaps,
}

/// Observes unread bytes, given the session's counts before them. Storage knows no protocol, so the caller brings this.
pub type ObserveUnread = fn(&Unread, Gaps) -> Observed;

/// A file in shared memory that is named like a spool.
struct Named {
    path: PathBuf,
    stem: String,
    session_id: String,
    metadata: Metadata,
}

/// The spools whose stem `is_wanted`. The others cost no system call.
fn list(in_memory: &[PathBuf], is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Named> {
    in_memory.iter().filter_map(move |path| {
        let name = path.file_name()?.to_str().filter(|name| name.starts_with(elsewhere::PREFIX))?;
        let (stem, session_id) = name.strip_suffix(EXTENSION)?.strip_suffix('.')?.split_once('.')?;
        let metadata = is_wanted(stem).then(|| path.symlink_metadata())?.ok().filter(Metadata::is_file)?;
        Some(Named { stem: stem.into(), session_id: session_id.into(), path: path.clone(), metadata })
    })
}

impl Named {
    /// `Ok(None)` while its recorder runs.
    fn open_if_free(&self) -> std::io::Result<Option<File>> {
        let file = files::private().read(true).open(&self.path)?;
        Ok(file.try_lock_shared().is_ok().then_some(file))
    }
}

/// The counters and the ring of a spool, and its description.
fn read(file: &File) -> Option<(Vec<u8>, Description)> {
    let mut memory = Vec::new();
    let len = Memory::COUNTER_BYTES + CAPACITY;
    file.take(len as u64 + LARGEST_DESCRIPTION).read_to_end(&mut memory).ok()?;
    let description = serde_json::from_slice(memory.get(len..)?).ok()?;
    Some((memory, description))
}

/// Looks for the spool of the session whose in-flight file has this `metadata`, and reads it from `position` on.
pub fn find(session_id: &str, inflight: &Metadata, position: ReadPosition) -> Leftover {
    // Any user could put a file under the name of a spool that a restart has taken.
    let is_its_own = |named: &Named| {
        named.session_id == session_id && ownership::is_trusted_like(&named.metadata, inflight)
    };
    let file = match list(&shared_memory::list(), |_| true).find(is_its_own).map(|named| named.open_if_free())
    {
        Some(Ok(Some(file))) => file,
        Some(Ok(None)) => return Leftover::InUse,
        _ => return Leftover::Missing,
    };
    let unread = read(&file).and_then(|(memory, Description { recipe, .. })| {
        Some(Unread { recipe, position, chunks: chunks_from(&memory, position.offset)? })
    });
    unread.map_or(Leftover::Missing, Leftover::Found)
}

/// `None` if the records make no sense, or if bytes from `offset` on have been wiped, as for an old copy of the in-flight file.
fn chunks_from(memory: &[u8], mut offset: u64) -> Option<Vec<(UnixMs, Vec<u8>)>> {
    let (start, rest) = memory.split_first_chunk()?;
    let (end, ring) = rest.split_first_chunk()?;
    let mut position = u64::from_ne_bytes(*start);
    let mut left = u64::from_ne_bytes(*end).checked_sub(position).filter(|&len| len <= CAPACITY as u64)?;
    position %= CAPACITY as u64;
    let mut chunks = Vec::new();
    while left > 0 {
        let head = Head::read(ring, position);
        left = left.checked_sub(HEAD_SIZE)?.checked_sub(head.len)?;
        let skipped = offset.checked_sub(head.offset)?.min(head.len);
        if skipped < head.len {
            let mut bytes = vec![0; (head.len - skipped) as usize];
            ring::read(ring, position + HEAD_SIZE + skipped, &mut bytes);
            offset = offset.checked_add(bytes.len() as u64)?;
            chunks.push((head.time, bytes));
        }
        position += HEAD_SIZE + head.len;
    }
    Some(chunks)
}

/// A spool whose recorder is gone, and that is to be removed.
pub struct Stale {
    path: PathBuf,
    /// The ledger and the in-flight file of a session that nobody has recovered, and that should get a last try.
    pub unrecovered: Option<(PathBuf, PathBuf)>,
    _lock: File,
}

impl Stale {
    pub fn remove(self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// This user's spools that have served their purpose for `ledger`, and with `any_ledger` those of others that are too old.
pub fn stale_spools(ledger: &Path, any_ledger: bool, in_memory: &[PathBuf]) -> Vec<Stale> {
    let own_stem = std::cell::LazyCell::new(|| elsewhere::stem(ledger));
    let stale = |named: Named| {
        let age = named.metadata.modified().ok()?.elapsed().unwrap_or_default();
        if !ownership::is_own(&named.metadata) || (age < LIFETIME && named.stem != *own_stem) {
            return None;
        }
        let file = named.open_if_free().ok()??;
        let its_ledger = if named.stem == *own_stem {
            Some(ledger.into())
        } else {
            read(&file).map(|(_, description)| PathBuf::from(description.ledger))
        };
        let unrecovered = its_ledger
            .map(|ledger| (names::inflight(&ledger, &named.session_id), ledger))
            .filter(|(inflight, _)| inflight.metadata().is_ok_and(|file| file.len() > 0))
            .map(|(inflight, ledger)| (ledger, inflight));
        let stale = Stale { path: named.path, unrecovered, _lock: file };
        (stale.unrecovered.is_none() || age >= LIFETIME).then_some(stale)
    };
    list(in_memory, |stem| any_ledger || stem == *own_stem).filter_map(stale).collect()
}
