//! Works out what a session still owes its ledger.
//!
//! The ledger and the in-flight file cannot change in one step, so the ledger may be ahead of the file's last
//! mark. Replaying the file, and then the ledger from that mark on, gives the session's true state.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::path::Path;

use foldhash::HashSet;
use memchr::memmem::Finder;
use serde::de::DeserializeOwned;

use super::lines::{ALL_SAVED, Header, SavedProgress, SessionOwner, VERSION};
use crate::format::{
    ChainValue, EndReason, Event, Fields, Key, Notice, OpenRow, OpenRows, RowBuilder, RowId, RowMeta, Rows,
    Status, Via,
};
use crate::json::{Canon, Scanner, Value};
use crate::ledger::spool::{self, Leftover, Unread};
use crate::ledger::{Anchor, segments};
use crate::os::{files, host};

/// A session as its last owner left it.
pub struct SavedSession {
    pub header: Header,
    pub open: OpenRows,
    /// Finished rows that are not in the ledger.
    pub waiting: Rows,
    /// Brought up to date with the ledger.
    pub mark: SavedProgress,
    /// The length of the file's whole lines.
    pub len: u64,
    /// If its recorder is gone, each call that reached the server is in the ledger, in this file or in `unread`.
    pub all_saved: bool,
    pub unread: Option<Unread>,
    /// The rows that were opened or finished after the last mark. Some may be of requests in `unread`.
    pub after_mark: HashSet<RowId>,
    /// The session's recorder still holds its spool. If the in-flight file's lock is free, the file is only a copy.
    pub is_spool_in_use: bool,
    /// The oldest segment that had to be read to learn all this, if any had.
    pub first_needed_segment: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("a newer release wrote it")]
    Newer,
    #[error("its first line is damaged")]
    BadHeader,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl SavedSession {
    /// Reads an in-flight file and its ledger, and changes neither. `None` if its session never began.
    pub fn read(file: &File, ledger: &Path) -> Result<Option<Self>, ReplayError> {
        Self::read_if(file, ledger, |_| true)
    }

    /// Like [`Self::read`], but also `None` if the file has no open call. Then the ledger need not be read.
    pub fn read_if_calls_open(file: &File, ledger: &Path) -> Result<Option<Self>, ReplayError> {
        Self::read_if(file, ledger, |replay| replay.open.keys().any(|id| matches!(id, RowId::Call(_))))
    }

    fn read_if(
        mut file: &File,
        ledger: &Path,
        is_wanted: fn(&Replay) -> bool,
    ) -> Result<Option<Self>, ReplayError> {
        file.rewind()?;
        let mut reader = BufReader::new(file);
        let mut line = Vec::new();
        if !read_whole_line(&mut reader, &mut line)? {
            return Ok(None);
        }
        let header = parse_header(&line)?;
        let mut len = line.len() as u64;
        let mut replay = Replay::default();
        let mut scanner = Scanner::default();
        let mut all_saved = false;
        while read_whole_line(&mut reader, &mut line)? {
            len += line.len() as u64;
            all_saved = line == ALL_SAVED;
            // A power cut can leave a line of junk. The lines around it still count.
            if let Ok(object) = scanner.scan(&line) {
                replay.apply_line(object);
            }
        }
        if !is_wanted(&replay) {
            return Ok(None);
        }
        // If the owner saves each row before it writes it, only a waiting row can have landed after the mark.
        if !(header.owner.saves_before_writing() && replay.waiting.is_empty()) {
            replay.catch_up(&header, ledger)?;
        }

        let Replay { mark, first_needed_segment, after_mark, .. } = replay;
        let mut open = OpenRows::default();
        for (id, fields) in replay.open {
            open.insert(OpenRow::new(id, RowBuilder::from_saved(fields)));
        }
        let mut waiting = Rows::default();
        for (meta, fields) in replay.waiting.split_off(&mark.progress.written).into_values() {
            waiting.push(meta.evt, meta.time, meta.row_id).extend(fields.all());
        }
        let has_begun = mark.progress.counts.seq > 0 || !waiting.is_empty();
        all_saved |= header.boot.is_some() && header.boot == host::boot_id();
        let leftover = match mark.totals.spool {
            None => Leftover::Missing,
            Some(position) => spool::find(header.common.id(), &file.metadata()?, position),
        };
        let is_spool_in_use = matches!(leftover, Leftover::InUse);
        let unread = if let Leftover::Found(unread) = leftover { Some(unread) } else { None };
        all_saved |= unread.is_some();
        Ok(has_begun.then_some(Self {
            header,
            open,
            waiting,
            mark,
            len,
            all_saved,
            unread,
            after_mark,
            is_spool_in_use,
            first_needed_segment,
        }))
    }

    /// Why the session ends if its owner does not come back.
    pub fn reason_when_gone(&self) -> EndReason {
        let has_only_begun = self.mark.progress.written.saturating_add(self.waiting.len() as u64) <= 1;
        let is_idle = (has_only_begun || self.mark.totals.between_turns) && self.open.iter().len() == 0;
        match self.header.owner {
            SessionOwner::Process => EndReason::RecorderKilled,
            SessionOwner::Harness if is_idle => EndReason::HarnessIdle,
            SessionOwner::Harness => EndReason::Abandoned,
        }
    }

    /// Whether the ledger has all that the session saw, and lacks only its `session_end`.
    pub fn lacks_only_its_end(&self) -> bool {
        let has_read_all = self.unread.as_ref().is_none_or(|unread| unread.chunks.is_empty());
        let has_missed_nothing =
            (self.all_saved && has_read_all) || self.reason_when_gone() == EndReason::HarnessIdle;
        let has_gaps_to_declare = self.mark.totals.gaps.any_call_unlogged() || self.mark.totals.unlogged > 0;
        has_missed_nothing && !has_gaps_to_declare && self.waiting.is_empty() && self.open.iter().len() == 0
    }
}

