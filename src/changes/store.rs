//! Keeps each work tree's snapshot and watchers from one hook to the next, in two private files of the user's cache.
//!
//! They are written in place under a lock and never synced, which is quick. A file that a kill has torn fails its checksum and
//! counts as empty, and the rows of the calls that were open then say what was not compared.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::snapshot::Folder;
use super::watchers::Watchers;
use crate::format::time::UnixMs;
use crate::json::Digest;
use crate::ledger::location::{self, PathError};
use crate::os::{clock, files};

/// This enters each checksum. It must change with the layout of any type that is stored.
const LAYOUT: &[u8] = b"snapshot 1";
const WATCHERS: &str = "watchers";
const SNAPSHOT: &str = "snapshot";
/// A session without an event for this long has lost its harness.
pub const ABANDONED_MS: i64 = 24 * 3_600_000;

pub fn snapshots_folder() -> Result<PathBuf, PathError> {
    Ok(location::own_folder(location::home()?, ["AppData/Local/Temp", "Library/Caches", ".cache"])
        .join("snapshots"))
}

/// All that is kept of a work tree beside its snapshot.
#[derive(Default, Serialize, Deserialize)]
pub struct TreeState {
    pub watchers: Watchers,
    /// The sessions that work in the tree, each with the time of its last event.
    pub sessions: BTreeMap<String, UnixMs>,
    /// When the last whole scan began.
    pub scanned_at: UnixMs,
    /// The tree is compared only at the ends of a turn.
    pub is_over_budget: bool,
    /// How many scans at the end of a turn were cut short, one after the other.
    pub cut_short: u8,
    snapshot_checksum: u32,
}

/// One work tree's files, locked.
pub struct Store {
    file: File,
    path: PathBuf,
    pub state: TreeState,
}

impl Store {
    pub fn open(root: &str, deadline: Instant) -> io::Result<Self> {
        let name = Digest::short_hex(root.as_bytes(), 16);
        Self::lock(
            snapshots_folder().map_err(io::Error::other)?.join(name).with_extension(WATCHERS),
            deadline,
        )
    }

    fn lock(path: PathBuf, deadline: Instant) -> io::Result<Self> {
        loop {
            let timeout = deadline.saturating_duration_since(Instant::now());
            let mut file = files::take_lock(&path, timeout)?.ok_or(io::ErrorKind::TimedOut)?;
            // The tree's last session may have removed the file while this one waited for it.
            if files::still_named(&file, &path) {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes)?;
                let state =
                    bytes.split_first_chunk().and_then(|(sum, rest)| decode(rest, u32::from_le_bytes(*sum)));
                return Ok(Self { file, path, state: state.unwrap_or_default() });
            } else if timeout.is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }

    /// `None` if there is none yet, or it is damaged.
    pub fn snapshot(&self) -> Option<Folder> {
        let bytes = std::fs::read(self.path.with_extension(SNAPSHOT)).unwrap_or_default();
        decode(&bytes, self.state.snapshot_checksum)
    }

    pub fn save_snapshot(&mut self, snapshot: &Folder) {
        let Ok(bytes) = postcard::to_stdvec(snapshot) else { return };
        let (path, sum) = (self.path.with_extension(SNAPSHOT), checksum(&bytes));
        if std::mem::replace(&mut self.state.snapshot_checksum, sum) != sum || !path.exists() {
            // A snapshot that could not be written fails its checksum, and the next scan then says what it could not compare.
            let _ = files::open_lock(&path).and_then(|file| overwrite(&file, &bytes));
        }
    }

    /// Saves the state, or removes both files if no session is left.
    pub fn close(self) -> io::Result<()> {
        if self.state.sessions.is_empty() {
            return files::remove(&self.path.with_extension(SNAPSHOT))
                .and_then(|()| files::remove(&self.path));
        }
        let bytes = postcard::to_stdvec(&self.state).map_err(io::Error::other)?;
        overwrite(&self.file, &[&checksum(&bytes).to_le_bytes()[..], &bytes].concat())
    }
}

/// Removes the files of work trees whose sessions were all killed.
pub fn remove_abandoned() {
    let is_abandoned = |path: &Path| {
        let modified = path.metadata().and_then(|metadata| metadata.modified());
        path.extension().is_some_and(|extension| extension == WATCHERS)
            && modified.is_ok_and(|time| clock::now() - clock::of(time) > ABANDONED_MS)
    };
    for path in snapshots_folder().map(|folder| files::list(&folder)).unwrap_or_default() {
        if is_abandoned(&path)
            && let Ok(store) = Store::lock(path, Instant::now())
            && is_abandoned(&store.path)
        {
            // What cannot be removed now is tried again later.
            let _ = Store { state: TreeState::default(), ..store }.close();
        }
    }
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(LAYOUT);
    crc.update(bytes);
    crc.sum()
}

fn decode<T: DeserializeOwned>(bytes: &[u8], sum: u32) -> Option<T> {
    (checksum(bytes) == sum).then(|| postcard::from_bytes(bytes).ok())?
}

fn overwrite(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)
}
