//! The slow work of a session, each kind on a thread of its own so that the observer never waits for it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crate::ledger::write::{SessionLog, recover};
use crate::ledger::{Location, inflight};
use crate::os::files;
use crate::terminal::warn;

/// Half of the second within which rows are on disk; the other half is for the disk.
const SYNC_DELAY: Duration = Duration::from_millis(500);

/// After this many bytes there is no delay, so that the disk keeps pace and the exit has little to wait for.
const SYNC_BYTES: u64 = 4 << 20;

pub struct Upkeep {
    location: Location,
    own: PathBuf,
    dirty: Option<(mpsc::Sender<Haste>, Option<JoinHandle<()>>)>,
    /// The offset in the ledger at the last call for haste.
    hurried_at: u64,
    recovery: Option<JoinHandle<()>>,
    deadline: Arc<OnceLock<Instant>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Haste {
    Soon,
    Now,
}

impl Upkeep {
    /// Starts to close the sessions of dead recorders, if there may be any.
    pub fn start(log: &SessionLog) -> Self {
        let (location, own) = (log.location().clone(), log.inflight_path().clone());
        let mut upkeep = Self {
            location,
            own,
            dirty: None,
            hurried_at: log.offset(),
            recovery: None,
            deadline: Arc::default(),
        };
        if inflight::find(&upkeep.location.path).iter().any(|found| found.path != upkeep.own) {
            let (location, own, deadline) =
                (upkeep.location.clone(), upkeep.own.clone(), upkeep.deadline.clone());
            let sweep = move || report(recover::sweep(&location, &own, &|| deadline.get().copied()));
            upkeep.recovery = Builder::new().name("recovery".into()).spawn(sweep).ok();
        }
        upkeep
    }

    /// Asks for what has been written, up to `offset` in the ledger, to be put on disk.
    pub fn written(&mut self, offset: u64) {
        let (dirty, thread) = self.dirty.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::channel();
            let paths = [self.location.path.clone(), self.own.clone()];
            // Without the thread, the sync at exit remains.
            (sender, Builder::new().name("sync".into()).spawn(move || sync(&paths, &receiver)).ok())
        });
        let haste = if offset.abs_diff(self.hurried_at) < SYNC_BYTES { Haste::Soon } else { Haste::Now };
        let _ = dirty.send(haste);
        if let Some(thread) = thread.as_ref().filter(|_| haste == Haste::Now) {
            self.hurried_at = offset;
            thread.thread().unpark();
        }
    }

    /// Lets recovery finish, and closes the sessions of recorders that have died since, until `deadline`.
    pub fn finish_recovery(&mut self, deadline: Instant) {
        self.deadline.get_or_init(|| deadline);
        if let Some(thread) = self.recovery.take() {
            let _ = thread.join();
        }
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

fn sync(paths: &[PathBuf; 2], dirty: &mpsc::Receiver<Haste>) {
    let mut named = false;
    while let Ok(haste) = dirty.recv() {
        // A call for haste unparks this thread. Waiting on the channel would wake it for every commit.
        let due = Instant::now() + SYNC_DELAY;
        let is_urgent = || dirty.try_iter().filter(|haste| *haste == Haste::Now).count() > 0;
        while !is_urgent() && haste == Haste::Soon && Instant::now() < due {
            std::thread::park_timeout(due.saturating_duration_since(Instant::now()));
        }
        // A file that cannot be synced cannot be written either, and the writer reports that.
        paths.iter().for_each(|path| drop(files::sync_file(path)));
        if !std::mem::replace(&mut named, true) {
            files::sync_name(&paths[0]);
        }
    }
}
