//! Time as a protocol is told it. A test passes any values that it likes.

use std::ops::Add;
use std::time::Duration;

use crate::format::time::UnixMs;

/// A reading of a clock that never goes back: the time since some fixed start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uptime(pub Duration);

impl Uptime {
    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Uptime {
    type Output = Self;

    fn add(self, delay: Duration) -> Self {
        Self(self.0.saturating_add(delay))
    }
}

/// When something happened, on both clocks. Durations and timeouts use `uptime`, and rows show `unix_ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    pub uptime: Uptime,
    pub unix_ms: UnixMs,
}

impl Moment {
    /// For hooks, whose processes share no clock but the wall clock.
    pub fn from_wall_clock(unix_ms: UnixMs) -> Self {
        Self { uptime: Uptime(Duration::from_millis(unix_ms.unsigned_abs())), unix_ms }
    }

    pub fn ms_since(self, earlier: Uptime) -> u64 {
        self.uptime.since(earlier).as_millis() as u64
    }
}
