//! How far `export -f` has got in each ledger, kept in a file so that a restart loses nothing.
//!
//! Calls leave in another order than they were read, so a bookmark names the last row that was read, and those before it
//! that have not been sent. It is saved after the receiver has answered: a kill can repeat a batch, and never skip one.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::diagnostics::{CommandError, Diagnostics};
use crate::format::Event;
use crate::format::time::{Period, UnixMs};
use crate::ledger::Location;
use crate::ledger::location::{self, PathError};
use crate::ledger::read::log::{Cursor, Extent};
use crate::ledger::read::{Line, LineId, Opener};
use crate::os::files;
use crate::query::Follower;
use crate::query::source_row::SourceRow;

/// The start of the hash of a row's text.
type RowName = String;

fn name(text: &[u8]) -> RowName {
    hex::encode(&Sha256::digest(text.trim_ascii_end())[..12])
}

#[derive(Debug, thiserror::Error)]
pub enum BookmarkError {
    #[error("another `export -f` is sending {} to this endpoint", .0.display())]
    InUse(PathBuf),
    #[error("cannot note in {} what has been sent: {}", .0.display(), .1)]
    File(PathBuf, #[source] io::Error),
    #[error(transparent)]
    NoHome(#[from] PathError),
}

impl CommandError for BookmarkError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::InUse(_) => Some("stop that one first".into()),
            Self::File(..) => Some("check that folder and its disk".into()),
            Self::NoHome(_) => None,
        }
    }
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

/// One bookmark for each ledger of a follower.
pub struct Bookmarks(Vec<Bookmark>);

impl Bookmarks {
    /// Without an endpoint they are not saved.
    pub fn open(
        ledgers: &[PathBuf],
        endpoint: Option<String>,
        since: Option<UnixMs>,
        diagnostics: Diagnostics,
    ) -> Result<Self, BookmarkError> {
        let open = |ledger: &PathBuf| match &endpoint {
            Some(endpoint) => Bookmark::open(ledger, endpoint, since, diagnostics),
            None => Ok(Bookmark::unsaved(ledger, since)),
        };
        ledgers.iter().map(open).collect::<Result<_, _>>().map(Self)
    }

    /// The first run's `--since`. A later one, such as `1h` after a night's outage, must not skip what that run had yet to send.
    pub fn since(&self) -> Option<UnixMs> {
        self.0.iter().map(|bookmark| bookmark.saved.since).min().flatten()
    }

    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        self.0.iter().map(Bookmark::extent)
    }

    /// Takes each row that is read of the ledger with this index. Returns whether an earlier run has sent it.
    pub fn note_read(&mut self, ledger: usize, line: Line) -> bool {
        let bookmark = &mut self.0[ledger];
        line.text.clone_into(&mut bookmark.last_text);
        bookmark.last_line = Some(line.id);
        bookmark.is_rereading && {
            let name = name(line.text);
            bookmark.is_rereading = Some(&name) != bookmark.saved.last_read.as_ref();
            !bookmark.saved.unsent.contains(&name)
        }
    }

    /// Call this once all that the follower has given out has arrived.
    pub fn save_all(&mut self, follower: &Follower) -> Result<(), BookmarkError> {
        (0..).zip(&mut self.0).try_for_each(|(ledger, bookmark)| bookmark.save(None, follower, ledger))
    }

    /// Call this once what the follower has given out has arrived up to these rows, each with the index of its ledger.
    pub fn save_up_to(
        &mut self,
        follower: &Follower,
        rows: &[(usize, SourceRow)],
    ) -> Result<(), BookmarkError> {
        rows.iter().try_for_each(|(ledger, row)| self.0[*ledger].save(Some(row), follower, *ledger))
    }
}

struct Bookmark {
    ledger: PathBuf,
    /// The file, and a lock that keeps other exports off it.
    file: Option<(PathBuf, File)>,
    saved: Saved,
    /// The rows up to `saved.last_read` are being read again, for what they tell about the later ones.
    is_rereading: bool,
    /// The text of the last row that was read, and where it stands.
    last_text: Vec<u8>,
    last_line: Option<LineId>,
}

impl Bookmark {
    fn unsaved(ledger: &Path, since: Option<UnixMs>) -> Self {
        let saved = Saved { since, ..Saved::default() };
        Self {
            ledger: ledger.into(),
            file: None,
            saved,
            is_rereading: false,
            last_text: Vec::new(),
            last_line: None,
        }
    }

    /// The bookmark of this ledger and endpoint. One that cannot be used starts again, with a warning.
    fn open(
        ledger: &Path,
        endpoint: &str,
        since: Option<UnixMs>,
        diagnostics: Diagnostics,
    ) -> Result<Self, BookmarkError> {
        let absolute = std::path::absolute(Location::real_path(ledger)).unwrap_or_else(|_| ledger.into());
        let key = name(&format!("{endpoint} {}", absolute.display()).into_bytes());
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
        let (opener, mut is_found) = (Opener::default(), false);
        let find = |line: Line| {
            is_found |= Some(name(line.text)) == self.saved.last_read;
            is_found
        };
        Cursor::open(&self.ledger, &opener, self.extent().into())
            .and_then(|log| log.search(&opener, find))
            .is_ok()
            && is_found
    }

    /// What a follower must read first.
    fn extent(&self) -> Extent {
        if self.is_rereading {
            Extent::FromSegment(self.saved.segment)
        } else {
            Extent::Period(Period::between(self.saved.since, None))
        }
    }

    /// Notes that all has arrived up to the row `last`, or else up to the last that was read, apart from the rows that still wait.
    fn save(
        &mut self,
        last: Option<&SourceRow>,
        follower: &Follower,
        ledger: usize,
    ) -> Result<(), BookmarkError> {
        let last = last
            .map(|row| (row.fields().line, row.line))
            .or(self.last_line.map(|line| (&self.last_text[..], line)));
        let (Some((path, _)), Some((text, line)), false) = (&self.file, last, self.is_rereading) else {
            return Ok(());
        };
        let has_span = |row: &&SourceRow| {
            row.fields().evt().is_some_and(|evt| evt.is_request() || evt == Event::ModelCall)
        };
        let unsent: Vec<_> = follower.waiting_rows(ledger).filter(has_span).collect();
        let segment = |line: LineId| line.segment.unwrap_or(follower.active_segment(ledger));
        let now = Saved {
            since: self.saved.since,
            segment: unsent.iter().map(|row| segment(row.line)).fold(segment(line), u64::min),
            last_read: Some(name(text)),
            unsent: unsent.iter().map(|row| name(row.fields().line)).collect(),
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
