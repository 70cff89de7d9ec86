//! Sees to it that a ledger's background shipper runs. Nothing here waits for that process, or for the network.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::ledger::names;
use crate::os::{files, process};

/// A shipper ends only after its ledger has been still for far longer than this.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// Call this after a write: a shipper that is about to end looks at the ledger once more after it has freed its lock.
///
/// A failure is not reported here, where it would disturb the agent. `status` says how far behind the machine is.
pub fn start_shipper(ledger: &Path) {
    let Ok(lock) = files::open_lock(&names::shipper_lock(ledger)) else { return };
    if cfg!(feature = "network") && lock.try_lock_shared().is_ok() {
        files::unlock(&lock);
        let _ = process::start_detached(&["ship".as_ref(), "--background".as_ref(), ledger.as_os_str()]);
    }
}

/// Keeps a shipper running for a recorder that writes again and again.
pub struct ShipperWatch {
    ledger: PathBuf,
    last_look: Option<Instant>,
}

impl ShipperWatch {
    pub fn new(ledger: PathBuf) -> Self {
        Self { ledger, last_look: None }
    }

    pub fn after_commit(&mut self) {
        if self.last_look.is_none_or(|last| last.elapsed() >= BETWEEN_LOOKS) {
            self.last_look = Some(Instant::now());
            start_shipper(&self.ledger);
        }
    }

    pub fn finish(self) {
        start_shipper(&self.ledger);
    }
}
