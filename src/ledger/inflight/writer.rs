//! Keeps an in-flight file in step with its session, by appending only what has changed since the last save.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::file::InflightFile;
use super::lines::{Header, LineWriter, SavedProgress, SessionTotals};
use super::replay::SavedSession;
use crate::format::{OpenRows, RowId, Rows, Slot};
use crate::ledger::{Progress, names};
use crate::os::files;

/// Only a recovery that is looking at a new file can hold its lock, and not for long.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
/// A save that took longer than this to fail is not tried again until ten times as long has passed. With many
/// rows to save and a full disk, the observer thread would otherwise do nothing else.
const SLOW_FAILURE: Duration = Duration::from_millis(2);

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("another process holds its lock")]
    Locked,
    #[error("it could not be written a moment ago")]
    BackingOff,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A session as it stands.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub progress: &'a Progress,
    pub totals: &'a SessionTotals,
    pub waiting: &'a Rows,
    pub open: &'a OpenRows,
    /// With `--fail-closed`: false if nobody waits for the new rows to be on disk.
    pub is_awaited: bool,
}

impl Snapshot<'_> {
    /// Writes the open rows from `first_slot` on, and the waiting rows from the session's row `first_row` on.
    fn write_rows(self, first_slot: Slot, first_row: u64, lines: &mut LineWriter) {
        for row in self.open.since(first_slot) {
            lines.open(row);
        }
        for number in first_row.max(self.progress.written)..self.next_row() {
            lines.row(number, self.waiting.get((number - self.progress.written) as usize));
        }
    }

    /// The number that the session's next finished row will have.
    fn next_row(self) -> u64 {
        self.progress.written.saturating_add(self.waiting.len() as u64)
    }

    fn mark(self, closed: Vec<RowId>) -> SavedProgress {
        SavedProgress { progress: self.progress.clone(), totals: self.totals.clone(), closed }
    }
}

/// What the file holds already.
#[derive(Default)]
struct Saved {
    /// The file's open rows, and those of them that have been closed since.
    open: HashSet<RowId>,
    closed: Vec<RowId>,
    /// The first open row, and the first finished row, that it lacks.
    next_slot: Slot,
    next_row: u64,
    mark: Option<SavedProgress>,
}

pub struct InflightWriter {
    pub header: Header,
    ledger: PathBuf,
    pub path: PathBuf,
    /// `None` until the first save makes it.
    file: Option<InflightFile>,
    saved: Saved,
    /// With `--fail-closed`: how much of the session is known to be on disk in the ledger.
    synced: Progress,
    retry_at: Option<Instant>,
}

impl InflightWriter {
    pub fn new(ledger: &Path, header: Header) -> Self {
        Self {
            path: names::inflight(ledger, header.common.id()),
            ledger: ledger.into(),
            header,
            file: None,
            saved: Saved::default(),
            synced: Progress::default(),
            retry_at: None,
        }
    }

    pub fn resume(ledger: &Path, session: &SavedSession) -> Self {
        let progress = &session.mark.progress;
        let saved = Saved {
            open: session.open.iter().map(|(_, open)| open.id).collect(),
            closed: session.mark.closed.clone(),
            next_slot: session.open.next_slot(),
            next_row: progress.written.saturating_add(session.waiting.len() as u64),
            mark: None,
        };
        Self { saved, synced: progress.clone(), ..Self::new(ledger, session.header.clone()) }
    }

    /// Uses a file that the caller has locked, whatever its name.
    pub fn adopt(&mut self, file: InflightFile) {
        self.path = file.path.clone();
        self.file = Some(file);
    }

    /// Whether nothing has been saved yet.
    pub fn is_empty(&self) -> bool {
        self.file.as_ref().is_none_or(InflightFile::is_empty)
    }

    /// Notes that these rows have been written or dropped. The next mark closes those that the file has as open.
    pub fn note_closed(&mut self, ids: impl Iterator<Item = RowId>) {
        if !self.saved.open.is_empty() {
            self.saved.closed.extend(ids.filter(|id| self.saved.open.remove(id)));
        }
    }

    /// Brings the file up to date. `is_last` says that the session has ended, so no later save will follow.
    pub fn save(&mut self, snapshot: Snapshot, is_last: bool) -> Result<(), SaveError> {
        let start = Instant::now();
        let may_back_off = !is_last && !self.header.fail_closed;
        if may_back_off && self.retry_at.is_some_and(|retry_at| start < retry_at) {
            return Err(SaveError::BackingOff);
        }
        let result = self.append_changes(snapshot);
        let took = start.elapsed();
        self.retry_at = (result.is_err() && took > SLOW_FAILURE).then(|| Instant::now() + took * 10);
        result
    }

    fn append_changes(&mut self, snapshot: Snapshot) -> Result<(), SaveError> {
        let file = match self.file.take().filter(|file| !file.is_deleted()) {
            Some(file) => file,
            None => {
                self.saved = Saved::default();
                InflightFile::take(&self.path, true, LOCK_TIMEOUT)?.ok_or(SaveError::Locked)?
            }
        };
        let file = self.file.insert(file);
        if self.header.fail_closed && self.synced != *snapshot.progress {
            // After a power cut, the mark must not claim rows that the ledger has lost.
            files::sync_file(&self.ledger)?;
            self.synced.clone_from(snapshot.progress);
        }

        let saved = &mut self.saved;
        let is_new = file.is_empty();
        let has_new_rows = snapshot.open.since(saved.next_slot).next().is_some()
            || (!snapshot.waiting.is_empty() && snapshot.next_row() > saved.next_row);
        let mark = snapshot.mark(saved.closed.clone());
        let whole_mark = SavedProgress { closed: Vec::new(), ..mark.clone() };
        if is_new || has_new_rows || saved.mark.as_ref() != Some(&mark) {
            file.append(&self.header, |lines| {
                snapshot.write_rows(saved.next_slot, saved.next_row, lines);
                if saved.mark.as_ref() != Some(&mark) {
                    lines.mark(&mark);
                }
            })?;
        }
        if file.is_bloated() {
            // If this fails, the longer file still says the same.
            let _ = file.compact(&self.header, |lines| {
                snapshot.write_rows(Slot::default(), 0, lines);
                lines.mark(&whole_mark);
            });
        }
        saved.open.extend(snapshot.open.since(saved.next_slot).map(|open| open.id));
        saved.closed.clear();
        saved.next_slot = snapshot.open.next_slot();
        saved.next_row = snapshot.next_row();
        saved.mark = Some(whole_mark);

        // A mark alone need not be synced: recovery finds the rows that it counts in the ledger.
        if self.header.fail_closed && (is_new || (has_new_rows && snapshot.is_awaited)) {
            files::sync(&file.file)?;
            if is_new {
                files::sync_name(&self.path);
            }
        }
        Ok(())
    }

    /// How many of a session's rows are neither in the ledger nor in the file.
    pub fn count_unsaved(&self, snapshot: Snapshot) -> u64 {
        let finished =
            snapshot.next_row() - self.saved.next_row.max(snapshot.progress.written).min(snapshot.next_row());
        finished + snapshot.open.since(self.saved.next_slot).count() as u64
    }

    /// Unlocks the file and syncs it, in that order, so that a parallel hook need not wait for the disk.
    pub fn release(self) -> io::Result<()> {
        let Some(file) = self.file else { return Ok(()) };
        files::unlock(&file.file);
        files::sync(&file.file)
    }

    pub fn remove(self) {
        if let Some(file) = self.file {
            file.remove();
        }
    }
}
