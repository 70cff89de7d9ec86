//! Appends one session's rows to a ledger that others may share, and declares what it finds wrong there.

use std::fs::File;
use std::io;

use super::locked::{Blocked, LockedLedger};
use crate::format::chain::ChainValue;
use crate::format::{Common, Counts, Event, Key, Notice, Renderer, Rows};
use crate::ledger::log_note::OpenNote;
use crate::ledger::tail;
use crate::ledger::{Anchor, Location, Progress, segments};
use crate::os::{clock, files};

/// Lines are gathered up to this size for one `write`.
const WRITE_SIZE: usize = 256 << 10;

pub struct LedgerWriter {
    pub location: Location,
    pub progress: Progress,
    pub renderer: Renderer,
    /// The file that was last appended to. It is kept open so that its end can still be read after a rename.
    last_file: Option<File>,
    /// The last chain value of a ledger that has been replaced, until the notice of that has landed.
    replaced: Option<ChainValue>,
    /// The lines of the next `write`, and where each of them ends.
    text: Vec<u8>,
    lines: Vec<RenderedLine>,
}

/// A line in `text`, and where the session stands once that line has landed.
struct RenderedLine {
    /// The position of its LF.
    end: usize,
    evt: Event,
    counts: Counts,
}

impl LedgerWriter {
    pub fn new(location: Location, common: &Common, progress: Progress) -> Self {
        Self::with(location, Renderer::new(common, rand::random), progress)
    }

    pub fn without_session(location: Location) -> Self {
        Self::with(location, Renderer::without_session(rand::random), Progress::default())
    }

    fn with(location: Location, renderer: Renderer, progress: Progress) -> Self {
        let (text, lines) = (Vec::new(), Vec::new());
        Self { location, progress, renderer, last_file: None, replaced: None, text, lines }
    }

    /// Whether this writer has put any bytes into the ledger, or tried to.
    pub fn has_appended(&self) -> bool {
        !self.lines.is_empty()
    }

    /// Appends `rows`, if the ledger's lock is free. Returns how many reached the kernel whole, and why the
    /// rest did not.
    pub fn append(&mut self, rows: &Rows) -> (usize, Result<(), Blocked>) {
        // On Windows a deleted file can keep its name for as long as it is open, so it must be closed first.
        let old_chain = if cfg!(windows) { self.close_last_file() } else { None };
        let mut ledger = match LockedLedger::try_lock(&self.location) {
            Ok(ledger) => ledger,
            Err(blocked) => return (0, Err(blocked)),
        };
        let mut closed_segments = self.progress.closed_segments;
        if self.progress.anchor.as_ref().is_none_or(|anchor| !anchor.holds_in(&ledger.file)) {
            closed_segments = segments::number(&ledger.file) - 1;
            // After `rotate`, the new file's opening row names the old one, and no notice is needed.
            if self.replaced.is_none()
                && closed_segments <= self.progress.closed_segments
                && let Some(own_chain) = self.progress.anchor.as_ref().map(|anchor| anchor.chain.clone())
            {
                // If the old file's end cannot be read, our own last row is the latest that is known of it.
                self.replaced = Some(old_chain.or_else(|| self.close_last_file()).unwrap_or(own_chain));
            }
        }
        let seq_before = self.progress.counts.seq;
        let (landed, result) = self.append_locked(&mut ledger, rows);
        if self.progress.counts.seq != seq_before {
            self.progress.closed_segments = closed_segments;
        }
        self.last_file = Some(ledger.unlock());
        (landed, result.map_err(Blocked::Io))
    }

    /// Appends rows for a caller that holds the lock. Returns how many of them landed.
    pub fn append_locked(&mut self, ledger: &mut LockedLedger, rows: &Rows) -> (usize, io::Result<()>) {
        let mut note = OpenNote::open(&self.location.path);
        if let Some(note) = &mut note
            && let Err(error) = self.declare_loss(ledger, note)
        {
            return (0, Err(error));
        }
        self.append_noting(ledger, rows, note.as_mut())
    }

