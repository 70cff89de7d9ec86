//! Finds the place in a machine's log from which its collector needs the rest, and reads on from there.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::format::chain::content;
use crate::format::merkle;
use crate::format::segment::{FIRST_LINE_LIMIT, FirstLine, LogId};
use crate::format::shipment::{LARGEST_BODY, LARGEST_MESSAGE, Position};
use crate::json::strip_bom;
use crate::ledger::segments;
use crate::os::files;

/// About this many bytes of rows go into one shipment.
const ROWS_IN_A_SHIPMENT: usize = LARGEST_BODY / 2;
/// The longest line that is shipped. It leaves a message room for its request and for some frames.
const LONGEST_LINE: u64 = (LARGEST_MESSAGE - 2 * LARGEST_BODY) as u64;

/// One file of a log. It stays open, so its last rows can be shipped even after the agent has deleted it.
pub struct Source {
    file: File,
    path: PathBuf,
    first: FirstLine,
}

/// How closely a file is compared with what the collector has of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// Comparing the last bytes shows a truncation, a rollback and a new chain.
    LastBytes,
    /// Comparing every line also shows a row that was edited in place.
    EveryLine,
}

/// What to ship next.
pub enum Next {
    /// The rest of a file, for the collector's log with this number.
    Rest(usize, Source),
    /// A file that follows all that the log with this number has.
    Segment(usize, Source),
    /// A file that goes on with none of the collector's logs.
    NewLog(Source),
}

impl Source {
    /// `None` if there is no such file, or it has no whole line.
    fn open(path: PathBuf) -> io::Result<Option<Self>> {
        let mut file = match files::private().read(true).open(&path) {
            Err(error) if files::is_absent(&error) => return Ok(None),
            opened => opened?,
        };
        if path.extension().is_some_and(|extension| extension == "gz") {
            let mut plain = tempfile::tempfile()?;
            io::copy(&mut segments::text_from(&file, 0)?, &mut plain)?;
            file = plain;
        }
        let first = FirstLine::of(&read_lines(&file, 0, FIRST_LINE_LIMIT)?.0);
        Ok(first.map(|first| Self { file, path, first }))
    }

    /// Whether rows may still be added to it.
    pub fn is_active_file_of(&self, ledger: &Path) -> bool {
        self.path == ledger && files::still_named(&self.file, ledger)
    }

    pub fn has_earlier_segments(&self) -> bool {
        self.first.segment() > 1
    }

    pub fn has(&self, position: &Position, comparison: Comparison) -> io::Result<bool> {
        let is_there = (&self.first.log, self.first.segment()) == (&position.id, position.segment)
            && position.offset <= self.file.metadata()?.len()
            && files::bytes_before(&self.file, position.offset)? == position.last_bytes;
        if !is_there || comparison == Comparison::LastBytes {
            return Ok(is_there);
        }
        let mut tree =
            self.first.opening.as_ref().map(|opening| opening.before.tree.clone()).unwrap_or_default();
        (&self.file).rewind()?;
        for (index, line) in
            BufReader::with_capacity(256 << 10, (&self.file).take(position.offset)).split(b'\n').enumerate()
        {
            let line = line?;
            content(if index == 0 { strip_bom(&line) } else { &line })
                .into_iter()
                .for_each(|line| tree.push(merkle::leaf(line)));
        }
        Ok(tree == position.through.tree)
    }

    /// As much of the file as shows which log it is. That is on this machine's disk on return.
    pub fn first_lines(&self) -> io::Result<Vec<u8>> {
        let lines = read_lines(&self.file, 0, FIRST_LINE_LIMIT)?.0;
        let _ = files::sync_file(&self.path);
        Ok(lines)
    }

    /// The next whole lines from an offset on, and whether they are the file's last. They are on this machine's disk on return,
    /// or else a power cut would look like a roll-back.
    pub fn lines_from(&self, offset: u64) -> io::Result<(Vec<u8>, bool)> {
        let (lines, are_last) = read_lines(&self.file, offset, ROWS_IN_A_SHIPMENT)?;
        if !lines.is_empty() {
            // The rows are better shipped unsynced than not at all.
            let _ = files::sync_file(&self.path);
        }
        Ok((lines, are_last))
    }
}

