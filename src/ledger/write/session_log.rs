//! One session's record: its rows on their way to the ledger, and its in-flight file kept in step.
//!
//! After [`SessionLog::commit`], each finished row and each open request is in the kernel, in one file or the
//! other, unless the result says otherwise. With `fail_closed` it is on disk.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::Blocked;
use super::writer::Writer;
use crate::format::chain::GENESIS;
use crate::format::time::UnixMs;
use crate::format::{EndReason, Event, Gaps, Key, Notice, OpenRows, Renderer, RowId, Rows, Slot};
use crate::ledger::Location;
use crate::ledger::inflight::{Header, InflightFile, Records, SavedProgress, SavedSession};
use crate::os::files;

/// While the ledger is blocked, rows wait up to this many bytes. Later ones are counted and dropped.
pub const MAX_WAITING: usize = 64 << 20;

/// How far a commit got.
pub struct CommitResult {
    pub ledger: Result<(), Blocked>,
    pub inflight: io::Result<()>,
}

/// How a session ended.
pub struct End {
    pub reason: EndReason,
    pub time: UnixMs,
    pub exit_code: Option<i32>,
    /// The signal that asked the recorder to stop.
    pub signal: Option<i32>,
    pub error: Option<String>,
}

impl End {
    pub fn new(reason: EndReason) -> Self {
        Self { reason, time: crate::os::clock::now(), exit_code: None, signal: None, error: None }
    }
}

pub struct SessionLog {
    /// Finished rows that are not in the ledger yet.
    rows: Rows,
    header: Header,
    writer: Writer,
    journal_path: PathBuf,
    journal: Option<InflightFile>,
    /// The next mark; its `progress` is that of the last one.
    mark: SavedProgress,
    saved: Saved,
    /// Before this time, a save that has just failed at length is not tried again.
    retry_at: Option<Instant>,
}

/// What the in-flight file holds already.
#[derive(Default)]
struct Saved {
    open: HashSet<RowId>,
    cursor: Slot,
    /// The number of rows at the front of `rows`.
    rows: usize,
    mark: Option<SavedProgress>,
}

impl SessionLog {
    /// A new session. Nothing is written before the first commit.
    pub fn new(location: Location, header: Header) -> Self {
        let journal_path = crate::ledger::inflight::path(&location.path, header.common.id());
        let writer = Writer::new(location, &header.common, Default::default());
        Self {
            rows: Default::default(),
            header,
            writer,
            journal_path,
            journal: None,
            mark: Default::default(),
            saved: Default::default(),
            retry_at: None,
        }
    }

    /// Makes the session use the in-flight file that the caller has locked.
    pub(super) fn in_file(self, journal: InflightFile) -> Self {
        Self { journal_path: journal.path().into(), journal: Some(journal), ..self }
    }

    /// A session where its last keeper left it, and what is open in it.
    pub(super) fn resume(location: Location, state: SavedSession) -> (Self, OpenRows) {
        let mut log = Self::new(location, state.header);
        log.writer.progress = state.mark.progress.clone();
        log.saved = Saved {
            open: state.open.iter().map(|(_, open)| open.id).collect(),
            cursor: state.open.next_slot(),
            rows: state.waiting.len(),
            ..log.saved
        };
        (log.rows, log.mark) = (state.waiting, state.mark);
        (log, state.open)
    }

    /// The waiting rows as lines, chained from `genesis`.
    pub(super) fn preview(&self) -> Vec<u8> {
        let (mut renderer, mut counts) = (Renderer::new(&self.header.common), self.writer.progress.counts);
        let (mut text, mut previous) = (Vec::new(), GENESIS.to_vec());
        for index in 0..self.rows.len() {
            previous = renderer.render(self.rows.get(index), &previous, &mut counts, &mut text).into();
        }
        text
    }

    pub fn session_id(&self) -> &str {
        self.header.common.id()
    }

    pub fn location(&self) -> &Location {
        &self.writer.location
    }

    pub fn inflight_path(&self) -> &PathBuf {
        &self.journal_path
    }

    pub fn gaps(&self) -> Gaps {
        self.mark.gaps
    }

    /// Takes over finished rows, and the counts of what has been missed.
    pub fn add(&mut self, rows: &mut Rows, gaps: Gaps) {
        self.rows.append(rows);
        self.mark.gaps = gaps;
    }

    /// The same, but if too many rows are waiting already, the new ones are counted and dropped.
    pub fn add_or_drop(&mut self, rows: &mut Rows, gaps: Gaps) {
        let keep = self.is_full().then_some(self.rows.len());
        self.add(rows, gaps);
        if let Some(keep) = keep {
            let dropped = (self.rows.len() - keep) as u64;
            self.settle(keep..self.rows.len());
            self.rows.truncate(keep);
            self.mark.unlogged += dropped;
            self.mark.undeclared += dropped;
        }
    }

