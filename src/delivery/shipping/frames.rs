//! Gathers the sealed payloads that go with some rows. They are shipped before those rows, as they were written before them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::Path;

use uuid::Uuid;

use crate::format::Event;
use crate::format::shipment::{LARGEST_BODY, LARGEST_MESSAGE, MOST_SIDE_FILES};
use crate::ledger::read::ChainWalk;
use crate::ledger::shipped::SideFileMark;
use crate::ledger::{names, sealed};
use crate::os::files;

/// Frames share a shipment with its rows up to this many bytes, which keeps it within one request.
const BESIDE_ROWS: usize = LARGEST_BODY / 4;
const ALONE: usize = LARGEST_BODY * 3 / 4;

/// A larger frame fits no message, and is left out.
const LARGEST_FRAME: u64 = (LARGEST_MESSAGE - LARGEST_BODY) as u64;

pub type Marks = BTreeMap<String, SideFileMark>;

/// The sessions of some rows.
#[derive(Default)]
pub struct Sessions {
    /// The sessions whose side files are still to be read.
    due: BTreeSet<Uuid>,
    pub ended: Vec<String>,
}

/// The frames of one shipment.
#[derive(Default)]
pub struct Frames {
    pub bytes: Vec<u8>,
    pub side_files: Vec<(String, usize)>,
    /// How far the collector has each side file once it has taken these frames.
    pub marks: Marks,
}

impl Sessions {
    pub fn of<'a>(ledger: &Path, texts: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut sessions = Self::default();
        if !names::sealed_folder(ledger).exists() {
            return sessions;
        }
        for text in texts {
            ChainWalk::new(false).feed(text, &mut |line| {
                let session = line.row.and_then(|row| Uuid::try_parse_ascii(row.session_id()?).ok());
                sessions.due.extend(session);
                let has_ended = line.row.is_some_and(|row| row.evt() == Some(Event::SessionEnd));
                sessions.ended.extend(session.filter(|_| has_ended).map(|session| session.to_string()));
            });
        }
        sessions
    }

    /// The next frames after `marks`, and whether they are the last and few enough to go with the rows.
    pub fn next_frames(&mut self, ledger: &Path, marks: &Marks) -> io::Result<(Frames, bool)> {
        let mut frames = Frames::default();
        while let Some(session) = self.due.first().filter(|_| frames.side_files.len() < MOST_SIDE_FILES) {
            let session = session.to_string();
            let path = names::side_file(&names::sealed_folder(ledger), &session);
            // The collector finds out by itself that a payload is missing, and the rows must not wait for it.
            let file = files::private().read(true).open(path).ok();
            if let Some(file) = file
                && !frames.add(&file, marks.get(&session), session)?
            {
                break;
            }
            self.due.pop_first();
        }
        let goes_with_rows = self.due.is_empty() && frames.bytes.len() <= BESIDE_ROWS;
        Ok((frames, goes_with_rows))
    }
}

impl Frames {
    /// Adds a side file's frames from its mark on, as far as there is room. Returns whether it has reached the file's end.
    fn add(&mut self, file: &File, mark: Option<&SideFileMark>, session: String) -> io::Result<bool> {
        let (start, len) = (self.bytes.len(), file.metadata()?.len());
        // A file that `erase` or `prune` has rewritten is sent again, and the collector takes only the frames that are new to it.
        let mut offset = mark.filter(|mark| mark.holds_in(file)).map_or(0, |mark| mark.len);
        let mut is_at_end = true;
        while let Some(found) = sealed::next_frame(file, offset, len)? {
            if !self.bytes.is_empty()
                && self.bytes.len() as u64 + (found.range.end - found.range.start) > ALONE as u64
            {
                is_at_end = false;
                break;
            }
            if found.range.end - found.range.start <= LARGEST_FRAME {
                self.bytes.append(&mut sealed::read_range(file, &found.range)?);
            }
            offset = found.range.end;
        }
        if self.bytes.len() > start {
            self.side_files.push((session.clone(), self.bytes.len() - start));
            self.marks.insert(
                session,
                SideFileMark { len: offset, last_bytes: files::bytes_before(file, offset)? },
            );
        }
        Ok(is_at_end)
    }
}