fn read_lines(mut file: &File, offset: u64, size: usize) -> io::Result<(Vec<u8>, bool)> {
    file.seek(SeekFrom::Start(offset))?;
    let mut reader = BufReader::with_capacity(64 << 10, file).take(LONGEST_LINE);
    let lines = files::whole_lines(&mut reader, size)?;
    if lines.is_empty() && reader.limit() == 0 {
        return Err(io::Error::other(format!(
            "it has a line of over {} MiB, which no collector takes",
            LONGEST_LINE >> 20
        )));
    }
    let are_last = lines.len() < size && reader.limit() > 0;
    Ok((lines, are_last))
}

/// `held` is what the collector has of the ledger. `None` if the ledger has no active file with a row, and nothing else is owed.
pub fn locate(ledger: &Path, held: &[(usize, Position)], comparison: Comparison) -> io::Result<Option<Next>> {
    // The active file is opened first, so that a rotation meanwhile leaves no segment out.
    let active = Source::open(ledger.into())?;
    let closed = segments::list(ledger);
    let newest = closed.last().and_then(|&number| segments::find(ledger, number));
    let newest = newest.and_then(|path| segments::first_line(&File::open(path).ok()?)).map(|first| first.log);
    // Closed segments that have lost their active file may still have rows to ship.
    if let Some(id) = newest.filter(|id| active.as_ref().is_none_or(|active| active.first.log != *id))
        && let Some(next) =
            (LocalLog { ledger, id, closed: closed.clone(), active: None }).next(held, comparison)?
    {
        return Ok(Some(next));
    }
    let Some(active) = active else { return Ok(None) };
    let closed = closed.into_iter().filter(|&number| number < active.first.segment()).collect();
    LocalLog { ledger, id: active.first.log.clone(), closed, active: Some(active) }.next(held, comparison)
}

/// The files that a machine has of one log.
struct LocalLog<'a> {
    ledger: &'a Path,
    id: LogId,
    closed: Vec<u64>,
    active: Option<Source>,
}

impl LocalLog<'_> {
    /// `None` if the log has no active file, and the collector has all its closed segments.
    fn next(&self, held: &[(usize, Position)], comparison: Comparison) -> io::Result<Option<Next>> {
        // A clone's log may be the start of ours. So of the logs that this one extends, the longest is meant.
        let mut held = Vec::from_iter(held.iter().filter(|(_, position)| position.id == self.id));
        held.sort_by_key(|(number, position)| Reverse((position.segment, position.offset, *number)));
        for (number, position) in held {
            let mut later = self.first_from(position.segment)?;
            if let Some(own) = later.take_if(|file| file.first.segment() == position.segment) {
                if !own.has(position, comparison)? {
                    continue;
                }
                if own.path == self.ledger || !read_lines(&own.file, position.offset, 1)?.0.is_empty() {
                    return Ok(Some(Next::Rest(*number, own)));
                }
                later = self.first_from(position.segment + 1)?;
                if later.is_none() {
                    return Ok(None);
                }
            }
            if let Some(later) = later {
                let follows =
                    later.first.opening.as_ref().is_some_and(|opening| position.is_followed_by(opening));
                return Ok(Some(if follows { Next::Segment(*number, later) } else { Next::NewLog(later) }));
            }
        }
        Ok(self.first_from(1)?.map(Next::NewLog))
    }

    /// The first of the log's files that is this segment or a later one.
    fn first_from(&self, segment: u64) -> io::Result<Option<Source>> {
        for &number in self.closed.iter().filter(|&&number| number >= segment) {
            let found = segments::find(self.ledger, number).map(Source::open).transpose()?.flatten();
            if let Some(found) =
                found.filter(|found| (&found.first.log, found.first.segment()) == (&self.id, number))
            {
                return Ok(Some(found));
            }
        }
        let Some(active) = self.active.as_ref().filter(|active| active.first.segment() >= segment) else {
            return Ok(None);
        };
        Ok(Some(Source {
            file: active.file.try_clone()?,
            path: active.path.clone(),
            first: active.first.clone(),
        }))
    }
}
