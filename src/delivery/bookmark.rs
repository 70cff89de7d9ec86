//! How far `export -f` has got in one ledger, kept in a file so that a restart loses nothing.
//!
//! Calls leave in another order than they were read, so a bookmark names the last row that was read, and those before it
//! that have not been sent. It is saved after the receiver has answered: a kill can repeat a batch, and never skip one.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::diagnostics::Diagnostics;
use crate::format::time::{Period, UnixMs};
use crate::ledger::Location;
use crate::ledger::location::{self, PathError};
use crate::ledger::read::log::Extent;
use crate::os::files;
use crate::query::source_row::{SourceRow, View};
use crate::query::{Entry, Follower};

/// The start of the hash of a row's text.
type RowName = String;

fn name(text: &str) -> RowName {
    hex::encode(&Sha256::digest(text)[..12])
}

#[derive(Debug, thiserror::Error)]
pub enum BookmarkError {
    #[error("another `export -f` is sending {} to this endpoint; stop that one first", .0.display())]
    InUse(PathBuf),
    #[error("cannot note in {} what has been sent: {}; check that folder and its disk", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error(transparent)]
    NoHome(#[from] PathError),
}

/// What the file holds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Saved {
    /// The `--since` of the first run.
    since: Option<UnixMs>,
    /// The oldest segment that holds any of the rows that are named here.
    segment: u64,
    last_read: Option<RowName>,
    unsent: BTreeSet<RowName>,
}

struct Unsent {
    segment: u64,
    read_at: Instant,
}

pub struct Bookmark {
    ledger: Arc<Path>,
    /// The file, and a lock that keeps other exports off it.
    file: Option<(PathBuf, File)>,
    saved: Saved,
    /// The rows up to `saved.last_read` are being read again, for what they tell about the later ones.
    is_rereading: bool,
    /// With its segment.
    last_read: Option<(RowName, u64)>,
    unsent: HashMap<RowName, Unsent>,
}

impl Bookmark {
    pub fn unsaved(ledger: &Path, since: Option<UnixMs>) -> Self {
        let saved = Saved { since, ..Saved::default() };
        Self {
            ledger: ledger.into(),
            file: None,
            saved,
            is_rereading: false,
            last_read: None,
            unsent: HashMap::new(),
        }
    }

    /// The bookmark of this ledger and endpoint. One that cannot be used starts again, with a warning.
    pub fn open(
        ledger: &Path,
        endpoint: &str,
        since: Option<UnixMs>,
        diagnostics: Diagnostics,
    ) -> Result<Self, BookmarkError> {
        let absolute = std::path::absolute(Location::real_path(ledger)).unwrap_or_else(|_| ledger.into());
        let key = name(&format!("{endpoint} {}", absolute.display()));
        let path = location::data_folder()?.join("exports").join(format!("{key}.json"));
        let failed = |error| BookmarkError::File(path.clone(), error);
        let lock = files::open_lock(&path.with_extension("lock")).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => BookmarkError::InUse(ledger.into()),
            TryLockError::Error(error) => failed(error),
        })?;
        let mut bookmark = Self::unsaved(ledger, since);
        match fs::read(&path) {
            Ok(text) => bookmark.resume(serde_json::from_slice(&text).ok(), diagnostics),
            Err(error) if error.kind() == io::ErrorKind::NotFound => bookmark.saved.write(&path)?,
            Err(error) => return Err(failed(error)),
        }
        Ok(Self { file: Some((path, lock)), ..bookmark })
    }

    fn resume(&mut self, saved: Option<Saved>, diagnostics: Diagnostics) {
        let is_readable = saved.is_some();
        self.saved = saved.unwrap_or_else(|| self.saved.clone());
        self.is_rereading = self.saved.last_read.is_some();
        if !is_readable || (self.is_rereading && !self.ledger_has_last_row()) {
            self.is_rereading = false;
            diagnostics.emit(format_args!(
                "{} no longer has the place where the last export stopped, so all that it has is sent again; if another program rotated it, export the old file too",
                self.ledger.display()
            ));
        }
    }

    fn ledger_has_last_row(&self) -> bool {
        let mut follower = self.follower();
        let mut entries = Vec::new();
        while follower.poll(&mut entries).is_ok_and(|polled| polled.has_lines()) {
            if entries.drain(..).any(|entry| Some(name(&entry.rows[0].text)) == self.saved.last_read) {
                return true;
            }
        }
        false
    }

    pub fn since(&self) -> Option<UnixMs> {
        self.saved.since
    }

    /// Reads the ledger from where this bookmark needs it.
    pub fn follower(&self) -> Follower {
        let extent = if self.is_rereading {
            Extent::FromSegment(self.saved.segment)
        } else {
            Extent::Period(Period::between(self.saved.since, None))
        };
        Follower::new(self.ledger.clone(), extent)
    }

    /// Takes what one look of its follower has read.
    pub fn note_read(&mut self, entries: &[Entry], follower: &Follower) {
        for entry in entries {
            let SourceRow { text, line, .. } = &entry.rows[0];
            let (name, segment) = (name(text), line.segment.unwrap_or(follower.segment()));
            let was_sent = self.is_rereading && !self.saved.unsent.contains(&name);
            if !was_sent && (entry.is_request() || entry.is_model_call()) {
                self.unsent.insert(name.clone(), Unsent { segment, read_at: Instant::now() });
            }
            self.is_rereading &= Some(&name) != self.saved.last_read.as_ref();
            self.last_read = Some((name, segment));
        }
    }

    /// Strikes an entry's rows off, each in its ledger's bookmark. Returns whether the entry has yet to be sent.
    pub fn take_all(bookmarks: &mut [Self], entry: &Entry) -> bool {
        let mut take = |row: &SourceRow| {
            let bookmark = bookmarks.iter_mut().find(|bookmark| Arc::ptr_eq(&bookmark.ledger, &row.ledger));
            bookmark.is_some_and(|bookmark| bookmark.unsent.remove(&name(&row.text)).is_some())
        };
        // A gateway's row that is joined to a call has a span of its own.
        let own_rows = entry.rows.iter().filter(|row| row.view != View::Model);
        own_rows.map(|row| take(row) && row.view == View::Own).fold(false, |any, is_unsent| any | is_unsent)
    }

    pub fn has_waited(&self, time: Duration) -> bool {
        self.unsent.values().any(|unsent| unsent.read_at.elapsed() >= time)
    }

    pub fn note_all_sent(&mut self) {
        self.unsent.clear();
    }

    /// Call this only when all the entries that were struck off have arrived.
    pub fn save(&mut self) -> Result<(), BookmarkError> {
        let (Some((path, _)), Some((last_read, segment)), false) =
            (&self.file, &self.last_read, self.is_rereading)
        else {
            return Ok(());
        };
        let now = Saved {
            since: self.saved.since,
            segment: self.unsent.values().map(|unsent| unsent.segment).fold(*segment, u64::min),
            last_read: Some(last_read.clone()),
            unsent: self.unsent.keys().cloned().collect(),
        };
        if now != self.saved {
            now.write(path)?;
            self.saved = now;
        }
        Ok(())
    }
}

impl Saved {
    fn write(&self, path: &Path) -> Result<(), BookmarkError> {
        let text = serde_json::json!(self).to_string();
        files::replace(path, text.as_bytes(), None).map_err(|error| BookmarkError::File(path.into(), error))
    }
}
