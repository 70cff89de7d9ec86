//! Works out what a session still owes: from its in-flight file, and from the ledger after the last mark.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use memchr::memmem::Finder;
use serde::de::DeserializeOwned;

use super::record::VERSION;
use super::{Header, SavedProgress, SessionOwner};
use crate::format::{Event, Fields, Key, Notice, RowHead, RowId, Rows, Status, Via};
use crate::json::{Canon, Scanner, Value};
use crate::ledger::Anchor;
use crate::os::files;

pub struct SavedSession {
    pub header: Header,
    /// Rows that are owed, with the fields known so far.
    pub open: BTreeMap<RowId, Fields>,
    /// Finished rows that are not in the ledger.
    pub waiting: Rows,
    pub(in crate::ledger) mark: SavedProgress,
    /// The length of the file's whole lines.
    pub(in crate::ledger) len: u64,
}

fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

fn decode<T: DeserializeOwned>(value: Option<Value>) -> Option<T> {
    serde_json::from_slice(value?.raw()).ok()
}

impl SavedSession {
    /// Reads an in-flight file and its ledger, and changes neither. `None` if its session never began.
    pub fn read(mut file: &File, ledger: &Path) -> io::Result<Option<Self>> {
        file.rewind()?;
        let (mut reader, mut line) = (BufReader::new(file), Vec::new());
        reader.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Ok(None);
        }
        let (mut scanner, mut canon) = (Scanner::default(), Canon::default());
        let version: Option<u32> = decode(scanner.scan(&line).ok().and_then(|header| header.get("inflight")));
        if version.is_some_and(|version| version > VERSION) {
            return Err(damaged("a newer release wrote it"));
        }
        let header = serde_json::from_slice(&line).map_err(|_| damaged("its first line is damaged"))?;
        let mut state = Self {
            header,
            open: Default::default(),
            waiting: Default::default(),
            mark: Default::default(),
            len: line.len() as u64,
        };
        let mut rows = BTreeMap::new();
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                break;
            }
            state.len += line.len() as u64;
            // A power cut can leave lines that say nothing. Those around them still count.
            if let Ok(record) = scanner.scan(&line) {
                state.apply(record, &mut rows, &mut canon);
            }
        }
        state.mark.closed.clear();
        // A hook saves each row before it writes it, so with none waiting, none can have landed unseen.
        if state.header.owner == SessionOwner::Process || !rows.is_empty() {
            state.catch_up(ledger)?;
        }
        for (head, fields) in rows.split_off(&state.mark.progress.written).into_values() {
            state.waiting.push(head.evt, head.time, head.row_id).extend(fields.all());
        }
        Ok(Some(state).filter(|state| state.mark.progress.counts.seq > 0 || !state.waiting.is_empty()))
    }

    fn apply(&mut self, record: Value, rows: &mut BTreeMap<u64, (RowHead, Fields)>, canon: &mut Canon) {
        let mut fields =
            || record.get("fields").map(|object| Fields::from_object(object, canon)).unwrap_or_default();
        if let Some(row_id) = decode(record.get("open")) {
            self.open.insert(row_id, fields());
        } else if let (Some(ordinal), Some(head)) =
            (decode(record.get("row")), decode::<RowHead>(record.get("head")))
        {
            head.row_id.and_then(|row_id| self.open.remove(&row_id));
            rows.insert(ordinal, (head, fields()));
        } else if let Some(mark) = decode::<SavedProgress>(record.get("mark")) {
            mark.closed.iter().for_each(|row_id| drop(self.open.remove(row_id)));
            *rows = rows.split_off(&mark.progress.written);
            self.mark = mark;
        }
    }

    /// Counts the session's rows that reached the ledger after the mark was made.
    fn catch_up(&mut self, ledger: &Path) -> io::Result<()> {
        let mut file = match files::private().read(true).open(ledger) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        let anchor = self.mark.progress.anchor.as_ref().filter(|anchor| anchor.holds_in(&file));
        let mut offset = file.seek(SeekFrom::Start(anchor.map_or(0, |anchor| anchor.offset)))?;
        let id = self.header.common.id().to_owned();
        let id_key = if self.header.common.run.is_some() { Key::Run } else { Key::Session };
        let (finder, mut scanner) = (Finder::new(&id), Scanner::default());
        let (mut reader, mut line) = (BufReader::with_capacity(256 << 10, file), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 {
            let row = finder.find(&line).and_then(|_| scanner.scan(&line).ok());
            if let Some(row) = row.filter(|row| row.get(id_key.name()).is_some_and(|found| found.is(&id))) {
                self.landed(row, offset);
            }
            offset += line.len() as u64;
            line.clear();
        }
        Ok(())
    }

    fn landed(&mut self, row: Value, offset: u64) -> Option<()> {
        let word = |key: Key| row.get(key.name())?.bytes();
        let number = |key: Key| u64::try_from(row.get(key.name())?.integer()?).ok();
        let progress = &mut self.mark.progress;
        progress.counts.seq = number(Key::Seq).filter(|&seq| seq > progress.counts.seq)?;
        let chain = String::from_utf8_lossy(&word(Key::Chain)?).into_owned();
        progress.anchor = Some(Anchor { offset: offset + row.span().end as u64, chain });
        let notice = word(Key::Kind).and_then(|kind| Notice::from_word(&kind));
        if !matches!(notice, Some(Notice::TornLine | Notice::LedgerReplaced)) {
            progress.written = progress.written.saturating_add(1);
        }
        let row_id = match Event::from_word(&word(Key::Evt)?)? {
            Event::ToolCall => {
                progress.counts.add_call(word(Key::Status).and_then(|status| Status::from_word(&status)));
                RowId::Call(number(Key::Call)?)
            }
            Event::McpRequest | Event::McpInitialize | Event::ToolsList => {
                RowId::Request(number(Key::Request)?)
            }
            Event::ToolOutcome if Via::from_word(&word(Key::Via)?) == Some(Via::Task) => {
                RowId::Outcome(number(Key::Call)?)
            }
            evt => {
                progress.ended = evt == Event::SessionEnd;
                return None;
            }
        };
        self.open.remove(&row_id)?;
        self.mark.closed.push(row_id);
        Some(())
    }
}
