//! How much one enrolment may send, and how fast machines may enrol. `docs/formats/collector.md` states the limits.

use std::time::{Duration, Instant};

use super::error::Refusal;

/// Bytes a day.
pub const DEFAULT_QUOTA: u64 = 4 << 30;
const REQUESTS_A_SECOND: f64 = 500.0;
const ENROLMENTS_AT_ONCE: f64 = 2000.0;
/// What a new side file or segment costs of the quota, beside its bytes.
pub const COST_OF_A_FILE: u64 = 16 << 10;
/// Each row that a machine causes in the roster costs this share of its quota, since all readers of the fleet read the roster.
const ROSTER_ROWS_A_DAY: f64 = 2000.0;
const DAY: f64 = 86_400.0;

/// A token bucket. It may be overdrawn, and then refuses until it has refilled to above zero.
pub struct Bucket {
    level: f64,
    capacity: f64,
    per_second: f64,
    refilled: Instant,
}

impl Bucket {
    fn full(capacity: f64, per_second: f64) -> Self {
        Self { level: capacity, capacity, per_second, refilled: Instant::now() }
    }

    pub fn of_enrolments() -> Self {
        Self::full(ENROLMENTS_AT_ONCE, 1.0)
    }

    /// Takes `amount`, or else says how long to wait.
    pub fn take(&mut self, amount: f64) -> Result<(), Duration> {
        let elapsed = std::mem::replace(&mut self.refilled, Instant::now()).elapsed().as_secs_f64();
        self.level = (self.level + elapsed * self.per_second).min(self.capacity);
        if self.level <= 0.0 {
            return Err(Duration::from_secs_f64((-self.level / self.per_second).min(DAY)));
        }
        self.level -= amount;
        Ok(())
    }
}

pub struct Allowance {
    requests: Bucket,
    bytes: Bucket,
}

impl Allowance {
    pub fn new(quota: u64) -> Self {
        let quota = quota as f64;
        Self {
            requests: Bucket::full(REQUESTS_A_SECOND, REQUESTS_A_SECOND),
            bytes: Bucket::full(quota, quota / DAY),
        }
    }

    pub fn admit(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.requests.take(1.0).map_err(Refusal::Busy)?;
        self.bytes.take(bytes as f64).map_err(Refusal::OverQuota)
    }

    pub fn charge(&mut self, bytes: u64) {
        self.bytes.level -= bytes as f64;
    }

    pub fn charge_roster_rows(&mut self, rows: usize) {
        self.bytes.level -= rows as f64 * self.bytes.capacity / ROSTER_ROWS_A_DAY;
    }
}
