//! Hands the rows of some ledgers to a reader that takes each once, in order of time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::entry::Entry;
use super::filter::Filter;
use super::merge::{Checked, Merged, pending_entries};
use super::sieve::{PassedOver, Sieve};
use crate::ledger::pack;
use crate::ledger::read::log::{Cursor, Extent};
use crate::ledger::read::{Line, Opener};

#[expect(clippy::large_enum_variant, reason = "it is never stored")]
pub enum Arrival {
    Entry(Entry),
    PassedOver(PassedOver),
}

/// Goes on until `take` fails. Returns the verdicts, as [`Merged::verdicts`] does, and that failure.
///
/// One ledger is checked on all cores. Several, or a pipe, are read a little at a time.
pub fn stream<E: Send>(
    ledgers: &[PathBuf],
    filter: &Filter,
    read: Arc<AtomicU64>,
    mut take: impl FnMut(Arrival) -> Result<(), E> + Send,
) -> (Vec<Checked>, Result<(), E>) {
    match ledgers {
        [path] if path.is_file() && !pack::is_rows(path) => {
            stream_one(path.as_path().into(), filter, &Opener::of(ledgers, read), take)
        }
        _ => {
            let mut merged = Merged::new(ledgers, filter.period, read);
            let taken = merged.try_for_each(|entry| take(Arrival::Entry(entry)));
            (merged.verdicts(), taken)
        }
    }
}

fn stream_one<E: Send>(
    path: Arc<Path>,
    filter: &Filter,
    opener: &Opener,
    mut take: impl FnMut(Arrival) -> Result<(), E> + Send,
) -> (Vec<Checked>, Result<(), E>) {
    let checked = |read, log| vec![Checked { path: path.to_path_buf(), read, log }];
    let mut log = match Cursor::open(&path, opener, Extent::Period(filter.period).into()) {
        Ok(log) => log,
        Err(error) => return (checked(Err(error), Default::default()), Ok(())),
    };
    let mut sieve = Sieve::new(filter);
    let mut taken = Ok(());
    let read = log.visit_while(opener, |line: Line| {
        if taken.is_ok() {
            taken = match line.row.and_then(|row| sieve.pass_over(row)) {
                Some(call) => take(Arrival::PassedOver(call)),
                None => Entry::of(line, &path).map_or(Ok(()), |entry| take(Arrival::Entry(entry))),
            };
        }
        taken.is_ok()
    });
    if taken.is_err() && log.chain.breaks == 0 && log.report.faults.is_empty() {
        return (Vec::new(), taken);
    }
    if taken.is_ok() && read.is_ok() {
        taken = pending_entries(&log, &path).into_iter().map(Arrival::Entry).try_for_each(take);
    }
    (checked(read.map(|()| log.chain), log.report), taken)
}
