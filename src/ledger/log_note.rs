//! The note of how far the user's own log had come, by which a log that was deleted, cut or put back is noticed.
//!
//! It is kept in the [notes folder](elsewhere::notes_folder), away from the ledger. It catches accidents: whoever can write the
//! ledger can delete the note too. Each writer brings it up to date under the ledger's lock, and none syncs it.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, Write};
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::{Anchor, elsewhere, segments};
use crate::format::LostRows;
use crate::format::segment::{FirstLine, LogId};
use crate::format::time::{self, Period, UnixMs};
use crate::os::{clock, files, host};

/// No more of a ledger than this is read to count its rows, since other writers wait meanwhile. So a count can be too low.
const MOST_COUNTED: u64 = 16 << 20;
const LARGEST_NOTE: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Note {
    /// The format's version.
    note: u32,
    /// The host and the ledger are in the file's name as a hash, and here for people.
    host: String,
    ledger: String,
    log: LogId,
    /// The last row that was written, and the number of its segment.
    anchor: Anchor,
    segment: u64,
    /// The rows up to there, and when they were written.
    rows: u64,
    period: Period,
    unacknowledged: Option<LostRows>,
}

#[derive(Debug, thiserror::Error)]
#[error("its note {} cannot be read ({cause}), so a loss of rows would not show; delete that file, and a new one is begun", path.display())]
pub struct UnreadableNote {
    path: PathBuf,
    cause: io::Error,
}

/// `ledger` is an absolute path.
pub fn path(ledger: &Path) -> Option<PathBuf> {
    Some(elsewhere::notes_folder()?.join(elsewhere::stem(ledger) + ".json"))
}

/// From now on, every writer keeps a note of this ledger. It starts as an empty file.
pub fn begin(ledger: &Path) -> io::Result<()> {
    let Some(path) = path(ledger).filter(|path| !path.exists()) else { return Ok(()) };
    elsewhere::make_notes_folder(files::folder(&path))?;
    files::open_or_create(files::private().write(true), &path).map(drop)
}

/// For readers: what the ledger has lost, as far as the user has not acknowledged it.
pub fn unacknowledged_loss(ledger: &Path) -> Result<Option<LostRows>, UnreadableNote> {
    let Some(path) = path(ledger) else { return Ok(None) };
    let read = || match files::private().read(true).open(&path) {
        Err(error) if files::is_absent(&error) => Ok(Vec::new()),
        opened => read_text(&opened?),
    };
    let unreadable = |cause| UnreadableNote { path: path.clone(), cause };
    let mut text = read().map_err(unreadable)?;
    // A writer changes the note in place, so a single read could mix two states of it.
    while !text.is_empty() {
        let earlier = std::mem::replace(&mut text, read().map_err(unreadable)?);
        if earlier == text {
            let note: Note = serde_json::from_slice(&text).map_err(|error| unreadable(error.into()))?;
            return Ok(note.new_loss(ledger).or(note.unacknowledged));
        }
    }
    Ok(None)
}

fn read_text(file: &File) -> io::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(1 << 10);
    file.take(LARGEST_NOTE).read_to_end(&mut text)?;
    Ok(text)
}

/// A ledger's note, in the hands of the writer that holds the ledger's lock.
pub(super) struct OpenNote {
    file: File,
    /// The length of its text.
    len: usize,
    note: Option<Note>,
    pub unacknowledged: Option<LostRows>,
}

impl OpenNote {
    /// `None` if no note is kept of this ledger, or if this process could not write it.
    pub fn open(ledger: &Path) -> Option<Self> {
        let file = files::private().read(true).write(true).open(path(ledger)?).ok()?;
        let text = read_text(&file).ok()?;
        let note = serde_json::from_slice::<Note>(&text).ok();
        let unacknowledged = note.as_ref().and_then(|note| note.unacknowledged);
        Some(Self { file, len: text.len(), unacknowledged, note })
    }

    /// If the ledger has less than the note says: all that is then unacknowledged.
    pub fn new_loss(&self, ledger: &Path, active: &File) -> Option<LostRows> {
        self.note.as_ref().filter(|note| !note.anchor.holds_in(active))?.new_loss(ledger)
    }

