//! The slow work of a session, each kind on a thread of its own so that the observer never waits for it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crate::ledger::{Book, Location, files, inflight, recover};
use crate::terminal::warn;

/// Half of the second within which rows are on disk; the other half is for the disk.
const SYNC_DELAY: Duration = Duration::from_millis(500);

pub struct Upkeep {
    location: Location,
    own: PathBuf,
    dirty: Option<mpsc::SyncSender<()>>,
    recovery: Option<JoinHandle<()>>,
    deadline: Arc<OnceLock<Instant>>,
}

impl Upkeep {
    /// Starts to close the sessions of dead recorders, if there may be any.
    pub fn start(book: &Book) -> Self {
        let (location, own) = (book.location().clone(), book.inflight_path().clone());
        let mut upkeep = Self { location, own, dirty: None, recovery: None, deadline: Arc::default() };
        if inflight::find(&upkeep.location.path).iter().any(|found| found.path != upkeep.own) {
            let (location, own, deadline) =
                (upkeep.location.clone(), upkeep.own.clone(), upkeep.deadline.clone());
            let sweep = move || report(recover::sweep(&location, &own, &|| deadline.get().copied()));
            upkeep.recovery = Builder::new().name("recovery".into()).spawn(sweep).ok();
        }
        upkeep
    }

    /// Asks for what has been written to be put on disk soon.
    pub fn written(&mut self) {
        let dirty = self.dirty.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let paths = [self.location.path.clone(), self.own.clone()];
            // Without the thread, the sync at exit remains.
            let _ = Builder::new().name("sync".into()).spawn(move || sync(&paths, &receiver));
            sender
        });
        let _ = dirty.try_send(());
    }

    /// Lets recovery finish, and closes the sessions of recorders that have died since, until `deadline`.
    pub fn finish_recovery(&mut self, deadline: Instant) {
        self.deadline.get_or_init(|| deadline);
        self.recovery.take().map(JoinHandle::join);
        // What is wrong with these files has been said at the start, or will be at the next.
        drop(recover::sweep(&self.location, &self.own, &|| Some(deadline)));
    }
}

pub fn report(unusable: Vec<(PathBuf, std::io::Error)>) {
    for (path, error) in unusable {
        warn(format_args!(
            "cannot recover {}: {error}; it is left as it is, so move it away once you have read it",
            path.display()
        ));
    }
}

fn sync(paths: &[PathBuf; 2], dirty: &mpsc::Receiver<()>) {
    let mut named = false;
    while dirty.recv().is_ok() {
        std::thread::sleep(SYNC_DELAY);
        let _ = dirty.try_recv();
        // A file that cannot be synced cannot be written either, and the writer reports that.
        paths.iter().for_each(|path| drop(files::sync_file(path)));
        if !std::mem::replace(&mut named, true) {
            files::sync_name(&paths[0]);
        }
    }
}