/// False at the end of the file. A last line without its LF was cut short, and does not count.
fn read_whole_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    reader.read_until(b'\n', line)?;
    Ok(line.ends_with(b"\n"))
}

fn parse_header(line: &[u8]) -> Result<Header, ReplayError> {
    let found = decode::<u32>(Scanner::default().scan(line).ok().and_then(|header| header.get("inflight")));
    if found.is_some_and(|found| found > VERSION) {
        return Err(ReplayError::Newer);
    }
    serde_json::from_slice(line).map_err(|_| ReplayError::BadHeader)
}

fn decode<T: DeserializeOwned>(value: Option<Value>) -> Option<T> {
    serde_json::from_slice(value?.raw()).ok()
}

#[derive(Default)]
struct Replay {
    open: BTreeMap<RowId, Fields>,
    /// By the number of the session's rows that come before each.
    waiting: BTreeMap<u64, (RowMeta, Fields)>,
    mark: SavedProgress,
    after_mark: HashSet<RowId>,
    first_needed_segment: Option<u64>,
    canon: Canon,
}

impl Replay {
    fn apply_line(&mut self, line: Value) {
        let mut fields = || {
            line.get("fields").map(|object| Fields::from_object(object, &mut self.canon)).unwrap_or_default()
        };
        if let Some(id) = decode(line.get("open")) {
            self.open.insert(id, fields());
            self.after_mark.insert(id);
        } else if let (Some(number), Some(meta)) =
            (decode(line.get("row")), decode::<RowMeta>(line.get("head")))
        {
            if let Some(id) = meta.row_id {
                self.open.remove(&id);
                self.after_mark.insert(id);
            }
            self.waiting.insert(number, (meta, fields()));
        } else if let Some(mut mark) = decode::<SavedProgress>(line.get("mark")) {
            for id in mark.closed.drain(..) {
                self.open.remove(&id);
            }
            self.waiting = self.waiting.split_off(&mark.progress.written);
            self.mark = mark;
            self.after_mark.clear();
        }
    }

    /// Counts the session's rows that reached the ledger after the last mark.
    fn catch_up(&mut self, header: &Header, ledger: &Path) -> io::Result<()> {
        let active = files::if_found(files::private().read(true).open(ledger))?;
        if let Some((renamed, offset)) = self.mark_in_renamed_file(ledger, active.as_ref()) {
            self.read_landed(header, &renamed, segments::number(&renamed), offset)?;
        }
        let Some(active) = active else { return Ok(()) };
        let newest = segments::number(&active);
        let (first, mut offset) = self.place_of_mark(ledger, &active, newest);
        self.first_needed_segment = Some(first);
        for segment in first..newest {
            let path = segments::find(ledger, segment).ok_or(io::ErrorKind::NotFound)?;
            self.read_landed(header, &File::open(path)?, segment, std::mem::take(&mut offset))?;
        }
        self.read_landed(header, &active, newest, offset)
    }

    /// The file and the offset of the mark's last row, if another program has renamed that file since.
    fn mark_in_renamed_file(&self, ledger: &Path, active: Option<&File>) -> Option<(File, u64)> {
        let anchor = self.mark.progress.anchor.as_ref();
        let anchor = anchor.filter(|anchor| active.is_none_or(|active| !anchor.holds_in(active)))?;
        let mut renamed =
            segments::renamed_files(ledger).filter_map(|path| files::private().read(true).open(path).ok());
        Some((renamed.find(|file| anchor.holds_in(file))?, anchor.offset))
    }