    /// If the log has less than its note says, writes a `log_lost` notice that belongs to no session.
    pub(super) fn declare_loss(&self, ledger: &mut LockedLedger, note: &mut OpenNote) -> io::Result<()> {
        let Some(lost) = note.new_loss(&self.location.path, &ledger.file) else { return Ok(()) };
        let mut notice = Rows::default();
        lost.add_notice(clock::now(), &mut notice);
        note.unacknowledged = Some(lost);
        Self::without_session(self.location.clone()).append_noting(ledger, &notice, Some(note)).1
    }

    /// Appends `rows`, and brings the log's note up to date if any of them landed.
    pub(super) fn append_noting(
        &mut self,
        ledger: &mut LockedLedger,
        rows: &Rows,
        note: Option<&mut OpenNote>,
    ) -> (usize, io::Result<()>) {
        let (landed, result) = match self.write_notices(ledger) {
            Ok(()) => self.write(ledger, rows),
            Err(error) => (0, Err(error)),
        };
        self.progress.written = self.progress.written.saturating_add(landed as u64);
        if let Some((note, anchor)) = note.zip(self.progress.anchor.clone()).filter(|_| landed > 0) {
            note.update(&self.location.path, &ledger.file, anchor);
        }
        (landed, result)
    }

    /// Closes the file that was last appended to. Returns its last chain value, unless it has been emptied.
    fn close_last_file(&mut self) -> Option<ChainValue> {
        let file = self.last_file.take()?;
        if !files::still_named(&file, &self.location.path) {
            // The sync thread opens the ledger by its name, and so no longer reaches this file.
            let _ = files::sync(&file);
        }
        self.progress.anchor.as_ref().filter(|anchor| anchor.holds_in(&file))?;
        Some(tail::read(&file, file.metadata().ok()?.len()).ok()?.chain)
    }

    /// Writes the notices that the state of the file calls for. A `torn_line` must follow its lines directly.
    fn write_notices(&mut self, ledger: &mut LockedLedger) -> io::Result<()> {
        let mut notices = Rows::default();
        let torn = &ledger.tail.torn;
        if torn.lines > 0 {
            let notice = notices.push_notice(Notice::TornLine, clock::now()).number(Key::Length, torn.length);
            notice.digest(Key::Digest, &torn.digest()).number(Key::Lines, torn.lines);
        }
        if let Some(chain) = &self.replaced {
            notices
                .push_notice(Notice::LedgerReplaced, clock::now())
                .bytes(Key::PreviousChain, chain.as_bytes());
        }
        let (landed, result) = self.write(ledger, &notices);
        if landed == notices.len() {
            ledger.tail.torn = Default::default();
            self.replaced = None;
        }
        result
    }

    /// Returns how many of `rows` landed, and why the rest did not.
    fn write(&mut self, ledger: &mut LockedLedger, rows: &Rows) -> (usize, io::Result<()>) {
        let mut done = 0;
        while done < rows.len() {
            self.render(ledger, rows, done);
            let start = ledger.len;
            let result = ledger.write(&self.text);
            // A line that lacks only its LF is a row already, and the next writer ends it.
            let landed = self.lines.partition_point(|line| start + line.end as u64 <= ledger.len);
            if let Some(last) = self.lines[..landed].last() {
                let chain = Renderer::chain_of(&self.text[..last.end]);
                self.progress.anchor = Some(Anchor { offset: start + last.end as u64, chain });
                self.progress.counts = last.counts;
                self.progress.ended = last.evt == Event::SessionEnd;
            }
            done += landed;
            if result.is_err() {
                return (done, result);
            }
        }
        self.text.clear();
        self.text.shrink_to(2 * WRITE_SIZE);
        (done, Ok(()))
    }

    /// Fills `text` with about one write's worth of rows, from `first` on.
    fn render(&mut self, ledger: &mut LockedLedger, rows: &Rows, first: usize) {
        self.text.clear();
        self.lines.clear();
        if std::mem::take(&mut ledger.tail.lacks_newline) {
            self.text.push(b'\n');
        }
        let mut counts = self.progress.counts;
        for index in first..rows.len() {
            let (meta, fields) = rows.get(index);
            self.renderer.render((meta, fields), &mut ledger.tail.chain, &mut counts, &mut self.text);
            self.lines.push(RenderedLine { end: self.text.len() - 1, evt: meta.evt, counts });
            if self.text.len() >= WRITE_SIZE {
                break;
            }
        }
    }
}
