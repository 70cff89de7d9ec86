//! Finds rows by a search of bytes, which is many times as fast as a walk. It checks no chain, so it only tells a reader
//! which files are worth walking.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;

use super::source::{ReadError, Source};
use super::verify::ChainWalk;
use crate::format::Row;
use crate::ledger::{Location, segments};
use crate::os::parallel;

const BLOCK_SIZE: usize = 256 << 10;

/// The files of a log, each with the number of its segment: first the active file, which has none, and then the closed segments,
/// newest first.
pub fn files_newest_first(ledger: &Path) -> Vec<(Option<u64>, PathBuf)> {
    let real = Location::real_path(ledger);
    let closed = segments::list(&real).into_iter().rev();
    let closed = closed.filter_map(|number| Some((Some(number), segments::find(&real, number)?)));
    [(None, ledger.into())].into_iter().chain(closed).collect()
}

/// Searches `files` on all cores. Each gets a `T`, and `add` is shown that with each of its rows that holds one of `texts`, until
/// it breaks off. `goes_on` then takes each file's `T` in order, until it returns false.
pub fn search<T: Default + Send>(
    files: &[PathBuf],
    texts: &[String],
    add: impl Fn(&mut T, Row) -> ControlFlow<()> + Sync,
    mut goes_on: impl FnMut(T) -> bool + Send,
) -> Result<(), ReadError> {
    let finders: Vec<_> = texts.iter().map(Finder::new).collect();
    let search_file = |path: &Path, buffer: &mut Vec<u8>| {
        let (mut source, mut found) = (Source::open_closed(path)?, T::default());
        let mut walk = ChainWalk::new(false);
        while let block @ [_, ..] = source.next_block(buffer, BLOCK_SIZE)? {
            for line in finders.iter().flat_map(|finder| lines_with(finder, block)) {
                let mut flow = ControlFlow::Continue(());
                walk.feed(line, &mut |line| {
                    flow = line.row.into_iter().try_for_each(|row| add(&mut found, row))
                });
                if flow.is_break() {
                    return Ok(found);
                }
            }
        }
        Ok(found)
    };
    let mut workers =
        Vec::from_iter((0..parallel::threads_for(files.len())).map(|_| (Path::new(""), Vec::new(), None)));
    let mut files = files.iter();
    let mut outcome = Ok(true);
    parallel::in_order(
        &mut workers,
        |(path, ..)| files.next().map(|next| *path = next).is_some(),
        |(path, buffer, found)| *found = Some(search_file(path, buffer)),
        |(.., found)| {
            if let (Ok(true), Some(found)) = (&outcome, found.take()) {
                outcome = found.map(&mut goes_on);
            }
            matches!(outcome, Ok(true))
        },
    );
    outcome.map(drop)
}

fn lines_with<'a>(finder: &Finder, mut rest: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    std::iter::from_fn(move || {
        let hit = finder.find(rest).filter(|_| !rest.is_empty())?;
        let start = memchr::memrchr(b'\n', &rest[..hit]).map_or(0, |at| at + 1);
        let end = memchr::memchr(b'\n', &rest[hit..]).map_or(rest.len(), |at| hit + at + 1);
        let line = &rest[start..end];
        rest = &rest[end..];
        Some(line)
    })
}
