//! Appends one session's rows to a ledger that others may share, and declares what it finds wrong there.

use std::fs::File;

use super::locked::{Blocked, LockedLedger, last_chain_of};
use crate::format::chain::ChainValue;
use crate::format::{Common, Counts, Event, Key, Notice, Renderer, Rows};
use crate::ledger::Progress;
use crate::ledger::{Anchor, Location};
use crate::os::{clock, files};

/// Lines are gathered up to this size for one `write`.
const WRITE_SIZE: usize = 256 << 10;

pub struct Writer {
    pub location: Location,
    pub progress: Progress,
    renderer: Renderer,
    /// The file of the last turn, which may have been renamed or deleted since.
    last_file: Option<File>,
    /// The last chain value of a replaced ledger, until a notice of it has landed.
    replaced: Option<Vec<u8>>,
    text: Vec<u8>,
    lines: Vec<Rendered>,
}

/// A line in `text`, and the state of the session once it has landed.
struct Rendered {
    end: usize,
    evt: Event,
    counts: Counts,
    chain: ChainValue,
}

impl Writer {
    pub fn new(location: Location, common: &Common, progress: Progress) -> Self {
        let renderer = Renderer::new(common);
        Self {
            location,
            progress,
            renderer,
            last_file: None,
            replaced: None,
            text: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// Writes `rows` in one turn. `progress.written` grows by the number that reached the kernel whole.
    pub fn append(&mut self, rows: &Rows) -> Result<(), Blocked> {
        // On Windows a deleted file can keep its name for as long as it is open.
        let closed = if cfg!(windows) { self.close_last_file() } else { None };
        let mut turn = LockedLedger::try_take(&self.location, self.progress.anchor.as_ref())?;
        if turn.replaced && self.replaced.is_none() {
            let own = self.progress.anchor.as_ref().map(|anchor| anchor.chain.clone().into_bytes());
            self.replaced = closed.or_else(|| self.close_last_file()).or(own);
        }
        let outcome = self.declare(&mut turn).and_then(|()| {
            let (landed, outcome) = self.write(&mut turn, rows);
            self.progress.written = self.progress.written.saturating_add(landed as u64);
            outcome
        });
        self.last_file = Some(turn.finish());
        Ok(outcome?)
    }

    /// Closes the file of the last turn, and returns its last chain value if it is still whole.
    fn close_last_file(&mut self) -> Option<Vec<u8>> {
        let file = self.last_file.take()?;
        if !files::still_named(&file, &self.location.path) {
            // The periodic sync goes by name, and so no longer reaches this file.
            let _ = file.sync_data();
        }
        last_chain_of(&file, self.progress.anchor.as_ref()?)
    }

    /// Writes the notices that the state of the file calls for.
    fn declare(&mut self, turn: &mut LockedLedger) -> std::io::Result<()> {
        let mut notices = Rows::default();
        if let Some(torn) = turn.take_torn() {
            let notice = notices.push(Event::LedgerNotice, clock::now(), None);
            notice.text(Key::Kind, Notice::TornLine.word()).number(Key::Length, torn.length);
            notice.digest(Key::Digest, &torn.digest()).number(Key::Lines, torn.lines);
        }
        if let Some(chain) = &self.replaced {
            let notice = notices.push(Event::LedgerNotice, clock::now(), None);
            notice.text(Key::Kind, Notice::LedgerReplaced.word()).bytes(Key::PreviousChain, chain);
        }
        let (landed, outcome) = self.write(turn, &notices);
        if landed == notices.len() {
            self.replaced = None;
        }
        outcome
    }

    /// Returns how many of `rows` landed, and why the rest did not.
    fn write(&mut self, turn: &mut LockedLedger, rows: &Rows) -> (usize, std::io::Result<()>) {
        let mut done = 0;
        while done < rows.len() {
            self.render(turn, rows, done);
            let start = turn.len;
            let outcome = turn.write(&self.text);
            // A line that lacks only its LF is a row, and the next writer ends it.
            let landed = self.lines.partition_point(|line| start + line.end as u64 - 1 <= turn.len);
            if let Some(last) = self.lines[..landed].last() {
                let chain = String::from_utf8_lossy(&last.chain).into_owned();
                self.progress.anchor = Some(Anchor { offset: start + last.end as u64 - 1, chain });
                self.progress.counts = last.counts;
                self.progress.ended = last.evt == Event::SessionEnd;
            }
            done += landed;
            if outcome.is_err() {
                return (done, outcome);
            }
        }
        self.text.clear();
        self.text.shrink_to(2 * WRITE_SIZE);
        (done, Ok(()))
    }

    /// Fills `text` with about one write's worth of rows, from `first` on.
    fn render(&mut self, turn: &mut LockedLedger, rows: &Rows, first: usize) {
        self.text.clear();
        self.lines.clear();
        if std::mem::take(&mut turn.tail.unfinished) {
            self.text.push(b'\n');
        }
        let (previous, mut counts) = (&mut turn.tail.chain, self.progress.counts);
        for index in first..rows.len() {
            let row = rows.get(index);
            let chain = self.renderer.render(row, previous, &mut counts, &mut self.text);
            previous.clear();
            previous.extend_from_slice(&chain);
            self.lines.push(Rendered { end: self.text.len(), evt: row.0.evt, counts, chain });
            if self.text.len() >= WRITE_SIZE {
                break;
            }
        }
    }
}
