//! Works out which sealed payloads belong to a log's old segments, and removes them. That needs no key.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::format::sealed::Tag;
use crate::format::{Event, Row};
use crate::ledger::names;
use crate::ledger::read::log::{Cursor, Extent};
use crate::ledger::read::{Opener, ReadError};
use crate::ledger::sealed::{self, Rewrite, RewriteError};
use crate::os::files;

pub struct OldPayloads {
    folder: PathBuf,
    /// The ids of the sessions that have a side file.
    sessions: HashSet<Vec<u8>>,
    /// The sessions that end among the old rows. Their side files go whole.
    ended: Vec<Vec<u8>>,
    /// The sessions that go on, each with the payloads that only its old rows name.
    going_on: HashMap<Vec<u8>, HashSet<Tag>>,
}

impl OldPayloads {
    pub fn new(ledger: &Path) -> Self {
        let sessions = sealed::sessions_of(ledger).into_iter().map(String::into_bytes).collect();
        Self { folder: names::sealed_folder(ledger), sessions, ended: Vec::new(), going_on: HashMap::new() }
    }

    /// The last segment whose payloads are known to be gone.
    pub fn done_through(&self) -> u64 {
        let text = std::fs::read_to_string(names::payloads_pruned(&self.folder)).unwrap_or_default();
        text.trim().parse().unwrap_or(0)
    }

    pub fn has_side_files(&self) -> bool {
        !self.sessions.is_empty()
    }

    /// The number of sessions that lose any.
    pub fn session_count(&self) -> u64 {
        (self.ended.len() + self.going_on.len()) as u64
    }

    pub fn add_old_row(&mut self, row: Row) {
        let Some(id) = row.session_id().filter(|id| self.sessions.contains(*id)) else { return };
        if row.evt() == Some(Event::SessionEnd) {
            self.going_on.remove(id);
            self.ended.push(id.into());
        } else {
            for digest in row.sealed_digests() {
                self.going_on.entry(id.into()).or_default().insert(digest.tag());
            }
        }
    }

    /// Keeps the payloads that a later row names too. It reads from segment `first` on, until those sessions have ended.
    pub fn spare_those_named_later(&mut self, ledger: &Path, first: u64) -> Result<(), ReadError> {
        let mut unended = self.going_on.len();
        if unended > 0 {
            let opener = Opener::default();
            Cursor::open(ledger, &opener, Extent::FromSegment(first).into())?.search(&opener, |line| {
                if let Some(row) = line.row
                    && let Some(tags) = row.session_id().and_then(|id| self.going_on.get_mut(id))
                {
                    row.sealed_digests().for_each(|digest| _ = tags.remove(&digest.tag()));
                    unended = unended.saturating_sub((row.evt() == Some(Event::SessionEnd)).into());
                }
                unended == 0
            })?;
        }
        Ok(())
    }

    /// Removes them, and notes that those up to segment `last` are gone.
    pub fn remove(&self, last: u64) -> Result<(), RewriteError> {
        if !self.has_side_files() {
            return Ok(());
        }
        let path = |id: &[u8]| names::side_file(&self.folder, &String::from_utf8_lossy(id));
        for id in &self.ended {
            sealed::remove(&path(id))?;
        }
        for (id, tags) in self.going_on.iter().filter(|(id, _)| path(id).exists()) {
            Rewrite::stage_without_frames(&path(id), tags)?.finish()?;
        }
        let done = names::payloads_pruned(&self.folder);
        // The removals must reach the disk before the note of them does.
        files::sync_name(&done);
        Ok(files::replace(&done, format!("{}\n", last.max(self.done_through())).as_bytes(), None)?)
    }
}