    pub fn seam_state<T: serde::de::DeserializeOwned + Default>(&self) -> T {
        serde_json::from_value(self.mark.seam_state.clone().into()).unwrap_or_default()
    }

    pub fn set_seam_state(&mut self, state: &impl serde::Serialize) {
        self.mark.seam_state = serde_json::json!(state).as_object().cloned().unwrap_or_default();
    }

    /// The number of rows in the ledger.
    pub fn rows_written(&self) -> u64 {
        self.writer.progress.counts.seq
    }

    /// The number of finished rows that are not in the ledger yet.
    pub fn rows_waiting(&self) -> u64 {
        self.rows.len() as u64
    }

    /// Where in the ledger the last of them ends.
    pub fn offset(&self) -> u64 {
        self.writer.progress.anchor.as_ref().map_or(0, |anchor| anchor.offset)
    }

    /// The number of calls whose row is finished.
    pub fn finished_calls(&self) -> u64 {
        let waiting = (0..self.rows.len()).filter(|&index| self.rows.get(index).0.evt == Event::ToolCall);
        self.writer.progress.counts.calls + waiting.count() as u64 + self.mark.unlogged
    }

    /// Whether `session_end` is written or waits to be.
    pub fn is_ended(&self) -> bool {
        let last = self.rows.len().checked_sub(1).map(|index| self.rows.get(index).0.evt);
        self.writer.progress.ended || last == Some(Event::SessionEnd)
    }

    /// Whether rows can wait no longer.
    pub fn is_full(&self) -> bool {
        self.rows.size() >= MAX_WAITING
    }

    /// Ends a session whose owner has not come back, unless the owner got that far itself.
    pub(super) fn end_abandoned(&mut self, open: &mut OpenRows, time: UnixMs) {
        if !self.is_ended() {
            let reason = self.header.owner.end_when_gone();
            open.abandon(reason, time, &self.mark.gaps, &mut self.rows);
            self.end(&End { time, ..End::new(reason) });
        }
    }

    /// Adds `session_end`.
    pub fn end(&mut self, end: &End) {
        self.declare_unlogged(end.time);
        let SavedProgress { gaps, unlogged, .. } = self.mark;
        let row = self.rows.push(Event::SessionEnd, end.time, None).text(Key::Reason, end.reason.word());
        if let Some(code) = end.exit_code {
            row.number(Key::ExitCode, code);
        }
        if let Some(signal) = end.signal {
            row.number(Key::Signal, signal);
        }
        // The zeros hold the places of counts that the renderer fills in, as it writes the row.
        row.number(Key::RowsBeforeEnd, 0).number(Key::Calls, 0);
        if let Some(error) = &end.error {
            row.text(Key::Error, error);
        }
        row.number(Key::Unanswered, 0)
            .count(Key::OversizeFramesUnlogged, gaps.oversize_frames)
            .count(Key::UnparsedClientFrames, gaps.unparsed_client_frames)
            .count(Key::UnparsedServerFrames, gaps.unparsed_server_frames)
            .count(Key::RowsUnlogged, unlogged)
            .count(Key::Forgotten, gaps.forgotten)
            .count(Key::OpenTasks, gaps.open_tasks);
    }

    /// Writes what it can to the ledger and the rest to the in-flight file. Never waits for the ledger's lock.
    pub fn commit(&mut self, open: &OpenRows) -> CommitResult {
        // A new session has its file before it has a row in the ledger, and a hook saves each row first.
        if self.is_new() || self.header.owner.saves_before_writing() {
            // The save below reports any failure.
            let _ = self.save(open);
        }
        let mut ledger = self.write();
        if ledger.is_ok() && self.declare_unlogged(crate::os::clock::now()) {
            ledger = self.write();
        }
        CommitResult { ledger, inflight: self.save(open) }
    }

    /// Commits again and again until the rows are in the ledger, or `give_up` says so.
    pub fn commit_until(&mut self, open: &OpenRows, give_up: impl Fn() -> bool) -> CommitResult {
        let mut pause = Duration::from_micros(200);
        loop {
            let reach = self.commit(open);
            if reach.ledger.is_ok() || give_up() {
                return reach;
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(20));
        }
    }

    /// Gives up a session that could not begin: ends it if its first row landed, and otherwise leaves no trace.
    pub fn withdraw(mut self) {
        if self.writer.progress.written == 0 {
            return self.journal.into_iter().for_each(InflightFile::remove);
        }
        self.end(&End::new(EndReason::FailClosed));
        self.commit(&OpenRows::default());
        let _ = self.close();
    }

