//! The sync thread. It fsyncs a session's files, so that the observer thread need not. That thread waits for the
//! disk only with `--fail-closed`, after a rotation, and at exit.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::{Builder, Thread};
use std::time::{Duration, Instant};

use crate::diagnostics::Diagnostics;
use crate::ledger::write::SessionLog;
use crate::os::files;

/// Rows are on disk within a second. Half of it is spent gathering more, and half is left for the disk.
const SYNC_DELAY: Duration = Duration::from_millis(500);
/// Once the files have grown by this much, they are synced at once, so that little is left to sync at exit.
const SYNC_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Soon,
    Now,
}

pub struct Syncer {
    requests: mpsc::Sender<Urgency>,
    /// `None` if the thread could not be started. The sync at exit still happens.
    thread: Option<Thread>,
    /// The session's position at the last urgent request.
    synced_position: u64,
    has_failed: Arc<AtomicBool>,
}

/// What the thread works on.
struct Files {
    ledger: PathBuf,
    inflight: PathBuf,
    side_file: PathBuf,
    has_failed: Arc<AtomicBool>,
    diagnostics: Diagnostics,
}

impl Syncer {
    pub fn start(log: &SessionLog, diagnostics: Diagnostics) -> Self {
        let (requests, receiver) = mpsc::channel();
        let has_failed = Arc::<AtomicBool>::default();
        let files = Files {
            ledger: log.location().path.clone(),
            inflight: log.inflight_path().to_owned(),
            side_file: log.side_file_path().to_owned(),
            has_failed: has_failed.clone(),
            diagnostics,
        };
        let spawned = Builder::new().name("sync".into()).spawn(move || files.run(&receiver));
        let thread = spawned.ok().map(|handle| handle.thread().clone());
        Self { requests, thread, synced_position: log.position(), has_failed }
    }

    /// Whether any sync has failed. The kernel reports a lost write only once, so a later success proves nothing.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(SeqCst)
    }

    /// Asks for a sync, after a commit that left the session at this [`SessionLog::position`].
    pub fn request(&mut self, position: u64) {
        let Some(thread) = &self.thread else { return };
        if position.abs_diff(self.synced_position) < SYNC_BYTES {
            let _ = self.requests.send(Urgency::Soon);
        } else {
            self.synced_position = position;
            let _ = self.requests.send(Urgency::Now);
            thread.unpark();
        }
    }
}

impl Files {
    fn run(self, requests: &mpsc::Receiver<Urgency>) {
        let mut is_first = true;
        while let Ok(urgency) = requests.recv() {
            wait_unless_urgent(urgency, requests);
            self.sync(&self.side_file);
            self.sync(&self.ledger);
            self.sync(&self.inflight);
            if std::mem::take(&mut is_first) {
                files::sync_name(&self.ledger);
            }
        }
    }

    fn sync(&self, path: &Path) {
        // A file that cannot be opened was never needed, has been rotated or removed, or the observer thread reports the trouble.
        let Ok(file) = files::open_to_sync(path) else { return };
        if let Err(error) = files::sync(&file)
            && !matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported)
            && !self.has_failed.swap(true, SeqCst)
        {
            self.diagnostics.emit(format_args!(
                "cannot put {} on disk: {error}; rows may be lost, so check the disk and run verify --complete",
                path.display()
            ));
        }
    }
}

/// Parks rather than waits on the channel, so that only an urgent request wakes the thread early.
fn wait_unless_urgent(mut urgency: Urgency, requests: &mpsc::Receiver<Urgency>) {
    let due = Instant::now() + SYNC_DELAY;
    loop {
        urgency = requests.try_iter().fold(urgency, Urgency::max);
        let left = due.saturating_duration_since(Instant::now());
        if urgency == Urgency::Now || left.is_zero() {
            return;
        }
        std::thread::park_timeout(left);
    }
}
