//! Hands the rows of some ledgers to a reader that takes each once, in order of time.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, mpsc};
use std::thread;

use super::entry::Entry;
use super::filter::Filter;
use super::merge::{Checked, Merged, pending_entries};
use super::sieve::{PassedOver, Sieve};
use crate::ledger::pack;
use crate::ledger::read::log::{Extent, LogWalk};
use crate::ledger::read::{Line, Opener, ReadError};

/// The rows of about this many bytes are handed over together.
const BATCH_BYTES: usize = 128 << 10;

pub enum Arrival {
    Entry(Box<Entry>),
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
            let taken = merged.try_for_each(|entry| take(Arrival::Entry(entry.into())));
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
    let mut log = match LogWalk::open(&path, opener, Extent::Period(filter.period).into()) {
        Ok(log) => log,
        Err(error) => return (checked(Err(error), Default::default()), Ok(())),
    };
    // The reader gets a thread of its own, so that the next entries are made while it joins and prints.
    let (read, mut taken) = thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(2);
        let take_all = || batches.into_iter().flatten().try_for_each(&mut take);
        match thread::Builder::new().spawn_scoped(scope, take_all) {
            Ok(reader) => {
                let read = send_batches(&mut log, &path, filter, opener, sender);
                (read, reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            }
            Err(error) => (Err(error.into()), Ok(())),
        }
    });
    if taken.is_err() && log.chain.breaks == 0 && log.report.faults.is_empty() {
        return (Vec::new(), taken);
    }
    if taken.is_ok() && read.is_ok() {
        taken =
            pending_entries(&log, &path).into_iter().try_for_each(|entry| take(Arrival::Entry(entry.into())));
    }
    (checked(read.map(|()| log.chain), log.report), taken)
}

/// Reads the log to its end, or until nobody takes the batches any more.
fn send_batches(
    log: &mut LogWalk,
    path: &Arc<Path>,
    filter: &Filter,
    opener: &Opener,
    sender: mpsc::SyncSender<Vec<Arrival>>,
) -> Result<(), ReadError> {
    let mut sieve = Sieve::new(filter);
    let mut batch = Vec::new();
    let mut bytes = 0;
    let read = log.visit_while(opener, |line: Line| {
        match line.row.and_then(|row| sieve.pass_over(row)) {
            Some(call) => batch.push(Arrival::PassedOver(call)),
            None => batch.extend(Entry::of(line, path).map(|entry| Arrival::Entry(entry.into()))),
        }
        bytes += line.text.len();
        if bytes < BATCH_BYTES {
            return true;
        }
        bytes = 0;
        let next = Vec::with_capacity(batch.len());
        sender.send(std::mem::replace(&mut batch, next)).is_ok()
    });
    let _ = sender.send(batch);
    read
}