    /// The segment and the offset after which the mark may not know of the session's rows.
    fn place_of_mark(&self, ledger: &Path, active: &File, newest: u64) -> (u64, u64) {
        let progress = &self.mark.progress;
        let earliest = progress.closed_segments.saturating_add(1);
        if let Some(anchor) = &progress.anchor {
            if anchor.holds_in(active) {
                return (newest, anchor.offset);
            }
            if let Some(segment) = segments::holding(ledger, anchor, earliest, newest) {
                return (segment, anchor.offset);
            }
        }
        // The session has no row that the mark knows of, or the ledger has been replaced. Whole files are read then, back
        // to the one that was active when its first row was made.
        let made = self.waiting.get(&0).map(|(meta, _)| meta.time);
        let began_earlier = |file: &File| {
            made.zip(segments::opening(file)).is_some_and(|(made, opening)| opening.time + 1000 <= made)
        };
        let mut first = newest;
        let mut is_far_enough = began_earlier(active);
        for (segment, file) in segments::closed_before(ledger, newest) {
            if is_far_enough || segment < earliest {
                break;
            }
            first = segment;
            is_far_enough = began_earlier(&file);
        }
        (first, 0)
    }

    fn read_landed(&mut self, header: &Header, file: &File, segment: u64, mut offset: u64) -> io::Result<()> {
        let id = header.common.id();
        let id_key = if header.common.run.is_some() { Key::Run } else { Key::Session };
        let finder = Finder::new(id);
        let mut scanner = Scanner::default();
        let mut reader = BufReader::with_capacity(256 << 10, segments::text_from(file, offset)?);
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 {
            // Searching for the id first spares parsing the rows of other sessions.
            if finder.find(&line).is_some()
                && let Ok(row) = scanner.scan(&line)
                && row.get(id_key.name()).is_some_and(|found| found.is(id))
            {
                self.apply_landed(row, segment, offset);
            }
            offset += line.len() as u64;
            line.clear();
        }
        Ok(())
    }

    /// Takes one of the session's rows, whose line starts at `offset` in a segment.
    fn apply_landed(&mut self, row: Value, segment: u64, offset: u64) {
        let progress = &mut self.mark.progress;
        let seq = number(row, Key::Seq).filter(|&seq| seq > progress.counts.seq);
        let (Some(seq), Some(chain)) = (seq, word(row, Key::Chain, |chain| Some(ChainValue::new(chain))))
        else {
            return;
        };
        let evt = word(row, Key::Evt, Event::from_word);
        progress.counts.seq = seq;
        progress.anchor = Some(Anchor { offset: offset + row.span().end as u64, chain });
        progress.closed_segments = segment - 1;
        progress.ended = evt == Some(Event::SessionEnd);
        if !matches!(word(row, Key::Kind, Notice::from_word), Some(Notice::TornLine | Notice::LedgerReplaced))
        {
            progress.written = progress.written.saturating_add(1);
        }
        if evt == Some(Event::ToolCall) {
            progress.counts.add_call(word(row, Key::Status, Status::from_word));
        }
        if let Some(id) = evt.and_then(|evt| row_id(row, evt)) {
            self.after_mark.insert(id);
            self.mark.closed.extend(self.open.remove(&id).map(|_| id));
        }
    }
}

/// The id that a row in the ledger had while it was open, if it ever was.
fn row_id(row: Value, evt: Event) -> Option<RowId> {
    match evt {
        Event::ToolCall => number(row, Key::Call).map(RowId::Call),
        Event::McpRequest | Event::McpInitialize | Event::ToolsList => {
            number(row, Key::Request).map(RowId::Request)
        }
        Event::ToolOutcome => number(row, Key::Call)
            .filter(|_| word(row, Key::Via, Via::from_word) == Some(Via::Task))
            .map(RowId::Outcome),
        Event::ModelCall => number(row, Key::Exchange).map(RowId::Exchange),
        Event::SessionBegin
        | Event::ToolProposed
        | Event::ToolResult
        | Event::SessionEnd
        | Event::LedgerNotice
        | Event::UserPrompt
        | Event::AgentReply
        | Event::HarnessMessage
        | Event::TurnChanges
        | Event::ConfigChange
        | Event::Erasure
        | Event::Roster
        | Event::SegmentBegin
        | Event::Prune => None,
    }
}

fn number(row: Value, key: Key) -> Option<u64> {
    u64::try_from(row.get(key.name())?.integer()?).ok()
}

fn word<T>(row: Value, key: Key, parse: impl Fn(&[u8]) -> Option<T>) -> Option<T> {
    parse(&row.get(key.name())?.bytes()?)
}
