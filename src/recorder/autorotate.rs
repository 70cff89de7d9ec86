//! `--rotate`: rotates a ledger when its active file is large enough or old enough, off the traffic path.

use std::fs::File;
use std::str::FromStr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use chrono::{DateTime, Datelike};

use crate::diagnostics::Diagnostics;
use crate::format::time::UnixMs;
use crate::ledger::write::Blocked;
use crate::ledger::write::rotate::{RotateError, Rotation};
use crate::ledger::{Location, segments};
use crate::os::clock;

/// How long the exit waits for a rotation. The next recorder goes on with one that needs more.
const EXIT_TIMEOUT: Duration = Duration::from_millis(800);
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);
/// How often an idle recorder looks at the date, and how long it waits after a failure.
const INTERVAL: Duration = Duration::from_secs(30);
/// A kill costs a rotation no more reading than this many blocks.
const BLOCKS_TO_A_BOOKMARK: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RotateWhen {
    /// The file has this many bytes or more.
    Size(u64),
    /// The file's first row that is not dated in the future is from an earlier day or month, in UTC.
    Daily,
    Monthly,
}

impl FromStr for RotateWhen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "daily" => Ok(Self::Daily),
            "monthly" => Ok(Self::Monthly),
            other => size(other).map(Self::Size).ok_or("give daily, monthly, or a size such as 100M or 1GB"),
        }
    }
}

/// As in GNU's tools, `k` and `kib` are 1,024 bytes, and `kb` is 1,000.
pub fn size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|char: char| !char.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start();
    let (power, base) = match unit.find(['k', 'm', 'g', 't']) {
        None if matches!(unit, "" | "b") => (0, ""),
        Some(0) => (1 + "kmgt".find(&unit[..1])? as u32, &unit[1..]),
        _ => return None,
    };
    let base: u64 = match base {
        "" | "ib" => 1024,
        "b" => 1000,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(base.pow(power)).filter(|&bytes| bytes > 0)
}

impl RotateWhen {
    fn is_due(self, location: &Location, now: UnixMs) -> bool {
        let Ok(file) = File::open(&location.path) else { return false };
        let began_earlier = |unit: fn(DateTime<chrono::Utc>) -> (i32, u32)| {
            let unit_of = |time| DateTime::from_timestamp_millis(time).map(unit);
            segments::first_own_time(&file, now).is_some_and(|first| unit_of(first) < unit_of(now))
        };
        match self {
            Self::Size(bytes) => file.metadata().is_ok_and(|file| file.len() >= bytes),
            Self::Daily => began_earlier(|time| (time.year(), time.ordinal())),
            Self::Monthly => began_earlier(|time| (time.year(), time.month())),
        }
    }

    /// Rotates if that is due. It stops reading once `is_late` returns true, and leaves the rest to the next attempt.
    /// Returns false, with a message, after a failure that trying again would not fix at once.
    pub fn rotate_if_due(
        self,
        location: &Location,
        is_late: impl Fn() -> bool,
        diagnostics: Diagnostics,
    ) -> bool {
        match self.try_rotate(location, is_late) {
            Ok(())
            | Err(RotateError::Busy | RotateError::Replaced | RotateError::Blocked(Blocked::Locked)) => true,
            Err(error) => {
                let path = location.path.display();
                diagnostics.emit(format_args!(
                    "--rotate: {path} was not rotated, and recording goes on in it: {error}"
                ));
                false
            }
        }
    }

    fn try_rotate(self, location: &Location, is_late: impl Fn() -> bool) -> Result<(), RotateError> {
        if !self.is_due(location, clock::now()) {
            return Ok(());
        }
        let mut rotation = Rotation::begin(location, Duration::ZERO)?;
        // Another recorder may have rotated just before we got the lock.
        if !self.is_due(location, clock::now()) {
            return Ok(());
        }
        rotation.resume();
        let mut blocks = 0;
        while rotation.read_block()?.is_some() {
            blocks += 1;
            if is_late() {
                return Ok(rotation.save_progress()?);
            } else if blocks % BLOCKS_TO_A_BOOKMARK == 0 {
                rotation.save_progress()?;
            }
        }
        rotation.finish(LOCK_TIMEOUT).map(drop)
    }

    /// Starts the rotation thread. `None`, with a message, if that fails.
    pub fn start(self, location: Location, diagnostics: Diagnostics) -> Option<Rotator> {
        let (nudges, receiver) = mpsc::sync_channel(1);
        let deadline = Arc::<OnceLock<Instant>>::default();
        let own_deadline = deadline.clone();
        let run = move || self.rotate_until_end(&location, &receiver, &own_deadline, diagnostics);
        let thread = Builder::new().name("rotate".into()).spawn(run);
        let thread = thread
            .inspect_err(|error| diagnostics.emit(format_args!("--rotate cannot start: {error}")))
            .ok()?;
        Some(Rotator { nudges, deadline, thread })
    }

