//! A line of progress on stderr, which appears only on a terminal and only if the work takes a while.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::ledger::read::Listing;
use crate::ledger::{Location, segments};
use crate::query::Search;

const MEGABYTE: u64 = 1_000_000;

#[derive(Default)]
pub struct ReadProgress {
    /// The bytes read so far from all files, or the actions searched.
    pub read: Arc<AtomicU64>,
    /// The thread that draws. Dropping the sender stops it.
    drawing: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl ReadProgress {
    pub fn over(paths: &[PathBuf]) -> Self {
        if !std::io::stderr().is_terminal() {
            return Self::default();
        }
        let listing = Listing::of(paths);
        let closed = |ledger: &PathBuf| {
            let real = Location::real_path(ledger);
            listing.segments(ledger).into_iter().filter_map(move |number| segments::find(&real, number))
        };
        let files = paths.iter().flat_map(closed).chain(paths.iter().cloned());
        Self::of_bytes(files.filter_map(|path| Some(path.metadata().ok()?.len())).sum())
    }

    pub fn of_bytes(total: u64) -> Self {
        let of_total = if total == 0 { String::new() } else { format!(" of {}", total.div_ceil(MEGABYTE)) };
        Self::start(Arc::default(), move |read| format!("reading {}{of_total} MB", read / MEGABYTE))
    }

    /// For a search through the payloads of this many actions.
    pub fn of_search(search: &Search, total: usize) -> Self {
        Self::start(search.done.clone(), move |done| format!("searched {done} of {total}"))
    }

    fn start(read: Arc<AtomicU64>, words: impl Fn(u64) -> String + Send + 'static) -> Self {
        let mut progress = Self { read, drawing: None };
        if std::io::stderr().is_terminal() {
            let read = progress.read.clone();
            let (sender, done) = mpsc::channel();
            let thread = std::thread::Builder::new().spawn(move || draw(|| words(read.load(Relaxed)), &done));
            progress.drawing = thread.ok().map(|thread| (sender, thread));
        }
        progress
    }
}

fn draw(words: impl Fn() -> String, done: &mpsc::Receiver<()>) {
    let goes_on = |millis| done.recv_timeout(Duration::from_millis(millis)) == Err(RecvTimeoutError::Timeout);
    if !goes_on(400) {
        return;
    }
    loop {
        // The cursor goes back to the start, so that any output takes the place of this line.
        let line = words();
        let _ = write!(std::io::stderr(), "{line}\r");
        if !goes_on(100) {
            let _ = write!(std::io::stderr(), "{}\r", " ".repeat(line.len()));
            return;
        }
    }
}

impl Drop for ReadProgress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.drawing.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
