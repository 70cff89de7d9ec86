//! Finds the closed segments beside a ledger, and places in them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;

use super::location::GZIP;
use super::{Anchor, names};
use crate::format::segment::{FIRST_LINE_LIMIT, FirstLine, Opening};
use crate::format::time::{self, UnixMs};
use crate::os::files;

/// The numbers of the closed segments that stand beside `ledger`, in order.
pub fn list(ledger: &Path) -> Vec<u64> {
    let segments =
        files::list(files::folder(ledger)).into_iter().filter_map(|path| names::split_segment(&path));
    let is_own = |(name, _): &(PathBuf, u64)| name.file_name() == ledger.file_name();
    let mut numbers: Vec<_> = segments.filter(is_own).map(|(_, number)| number).collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// A closed segment's file. While `gzip` is at work there are two, and the plain one is whole.
pub fn find(ledger: &Path, number: u64) -> Option<PathBuf> {
    let plain = names::segment(ledger, number);
    let gzipped = names::gzipped(&plain);
    [plain, gzipped].into_iter().find(|path| path.exists())
}

/// Reads on into `start` until it holds all that [`FirstLine::of`] needs.
pub(super) fn read_first_line(reader: &mut impl Read, start: &mut Vec<u8>) -> io::Result<Option<FirstLine>> {
    let has_line = |start: &[u8]| start.trim_ascii_start().contains(&b'\n');
    while !has_line(start) && start.len() < 2 * FIRST_LINE_LIMIT {
        if reader.take(2 << 10).read_to_end(start)? == 0 {
            break;
        }
    }
    Ok(FirstLine::of(start))
}

/// The text of a file, plain or gzipped, from `offset` on.
pub fn text_from(mut file: &File, offset: u64) -> io::Result<Box<dyn BufRead + '_>> {
    let mut start = [0; GZIP.len()];
    if files::read_at(file, 0, &mut start).is_err() || start != GZIP {
        file.seek(SeekFrom::Start(offset))?;
        return Ok(Box::new(BufReader::new(file)));
    }
    file.rewind()?;
    let mut text = BufReader::new(MultiGzDecoder::new(BufReader::new(file)));
    io::copy(&mut (&mut text).take(offset), &mut io::sink())?;
    Ok(Box::new(text))
}

/// The row that opens a file. `None` for a log's first file, and for one that cannot be read.
pub fn opening(file: &File) -> Option<Opening> {
    first_line(file)?.opening
}

pub fn first_line(file: &File) -> Option<FirstLine> {
    read_first_line(&mut text_from(file, 0).ok()?, &mut Vec::new()).ok()?
}

/// The files beside a ledger that another program, such as `logrotate`, has made of it by renaming.
pub fn renamed_files(ledger: &Path) -> impl Iterator<Item = PathBuf> {
    files::list(files::folder(ledger)).into_iter().filter(move |path| {
        names::rotated_from(path).is_some_and(|from| from == ledger)
            && names::split_segment(path).is_none()
            && !names::is_sidecar(path)
    })
}

/// Which segment of its log a file is.
pub fn number(file: &File) -> u64 {
    opening(file).map_or(1, |opening| opening.segment)
}

/// The `ts` of a file's first row, other than its opening row and those that are dated after `now` by a wrong clock. `None` if
/// it has no such row.
pub fn first_own_time(file: &File, now: UnixMs) -> Option<UnixMs> {
    const LOOKED_AT: u64 = 64 << 10;
    #[derive(serde::Deserialize)]
    struct Dated {
        ts: String,
    }
    let opening = opening(file);
    let lines = text_from(file, 0).ok()?.take(LOOKED_AT).split(b'\n').map_while(Result::ok);
    let time_of = |line: Vec<u8>| time::parse(serde_json::from_slice::<Dated>(&line).ok()?.ts.as_bytes());
    // A row that is too far in to look at is taken to be as old as its file, and a file of unknown age to be from 1970.
    let is_long = file.metadata().ok()?.len() > LOOKED_AT;
    let opened = opening.as_ref().map(|opening| opening.time).filter(|&time| time <= now).unwrap_or(0);
    let mut times = lines.skip(opening.is_some().into()).filter_map(time_of);
    times.find(|&time| time <= now).or(is_long.then_some(opened))
}

/// The closed segments before the `active` one, newest first, as far back as none is missing.
pub fn closed_before(ledger: &Path, active: u64) -> impl Iterator<Item = (u64, File)> {
    let open = |number| Some((number, files::private().read(true).open(find(ledger, number)?).ok()?));
    (1..active).rev().map_while(open)
}

/// The closed segment that holds a row. It is none before `earliest`.
pub fn holding(ledger: &Path, anchor: &Anchor, earliest: u64, active: u64) -> Option<u64> {
    let holds = |file: &File| anchor.holds_in_text(|offset| text_from(file, offset));
    let mut closed = closed_before(ledger, active).take_while(|(number, _)| *number >= earliest);
    closed.find(|(_, file)| holds(file)).map(|(number, _)| number)
}

/// Takes back a rotation that was killed before its rename. The caller holds the ledger's lock.
///
/// Such a rotation may have given the active file its second name already, and the next row would then go into what
/// looks like a closed segment.
pub(super) fn undo_unfinished_rotation(ledger: &Path, active: &File) -> io::Result<()> {
    let next = names::next_segment(ledger);
    if !next.exists() {
        return Ok(());
    }
    let segment = names::segment(ledger, number(active));
    if files::still_named(active, &segment) {
        files::remove(&segment)?;
    }
    if !segment.exists() {
        files::remove(&names::checkpoint(&segment))?;
    }
    files::remove(&next)
}