    /// Puts the ledger on disk and, if the session is wholly in it, removes the in-flight file.
    pub fn close(mut self) -> io::Result<()> {
        let journal = self.journal.take();
        match journal {
            Some(journal) if self.writer.progress.ended => {
                files::sync_file(&self.location().path)?;
                journal.remove();
            }
            Some(journal) => {
                // Parallel hooks need not wait for the disk.
                files::unlock(journal.file());
                journal.file().sync_data()?;
                files::sync_file(&self.location().path)?;
            }
            None => files::sync_file(&self.location().path)?,
        }
        Ok(())
    }

    /// Whether the session has nothing in an in-flight file yet.
    fn is_new(&self) -> bool {
        self.journal.as_ref().is_none_or(InflightFile::is_empty)
    }

    fn declare_unlogged(&mut self, time: UnixMs) -> bool {
        let count = std::mem::take(&mut self.mark.undeclared);
        if count > 0 {
            let notice = self.rows.push(Event::LedgerNotice, time, None);
            notice.text(Key::Kind, Notice::RowsUnlogged.word()).number(Key::Count, count);
        }
        count > 0
    }

    fn write(&mut self) -> Result<(), Blocked> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let before = self.writer.progress.written;
        let outcome = self.writer.append(&self.rows);
        self.drop_landed(before);
        outcome
    }

    /// Lets go of the rows that have been written since `progress.written` was `before`.
    fn drop_landed(&mut self, before: u64) {
        let landed = (self.writer.progress.written - before) as usize;
        if landed > 0 {
            self.settle(0..landed);
            self.rows.drop_first(landed);
            self.saved.rows = self.saved.rows.saturating_sub(landed);
        }
    }

    /// Notes that these rows are owed no longer.
    fn settle(&mut self, rows: std::ops::Range<usize>) {
        for index in rows {
            if self.saved.open.is_empty() {
                break;
            }
            let row_id = self.rows.get(index).0.row_id;
            self.mark.closed.extend(row_id.filter(|row_id| self.saved.open.remove(row_id)));
        }
    }

    /// Brings the in-flight file up to date.
    fn save(&mut self, open: &OpenRows) -> io::Result<()> {
        let started = Instant::now();
        if self.retry_at.is_some_and(|at| started < at) && !self.header.fail_closed && !self.is_ended() {
            return Err(io::Error::other("it could not be written a moment ago"));
        }
        let saved = self.try_save(open);
        let long = Some(started.elapsed()).filter(|&took| saved.is_err() && took > Duration::from_millis(2));
        self.retry_at = long.map(|took| Instant::now() + took * 10);
        saved
    }

    fn try_save(&mut self, open: &OpenRows) -> io::Result<()> {
        let rows = self.rows.len();
        let journal = match self.journal.take().filter(|journal| !journal.is_deleted()) {
            Some(journal) => journal,
            None => {
                self.saved = Saved::default();
                let taken = InflightFile::take(&self.journal_path, true, Duration::from_secs(1))?;
                taken.ok_or_else(|| io::Error::other("another process holds its lock"))?
            }
        };
        let journal = self.journal.insert(journal);
        let (durable, is_new) = (self.header.fail_closed, journal.is_empty());
        if durable && self.mark.progress != self.writer.progress {
            // A mark on disk must not speak of rows that are not.
            files::sync_file(&self.writer.location.path)?;
        }
        self.mark.progress.clone_from(&self.writer.progress);

        let (mut opened, cursor) = (Vec::new(), open.next_slot());
        let (saved, mark, waiting) = (&self.saved, &self.mark, &self.rows);
        let write_rows = |records: &mut Records, from: usize| {
            (from..rows)
                .for_each(|index| records.row(mark.progress.written + index as u64, waiting.get(index)));
        };
        journal.append(&self.header, |records| {
            for row in open.since(saved.cursor) {
                records.open(row);
                opened.push(row.id);
            }
            write_rows(records, saved.rows);
            if saved.mark.as_ref() != Some(mark) {
                records.mark(mark);
            }
        })?;
        let must_last = durable && (is_new || !opened.is_empty() || rows > saved.rows);
        let mark = SavedProgress { closed: Vec::new(), ..mark.clone() };
        self.saved.open.extend(opened);
        if journal.is_bloated() {
            // If this fails, the longer file says the same.
            let _ = journal.compact(&self.header, |records| {
                open.iter().for_each(|(_, row)| records.open(row));
                write_rows(records, 0);
                records.mark(&mark);
            });
        }
        (self.saved.cursor, self.saved.rows) = (cursor, rows);
        self.mark.closed.clear();
        self.saved.mark = Some(mark);
        if must_last {
            journal.file().sync_data()?;
            if is_new {
                files::sync_name(&self.journal_path);
            }
        }
        Ok(())
    }
}
