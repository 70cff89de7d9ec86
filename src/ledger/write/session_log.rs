//! One session's rows on their way to the ledger.
//!
//! After [`SessionLog::commit`], each finished row and each open row is in the kernel, in the ledger or else in
//! the in-flight file, unless the result says otherwise. With `--fail-closed` it is also on disk.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::end::End;
use super::locked::Blocked;
use super::writer::LedgerWriter;
use crate::format::sealed::Records;
use crate::format::time::UnixMs;
use crate::format::{EndReason, Event, Gaps, Key, Notice, OpenRows, ReadPosition, Rows};
use crate::ledger::inflight::{
    Header, InflightFile, InflightWriter, SaveError, SavedProgress, SavedSession, SessionTotals, Snapshot,
};
use crate::ledger::missed::{HeldMarker, MarkerOrigin};
use crate::ledger::sealed::{Recipients, SideFileWriter};
use crate::ledger::spool::Spool;
use crate::ledger::{Location, Progress};
use crate::os::{clock, files};

/// While the ledger cannot be written, rows wait up to this many bytes. Later ones are counted and dropped.
const MAX_WAITING: usize = 64 << 20;

/// What became of each half of a commit.
pub struct CommitResult {
    /// `Ok` if no finished row is waiting any more.
    pub ledger: Result<(), Blocked>,
    /// `Ok` if the in-flight file holds all that the ledger lacks.
    pub inflight: Result<(), SaveError>,
}

pub struct SessionLog {
    /// Finished rows that are not in the ledger yet.
    pub(super) waiting: Rows,
    totals: SessionTotals,
    ledger: LedgerWriter,
    inflight: InflightWriter,
    side_file: SideFileWriter,
    spool: Option<Arc<Spool>>,
    /// Stands from a [`SessionLog::mark_unsaved`] until the next good save.
    marker: Option<HeldMarker>,
}

impl SessionLog {
    /// A new session. Nothing is written before the first commit.
    pub fn new(location: Location, header: Header) -> Self {
        Self {
            waiting: Rows::default(),
            totals: SessionTotals::default(),
            ledger: LedgerWriter::new(location.clone(), &header.common, Progress::default()),
            side_file: SideFileWriter::new(&location.path, header.common.id()),
            inflight: InflightWriter::new(&location.path, header),
            spool: None,
            marker: None,
        }
    }

    /// Gives a new session a spool, which each save then wipes up to the last [`SessionLog::set_read_position`].
    pub fn with_spool(mut self, spool: Spool) -> Self {
        self.totals.spool = Some(ReadPosition::default());
        self.spool = Some(Arc::new(spool));
        self
    }

    pub fn spool(&self) -> Option<Arc<Spool>> {
        self.spool.clone()
    }

    /// Says that the rows of all that the client sent before `position` are among those of the next commit, or older.
    pub fn set_read_position(&mut self, position: ReadPosition) {
        self.totals.spool = self.totals.spool.and(Some(position));
    }

    /// Goes on with a session where its last owner left it. Also returns its open rows.
    pub(super) fn resume(location: Location, saved: SavedSession) -> (Self, OpenRows) {
        let inflight = InflightWriter::resume(&location.path, &saved);
        let side_file = SideFileWriter::new(&location.path, saved.header.common.id());
        let SavedProgress { progress, totals, .. } = saved.mark;
        let ledger = LedgerWriter::new(location, &saved.header.common, progress);
        let waiting = saved.waiting;
        (Self { waiting, totals, ledger, inflight, side_file, spool: None, marker: None }, saved.open)
    }

    /// Makes the session use an in-flight file that the caller has locked.
    pub(super) fn in_file(mut self, file: InflightFile) -> Self {
        self.inflight.adopt(file);
        self
    }

    pub fn session_id(&self) -> &str {
        self.inflight.header.common.id()
    }

    pub fn location(&self) -> &Location {
        &self.ledger.location
    }

    pub fn inflight_path(&self) -> &Path {
        &self.inflight.path
    }

    pub fn side_file_path(&self) -> &Path {
        &self.side_file.path
    }

    pub fn gaps(&self) -> Gaps {
        self.totals.gaps
    }

    /// The number of the session's rows in the ledger.
    pub fn rows_in_ledger(&self) -> u64 {
        self.ledger.progress.counts.seq
    }