    fn rotate_until_end(
        self,
        location: &Location,
        nudges: &mpsc::Receiver<()>,
        deadline: &OnceLock<Instant>,
        mut diagnostics: Diagnostics,
    ) {
        let is_late = || deadline.get().is_some_and(|&deadline| Instant::now() >= deadline);
        let mut not_before = Instant::now();
        loop {
            let has_ended = nudges.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Disconnected);
            if Instant::now() >= not_before && !self.rotate_if_due(location, is_late, diagnostics) {
                not_before = Instant::now() + INTERVAL;
                // One warning is enough.
                diagnostics = Diagnostics::default();
            }
            if has_ended {
                return;
            }
        }
    }
}

/// The handle of a running rotation thread.
pub struct Rotator {
    nudges: mpsc::SyncSender<()>,
    /// Set when the session ends.
    deadline: Arc<OnceLock<Instant>>,
    thread: JoinHandle<()>,
}

impl Rotator {
    /// Tells the thread that the ledger may have grown.
    pub fn nudge(&self) {
        let _ = self.nudges.try_send(());
    }

    /// Rotates once more if that is due, and waits for it.
    pub fn finish(self) {
        self.deadline.get_or_init(|| Instant::now() + EXIT_TIMEOUT);
        drop(self.nudges);
        let _ = self.thread.join();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::time;

    #[test]
    fn sizes_are_read_as_gnu_tools_read_them() {
        let sizes =
            [("4096", 4096), ("10B", 10), ("64k", 64 << 10), ("2 MiB", 2 << 20), ("1GB", 1_000_000_000)];
        for (text, bytes) in sizes {
            assert_eq!(text.parse(), Ok(RotateWhen::Size(bytes)), "{text}");
        }
        for text in ["", "0", "M", "1.5G", "-1", "1x", "1é", "1mm", "99999999999t", "weekly"] {
            assert!(text.parse::<RotateWhen>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_day_or_a_month_is_over_at_its_last_second_in_utc() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::new(&folder.path().join("ledger.jsonl"));
        std::fs::write(&location.path, "{\"ts\": \"2026-12-30T01:00:00+02:00\"}\n").unwrap();
        let due = |now: &str| {
            [RotateWhen::Daily, RotateWhen::Monthly]
                .map(|when| when.is_due(&location, time::parse(now.as_bytes()).unwrap()))
        };
        assert_eq!(due("2026-12-29T23:59:59Z"), [false, false]);
        assert_eq!(due("2026-12-30T00:00:00Z"), [true, false]);
        assert_eq!(due("2027-01-01T00:00:00Z"), [true, true]);
        assert_eq!(due("2020-01-01T00:00:00Z"), [false, false]);
    }

    #[test]
    fn rows_that_are_dated_in_the_future_do_not_hold_rotation_up() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::new(&folder.path().join("ledger.jsonl"));
        let is_due = |future_rows: usize, now: &str| {
            let future = "{\"ts\": \"2031-01-01T00:00:00Z\"}\n".repeat(future_rows);
            std::fs::write(&location.path, future + "{\"ts\": \"2026-03-01T08:00:00Z\"}\n").unwrap();
            RotateWhen::Daily.is_due(&location, time::parse(now.as_bytes()).unwrap())
        };
        assert!(!is_due(1, "2026-03-01T23:00:00Z"));
        assert!(is_due(1, "2026-03-02T00:00:00Z"));
        assert!(is_due(10_000, "2026-03-02T00:00:00Z"));
    }

    #[test]
    fn a_rotation_that_runs_out_of_time_goes_on_from_its_bookmark_to_the_same_result() {
        let lines: String = (0..30_000)
            .map(|number| format!("{{\"ts\": \"2026-01-01T00:00:00Z\", \"n\": {number}}}\n"))
            .collect();
        let [at_once, in_steps] = [false, true].map(|is_late| {
            let folder = tempfile::tempdir().unwrap();
            let location = Location::new(&folder.path().join("ledger.jsonl"));
            std::fs::write(&location.path, &lines).unwrap();
            let opening = || segments::opening(&File::open(&location.path).unwrap());
            let mut attempts = 0;
            while opening().is_none() && attempts < 100 {
                RotateWhen::Size(1).try_rotate(&location, || is_late).unwrap();
                attempts += 1;
            }
            (attempts, opening().map(|opening| (opening.log, opening.before, opening.previous_period)))
        });
        assert_eq!((at_once.0, in_steps.0), (1, lines.len() / (256 << 10) + 1));
        assert_eq!(at_once.1, in_steps.1);
    }
}
