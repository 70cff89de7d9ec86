//! The sync thread. It fsyncs a session's files, so that the observer thread need not. That thread waits for the
//! disk only with `--fail-closed`, after a rotation, and at exit.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::{Builder, Thread};
use std::time::{Duration, Instant};

use crate::ledger::write::SessionLog;
use crate::os::files;

/// Rows are on disk within a second. Half of it is spent gathering more, and half is left for the disk.
const SYNC_DELAY: Duration = Duration::from_millis(500);
/// Once the ledger has grown by this much, it is synced at once, so that little is left to sync at exit.
const SYNC_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Urgency {
    Soon,
    Now,
}

pub struct Syncer {
    requests: mpsc::Sender<Urgency>,
    /// `None` if the thread could not be started. The sync at exit still happens.
    thread: Option<Thread>,
    /// The session's offset in the ledger at the last urgent request.
    synced_offset: u64,
}

impl Syncer {
    pub fn start(log: &SessionLog) -> Self {
        let (requests, receiver) = mpsc::channel();
        let ledger = log.location().path.clone();
        let inflight = log.inflight_path().to_owned();
        let spawned = Builder::new().name("sync".into()).spawn(move || run(ledger, inflight, &receiver));
        let thread = spawned.ok().map(|handle| handle.thread().clone());
        Self { requests, thread, synced_offset: log.offset() }
    }

    /// Asks for a sync, after a commit that left the session's last row at `offset` in the ledger.
    pub fn request(&mut self, offset: u64) {
        let Some(thread) = &self.thread else { return };
        if offset.abs_diff(self.synced_offset) < SYNC_BYTES {
            let _ = self.requests.send(Urgency::Soon);
        } else {
            self.synced_offset = offset;
            let _ = self.requests.send(Urgency::Now);
            thread.unpark();
        }
    }
}

fn run(ledger: PathBuf, inflight: PathBuf, requests: &mpsc::Receiver<Urgency>) {
    let mut is_first = true;
    while let Ok(urgency) = requests.recv() {
        wait_unless_urgent(urgency, requests);
        // A file that cannot be synced cannot be written either, and the observer thread reports that.
        let _ = files::sync_file(&ledger);
        let _ = files::sync_file(&inflight);
        if std::mem::take(&mut is_first) {
            files::sync_name(&ledger);
        }
    }
}

/// Parks rather than waits on the channel, so that only an urgent request wakes the thread early.
fn wait_unless_urgent(mut urgency: Urgency, requests: &mpsc::Receiver<Urgency>) {
    let due = Instant::now() + SYNC_DELAY;
    loop {
        for request in requests.try_iter() {
            if request == Urgency::Now {
                urgency = Urgency::Now;
            }
        }
        let left = due.saturating_duration_since(Instant::now());
        if urgency == Urgency::Now || left.is_zero() {
            return;
        }
        std::thread::park_timeout(left);
    }
}