    /// The number of finished rows that are not in the ledger yet.
    pub fn rows_waiting(&self) -> u64 {
        self.waiting.len() as u64
    }

    /// The number of calls whose row is written or waiting.
    pub fn finished_calls(&self) -> u64 {
        let waiting = self.waiting.iter().filter(|(meta, _)| meta.evt == Event::ToolCall).count();
        self.ledger.progress.counts.calls + waiting as u64
    }

    /// Whether `session_end` is written or waiting.
    pub fn is_ended(&self) -> bool {
        let last_waiting = self.waiting.iter().next_back();
        self.ledger.progress.ended || last_waiting.is_some_and(|(meta, _)| meta.evt == Event::SessionEnd)
    }

    /// Whether so many rows are waiting that [`SessionLog::add_or_drop`] drops new ones.
    pub fn is_full(&self) -> bool {
        self.waiting.size() >= MAX_WAITING
    }

    /// What the seam last stored with [`SessionLog::set_seam_state`], in this process or an earlier one.
    pub fn seam_state<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_value(self.totals.seam_state.clone().into()).unwrap_or_default()
    }

    /// Has the next commit save a struct of the seam's own in the in-flight file.
    pub fn set_seam_state(&mut self, state: &impl Serialize) {
        self.totals.seam_state = serde_json::json!(state).as_object().cloned().unwrap_or_default();
    }

    pub fn set_between_turns(&mut self, is_between_turns: bool) {
        self.totals.between_turns = is_between_turns;
    }

    /// Stores payloads in the side file. That must come before the commit of any row that names them.
    pub fn seal(&mut self, records: &Records, recipients: &Recipients) -> io::Result<()> {
        let is_first = self.totals.sealed_len == 0;
        self.totals.sealed_len = self.side_file.append(records, recipients, self.totals.sealed_len)?;
        if self.inflight.header.fail_closed {
            self.side_file.sync()?;
            if is_first {
                files::sync_name(&self.side_file.path);
            }
        }
        Ok(())
    }

    /// Takes all of `rows`, and the session's counts of what it has missed. New gaps get a notice.
    pub fn add(&mut self, rows: &mut Rows, gaps: Gaps) {
        self.waiting.append(rows);
        for (kind, count) in gaps.notices(&self.totals.gaps) {
            self.add_notice(kind, count, clock::now());
        }
        self.totals.gaps = gaps;
    }

    /// Adds rows to those that wait. If too many are waiting already, the new ones are counted and dropped.
    pub fn add_or_drop(&mut self, rows: &mut Rows, gaps: Gaps) {
        if self.is_full() {
            // The next commit declares them.
            self.totals.unlogged += rows.len() as u64;
            self.totals.undeclared += rows.len() as u64;
            self.inflight.note_closed(rows.iter().filter_map(|(meta, _)| meta.row_id));
            rows.drop_first(rows.len());
        }
        self.add(rows, gaps);
    }

    /// Adds `session_end`.
    pub fn end(&mut self, end: &End) {
        self.declare_dropped(end.time);
        end.add_row(self.totals.gaps, self.totals.unlogged, &mut self.waiting);
    }

    /// From here on its rows say that recovery wrote them.
    pub(super) fn mark_recovered(&mut self) {
        self.ledger.renderer.mark_recovered();
        // The rows of what was left in the spool are in hand now.
        self.totals.spool = None;
    }

    /// Writes what it can to the ledger, and the rest to the in-flight file. Never waits for the ledger's lock.
    pub fn commit(&mut self, open: &OpenRows) -> CommitResult {
        if self.inflight.header.owner.saves_before_writing() {
            // The next owner would not look for rows that were written unsaved, and would repeat their `seq`.
            if let Err(error) = self.save(open) {
                return CommitResult { ledger: Err(Blocked::Unsaved), inflight: Err(error) };
            }
        } else if self.inflight.is_empty() {
            // A session gets its in-flight file before its first row, so that a kill in between is recovered
            // too. If there can be no such file, the rows are still worth writing.
            let _ = self.save(open);
        }
        let mut ledger = self.write_waiting();
        if ledger.is_ok() && self.totals.undeclared > 0 {
            self.declare_dropped(clock::now());
            ledger = self.write_waiting();
        }
        CommitResult { ledger, inflight: self.save(open) }
    }

    /// Saves the finished rows in the in-flight file alone, and leaves them for a later commit. With `--fail-closed` that
    /// spares the ledger's sync, and unless `is_awaited`, the in-flight file's too.
    pub fn commit_later(&mut self, open: &OpenRows, is_awaited: bool) -> Result<(), SaveError> {
        let is_last = self.is_ended();
        let (progress, totals, waiting) = (&self.ledger.progress, &self.totals, &self.waiting);
        self.inflight.save(Snapshot { progress, totals, waiting, open, is_awaited }, is_last)?;
        if let Some((spool, position)) = self.spool.as_ref().zip(self.totals.spool) {
            spool.release(position.offset);
        }
        if let Some(marker) = self.marker.take() {
            marker.withdraw();
        }
        Ok(())
    }

    /// After a failed save, leaves a marker of the rows that are in no file. Unless a later save succeeds, they are declared as lost.
    pub fn mark_unsaved(&mut self, open: &OpenRows) {
        let (progress, totals, waiting) = (&self.ledger.progress, &self.totals, &self.waiting);
        let unsaved =
            self.inflight.count_unsaved(Snapshot { progress, totals, waiting, open, is_awaited: false });
        let rows = unsaved + totals.undeclared;
        let marker = (rows > 0).then(|| self.source().hold_marker(&self.location().path, rows)).flatten();
        if let Some(earlier) = std::mem::replace(&mut self.marker, marker) {
            earlier.withdraw();
        }
    }

    pub fn source(&self) -> MarkerOrigin {
        let common = &self.inflight.header.common;
        MarkerOrigin { seam: common.seam, server: common.server.clone(), conversation: None }
    }

    /// Commits again and again, until the rows are in the ledger or `give_up` returns true.
    pub fn commit_until(&mut self, open: &OpenRows, give_up: impl Fn() -> bool) -> CommitResult {
        let mut pause = Duration::from_micros(200);
        loop {
            let result = self.commit(open);
            // Waiting does not fix an in-flight file, and would keep its lock from the session's other hooks.
            if matches!(result.ledger, Ok(()) | Err(Blocked::Unsaved)) || give_up() {
                return result;
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(20));
        }
    }

    /// Syncs its files and gives up the session. If all of it is in the ledger, its in-flight file is removed.
    pub fn close(self) -> io::Result<()> {
        if !self.ledger.progress.ended {
            return self.release();
        }
        self.side_file.sync()?;
        files::sync_file(&self.ledger.location.path)?;
        self.inflight.remove();
        self.spool.inspect(|spool| spool.remove());
        Ok(())
    }

    /// Syncs its files, and leaves the in-flight file to the session's next owner or to recovery.
    pub fn release(self) -> io::Result<()> {
        // Recovery needs the spool only for a session whose in-flight file has fallen behind.
        if self.marker.is_none() || self.inflight.is_empty() {
            self.spool.inspect(|spool| spool.remove());
        }
        self.inflight.release()?;
        self.side_file.sync()?;
        if self.ledger.has_appended() { files::sync_file(&self.ledger.location.path) } else { Ok(()) }
    }

    /// Gives up a session that could not begin. If its first row landed it gets an end, and otherwise it leaves
    /// no trace.
    pub fn withdraw(mut self) {
        if self.ledger.progress.written == 0 {
            return self.inflight.remove();
        }
        self.end(&End::new(EndReason::FailClosed));
        self.commit(&OpenRows::default());
        let _ = self.close();
    }

    /// Adds a notice of the dropped rows that none has declared yet, if there are any.
    fn declare_dropped(&mut self, time: UnixMs) {
        let count = std::mem::take(&mut self.totals.undeclared);
        if count > 0 {
            self.add_notice(Notice::RowsUnlogged, count, time);
        }
    }

    fn add_notice(&mut self, kind: Notice, count: u64, time: UnixMs) {
        self.waiting.push_notice(kind, time).number(Key::Count, count);
    }

    fn write_waiting(&mut self) -> Result<(), Blocked> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let (landed, result) = self.ledger.append(&self.waiting);
        if landed > 0 {
            self.inflight.note_closed(self.waiting.iter().take(landed).filter_map(|(meta, _)| meta.row_id));
            self.waiting.drop_first(landed);
        }
        result
    }

    fn save(&mut self, open: &OpenRows) -> Result<(), SaveError> {
        self.commit_later(open, true)
    }
}