    /// Notes that the active file now ends with the row at `anchor`. A note that stays behind raises no alarm, so errors are ignored.
    pub fn update(&mut self, ledger: &Path, active: &File, anchor: Anchor) {
        let earlier = self.note.take().filter(|note| note.anchor.holds_in(active));
        let Some(mut note) = earlier.or_else(|| Note::at_start_of(ledger, active)) else { return };
        note.rows += count_lines(active, note.anchor.offset, anchor.offset).unwrap_or(0);
        note.anchor = anchor;
        note.period = Period::whole_seconds(clock::now(), clock::now()).join(Some(note.period));
        note.unacknowledged = self.unacknowledged;
        // Padding leaves nothing of a longer text, and spares a truncation.
        let mut text = serde_json::to_vec(&note).unwrap_or_default();
        self.len = self.len.max(text.len() + 1);
        text.resize(self.len - 1, b' ');
        text.push(b'\n');
        let _ = self.file.rewind().and_then(|()| self.file.write_all(&text));
        self.note = Some(note);
    }
}

/// The line endings between two offsets.
fn count_lines(file: &File, from: u64, to: u64) -> io::Result<u64> {
    let mut text = vec![0; to.saturating_sub(from).min(MOST_COUNTED) as usize];
    files::read_at(file, from, &mut text)?;
    Ok(memchr::memchr_iter(b'\n', &text).count() as u64)
}

impl Note {
    /// A note of the first row of the active file, whose anchor is yet to be set.
    fn at_start_of(ledger: &Path, active: &File) -> Option<Self> {
        let mut start = Vec::new();
        let first =
            segments::read_first_line(&mut segments::text_from(active, 0).ok()?, &mut start).ok()??;
        let began = match &first.opening {
            Some(opening) => opening.earlier_period.first,
            None => start.split(|&byte| byte == b'\n').find_map(time_of).unwrap_or_else(clock::now),
        };
        Some(Self {
            note: 1,
            host: host::name(),
            ledger: ledger.to_string_lossy().into(),
            anchor: Anchor { offset: 0, chain: Default::default() },
            segment: first.segment(),
            rows: rows_before(&first) + 1,
            period: Period::whole_seconds(began, began),
            unacknowledged: None,
            log: first.log,
        })
    }

    /// `None` if the last noted row is still somewhere. Otherwise what is gone, with any earlier loss that is unacknowledged.
    fn new_loss(&self, ledger: &Path) -> Option<LostRows> {
        let mut kept: Option<Kept> = None;
        for path in possible_files(ledger) {
            let file = match files::private().read(true).open(&path) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return None,
                Err(_) => continue,
                Ok(file) => file,
            };
            let Some(first) = segments::first_line(&file) else { continue };
            let is_same_log = first.log == self.log;
            if self.anchor.holds_in(&file) || (is_same_log && first.segment() > self.segment) {
                return None;
            }
            // The active file is searched even if it begins otherwise: the check of its chain tells of such a change.
            if is_same_log || path == ledger {
                let found = self.search(&file, rows_before(&first))?;
                kept = kept.max(Some(found).filter(|_| is_same_log));
            }
        }
        let first = kept.and_then(|kept| kept.last_time).unwrap_or(self.period.first).min(self.period.last);
        let count = self.rows.saturating_sub(kept.map_or(0, |kept| kept.rows)).max(1);
        let period = Period::whole_seconds(first, self.period.last);
        Some(LostRows { count, period }.plus(self.unacknowledged))
    }

    /// What a file holds. `None` if the last noted row is among that, at whatever offset.
    fn search(&self, file: &File, mut rows: u64) -> Option<Kept> {
        let wanted = format!("\"chain\": \"{}\"", self.anchor.chain);
        let finder = memmem::Finder::new(&wanted);
        let mut last_time = None;
        for line in segments::text_from(file, 0).ok()?.split(b'\n').map_while(Result::ok) {
            if finder.find(&line).is_some() {
                return None;
            }
            rows += 1;
            last_time = time_of(&line).or(last_time);
        }
        Some(Kept { rows, last_time })
    }
}

/// How far a log that has lost its end still reaches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kept {
    rows: u64,
    last_time: Option<UnixMs>,
}

/// Where a log's last row may honestly be: in the active file, in the newest segment, or in a file that another program has rotated.
fn possible_files(ledger: &Path) -> impl Iterator<Item = PathBuf> {
    let others = std::iter::once_with(move || {
        let newest = segments::list(ledger).pop().and_then(|number| segments::find(ledger, number));
        Vec::from_iter(newest.into_iter().chain(segments::renamed_files(ledger)))
    });
    std::iter::once(ledger.into()).chain(others.flatten())
}

fn rows_before(first: &FirstLine) -> u64 {
    first.opening.as_ref().map_or(0, |opening| opening.before.rows)
}

/// The `ts` of a row as we write it, which is last but for the chain value.
fn time_of(line: &[u8]) -> Option<UnixMs> {
    const LABEL: &[u8] = b"\"ts\": \"";
    time::parse(line[memmem::rfind(line, LABEL)? + LABEL.len()..].split(|&byte| byte == b'"').next()?)
}
