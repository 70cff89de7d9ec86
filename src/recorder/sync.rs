//! The sync thread. It fsyncs a session's files, so that the observer thread need not. That thread waits for the
//! disk only with `--fail-closed`, after a rotation, and at exit.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::Builder;
use std::time::Duration;

use crate::diagnostics::Diagnostics;
use crate::ledger::write::SessionLog;
use crate::os::files;

/// Rows are on disk within a second. Half of it is spent gathering more, and half is left for the disk.
const SYNC_DELAY: Duration = Duration::from_millis(500);

pub struct Syncer {
    requests: mpsc::Sender<()>,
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
        // If the thread cannot be started, the sync at exit still happens.
        let _ = Builder::new().name("sync".into()).spawn(move || files.run(&receiver));
        Self { requests, has_failed }
    }

    /// Whether any sync has failed. The kernel reports a lost write only once, so a later success proves nothing.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(SeqCst)
    }

    /// Asks for a sync, after a commit.
    pub fn request(&self) {
        let _ = self.requests.send(());
    }
}

impl Files {
    fn run(self, requests: &mpsc::Receiver<()>) {
        let mut is_first = true;
        while requests.recv().is_ok() {
            std::thread::sleep(SYNC_DELAY);
            requests.try_iter().for_each(drop);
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
