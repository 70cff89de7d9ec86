//! Ships all that a machine owes, once.

use std::path::Path;
use std::time::{Duration, Instant};

use super::error::ShipError;
use super::http::HttpLink;
use super::link::Link;
use super::retention::SideFiles;
use super::shipper::Shipper;
use super::{ledgers, status};
use crate::diagnostics::Diagnostics;
use crate::english::counted;
use crate::format::MachineName;
use crate::format::shipment::Request;
use crate::ledger::write::recover::{Recovery, Unrecoverable};
use crate::ledger::{Location, inflight, names};
use crate::recorder::defaults::Shipping;
use crate::recorder::observe_unread;

/// How long the end of dead sessions may wait for the ledger, and how long `--close` waits for recorders that are ending.
const RECOVERY_TIME: Duration = Duration::from_secs(2);

pub struct Job<'a> {
    pub shipping: &'a Shipping,
    /// A ledger to ship beside those that the machine knows of.
    pub ledger: Option<&'a Path>,
    /// The machine's work is over: its open sessions are ended, and it owes nothing more.
    pub closes: bool,
    /// For how long a collector that is unavailable is tried again.
    pub retries_for: Duration,
    pub diagnostics: Diagnostics,
}

pub struct Delivered {
    pub machine: MachineName,
    pub new_rows: u64,
}

impl Job<'_> {
    pub fn run(&self) -> Result<Delivered, ShipError> {
        let mut link = HttpLink::new(self.shipping, self.retries_for)?;
        let mut ledgers = ledgers::all();
        if let Some(given) = self.ledger.map(ledgers::real_path).filter(|given| !ledgers.contains(given)) {
            given.metadata().map_err(ShipError::at(&given))?;
            Location::new(&given).probe().map_err(ShipError::at(&given))?;
            ledgers.insert(0, given);
        }
        ledgers.iter().for_each(|ledger| self.end_sessions(ledger));
        let mut shipped = Delivered { machine: link.machine().clone(), new_rows: 0 };
        let mut unreadable = None;
        for ledger in &ledgers {
            let mut shipper = Shipper::new(ledger.clone(), self.shipping.collector());
            match finish(&mut shipper, &mut link, self.shipping, self.diagnostics) {
                // One ledger that cannot be read must not hold up the others.
                Err(error @ ShipError::File(..)) => unreadable = Some(error),
                finished => finished?,
            }
            shipped.new_rows += shipper.lines_sent;
        }
        link.ask(&Request::Status(status::read(&std::env::current_dir().unwrap_or_default())))?;
        unreadable.map_or(Ok(()), Err)?;
        if self.closes {
            link.ask(&Request::Close)?;
            // A background shipper ends once its lock's file is gone.
            ledgers.iter().for_each(|ledger| drop(std::fs::remove_file(names::shipper_lock(ledger))));
        }
        Ok(shipped)
    }

    fn end_sessions(&self, ledger: &Path) {
        let deadline = Instant::now() + RECOVERY_TIME;
        let mut failures = recover(ledger, self.closes);
        while self.closes
            && !inflight::open_sessions(ledger).is_empty()
            && failures.is_empty()
            && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(20));
            failures = recover(ledger, true);
        }
        failures.iter().for_each(|failure| self.diagnostics.emit(failure));
        if let open @ 1.. = inflight::open_sessions(ledger).len() as u64
            && self.closes
        {
            let sessions = counted(open, "session");
            self.diagnostics
                .emit(format_args!("a recorder is still running, so the collector has {sessions} as open"));
        }
    }
}

/// Writes the last rows of the sessions whose recorders are dead, and with `ends_hooks` those of all hook sessions.
pub(super) fn recover(ledger: &Path, ends_hooks: bool) -> Vec<Unrecoverable> {
    if !ledger.exists() {
        return Vec::new();
    }
    let deadline = Instant::now() + RECOVERY_TIME;
    let (location, give_up) = (&Location::new(ledger), &|| Instant::now() >= deadline);
    let recovery = Recovery { location, own_file: Path::new(""), observe: observe_unread, give_up };
    if ends_hooks { recovery.end_all() } else { recovery.run() }
}

/// Ships a ledger to its end, and then removes what the settings do not keep.
pub(super) fn finish(
    shipper: &mut Shipper,
    link: &mut dyn Link,
    shipping: &Shipping,
    diagnostics: Diagnostics,
) -> Result<(), ShipError> {
    let ledger = shipper.ledger.clone();
    if ledger.exists() {
        ledgers::remember(&ledger);
    }
    let side_files = SideFiles::list(&ledger, shipping);
    let finished = shipper.finish(link);
    let _ = shipper.save();
    finished?;
    if !ledger.exists() {
        ledgers::forget(&ledger);
    }
    if let Err(error) = side_files.drop_what_is_shipped(shipper, shipping) {
        diagnostics
            .emit(format_args!("cannot remove what has been shipped of {}: {error}", ledger.display()));
    }
    // A prune writes a row of its own.
    let caught_up = shipping.keep_rows.as_ref().map_or(Ok(()), |_| shipper.finish(link));
    let _ = shipper.save();
    caught_up
}
