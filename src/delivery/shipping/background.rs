//! The shipper that recorders and hooks start. It sends each change of one ledger as it comes, and ends when that ledger is still.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::error::ShipError;
use super::http::HttpLink;
use super::link::Link;
use super::shipper::Shipper;
use super::watch::Watch;
use super::{ledgers, now, status};
use crate::diagnostics::Diagnostics;
use crate::format::shipment::{MachineStatus, Request};
use crate::ledger::names;
use crate::os::{files, process};
use crate::recorder::defaults::{Defaults, Shipping};
use crate::recorder::start_shipper;

const POLL: Duration = Duration::from_millis(10);
/// The pause after a shipment, in which a busy agent's next rows gather.
const REST: Duration = Duration::from_millis(40);
/// The state that `status` reads is saved once the ledger has been still for this long, and in each round.
const BEFORE_SAVING: Duration = Duration::from_millis(100);
/// How often the settings and the clients' configs are read, and the collector is told that nothing is owed.
const ROUND: Duration = Duration::from_secs(5);
/// The shipper ends once its ledger has been still for this long. While it cannot ship, it waits for the longer time.
const IDLE: Duration = Duration::from_secs(30);
const IDLE_WITH_ROWS_OWED: Duration = Duration::from_secs(5 * 60);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// A recorder holds the lock for a moment, to see whether it is free.
const LOCK_TIMEOUT: Duration = Duration::from_millis(50);

/// Returns at once if another shipper runs for the ledger.
pub fn run(ledger: &Path) {
    let (directory, ledger) = (std::env::current_dir().unwrap_or_default(), ledgers::real_path(ledger));
    process::let_go_of_parent();
    let lock_path = names::shipper_lock(&ledger);
    let lock = lock_path.exists().then(|| files::take_lock(&lock_path, LOCK_TIMEOUT).ok().flatten());
    let Some((lock, shipping)) = lock.flatten().zip(Defaults::read().shipping()) else { return };
    let (shipper, watch) = (Shipper::new(ledger.clone(), shipping.collector()), Watch::new(ledger.clone()));
    let mut background = Background { shipping, shipper, watch, link: None, directory, sent_status: None };
    let has_new_settings = background.follow(&lock);
    if has_new_settings {
        // The old collector gets a last shipment, so that it learns of the change. Another may need the same rows.
        (background.shipping.keep_rows, background.shipping.keep_payloads) = (None, None);
    }
    // What comes from here on finds the lock free, or is seen by the look below.
    background.watch.has_changed();
    background.finish();
    drop(lock);
    if (has_new_settings || background.watch.has_changed()) && ledger.exists() && lock_path.exists() {
        let _ = std::env::set_current_dir(&background.directory);
        start_shipper(&ledger);
    }
}

struct Background {
    shipping: Shipping,
    shipper: Shipper,
    watch: Watch,
    /// `None` until it is first needed.
    link: Option<HttpLink>,
    /// Where the agent works.
    directory: PathBuf,
    sent_status: Option<MachineStatus>,
}

impl Background {
    /// Ships until the ledger is still, the lock's file is gone, or the settings for shipping have changed. Returns true for the last.
    fn follow(&mut self, lock: &File) -> bool {
        let start = Instant::now();
        let (mut last_change, mut next_round, mut next_attempt) = (start, start, start);
        let (mut is_owing, mut backoff) = (true, FIRST_BACKOFF);
        loop {
            if self.watch.has_changed() {
                (last_change, is_owing) = (Instant::now(), true);
            } else if !is_owing && last_change.elapsed() > BEFORE_SAVING {
                let _ = self.shipper.save();
            }
            let is_round = Instant::now() >= next_round;
            let mut pause = POLL;
            if (is_owing || is_round) && Instant::now() >= next_attempt {
                match self.ship(is_round) {
                    Ok(()) => (is_owing, backoff, pause) = (false, FIRST_BACKOFF, REST),
                    Err(error) => {
                        let asked =
                            if let ShipError::Unavailable(_, wait) = error { wait } else { LONGEST_BACKOFF };
                        // Machines that lost their collector at one moment must not all come back at one.
                        next_attempt =
                            Instant::now() + asked.max(backoff.mul_f64(rand::random_range(0.5..1.0)));
                        (is_owing, backoff) = (true, LONGEST_BACKOFF.min(2 * backoff));
                        let _ = self.shipper.save();
                    }
                }
            }
            if is_round {
                next_round = Instant::now() + ROUND;
                if Defaults::read().shipping().as_ref() != Some(&self.shipping) {
                    return true;
                }
                ledgers::remember(&self.shipper.ledger);
                now::recover(&self.shipper.ledger, false);
                let _ = self.shipper.save();
            }
            let idle = if is_owing { IDLE_WITH_ROWS_OWED } else { IDLE };
            if last_change.elapsed() >= idle
                || !files::still_named(lock, &names::shipper_lock(&self.shipper.ledger))
            {
                return false;
            }
            std::thread::sleep(pause);
        }
    }

    fn ship(&mut self, with_status: bool) -> Result<(), ShipError> {
        let link = match &mut self.link {
            Some(link) => link,
            unmade => {
                let made = HttpLink::new(&self.shipping, Duration::ZERO);
                unmade.insert(made.inspect_err(|error| self.shipper.shipped.failure = Some(error.failure()))?)
            }
        };
        self.shipper.catch_up(link)?;
        let status = (with_status || self.sent_status.is_none()).then(|| status::read(&self.directory));
        if let Some(status) = status.filter(|status| self.sent_status.as_ref() != Some(status)) {
            link.ask(&Request::Status(status.clone()))?;
            self.sent_status = Some(status);
        }
        Ok(())
    }

    /// The last attempt. It also tells the collector how the machine's other ledgers stand, so that none of those looks stale.
    fn finish(&mut self) {
        let (Ok(()), Some(link)) = (self.ship(true), &mut self.link) else {
            return drop(self.shipper.save());
        };
        let _ = now::finish(&mut self.shipper, link, &self.shipping, Diagnostics::default());
        for other in ledgers::all().into_iter().filter(|other| *other != self.shipper.ledger) {
            let _ = now::finish(
                &mut Shipper::new(other, self.shipping.collector()),
                link,
                &self.shipping,
                Diagnostics::default(),
            );
        }
    }
}
