//! Tells whether a ledger or any of its in-flight files has changed, at the cost of a few `stat` calls.

use std::path::PathBuf;
use std::time::Duration;

use crate::ledger::inflight;
use crate::os::files::{self, FileVersion};

/// A folder's time of change has coarse ticks, so for this long after a change it may change again and keep that time.
const TICK: Duration = Duration::from_secs(2);

pub struct Watch {
    ledger: PathBuf,
    folder: Option<FileVersion>,
    inflight: Vec<PathBuf>,
    seen: Vec<Option<FileVersion>>,
}

impl Watch {
    pub fn new(ledger: PathBuf) -> Self {
        Self { ledger, folder: None, inflight: Vec::new(), seen: Vec::new() }
    }

    /// The first call finds a change.
    pub fn has_changed(&mut self) -> bool {
        let folder = files::version(files::folder(&self.ledger));
        let is_settled = folder.is_some_and(|(_, changed)| changed.elapsed().is_ok_and(|age| age > TICK));
        if folder != self.folder || !is_settled {
            self.inflight = inflight::find(&self.ledger).into_iter().map(|found| found.path).collect();
            self.folder = folder;
        }
        let now =
            Vec::from_iter([&self.ledger].into_iter().chain(&self.inflight).map(|path| files::version(path)));
        std::mem::replace(&mut self.seen, now) != self.seen
    }
}
