//! Times and durations as people read them.

use chrono::{DateTime, Local};

use crate::format::time::UnixMs;
pub use crate::format::time::utc_millis;
use crate::os::clock;

fn on_local_clock(time: UnixMs) -> DateTime<Local> {
    DateTime::from_timestamp_millis(time).unwrap_or_default().with_timezone(&Local)
}

/// `2026-08-19 14:18:08`, on this machine's clock.
pub fn local(time: UnixMs) -> String {
    on_local_clock(time).format("%Y-%m-%d %H:%M:%S").to_string()
}

/// `today`, `yesterday` or `2026-08-19`.
pub fn day(time: UnixMs) -> String {
    let date = on_local_clock(time).date_naive();
    match (on_local_clock(clock::now()).date_naive() - date).num_days() {
        0 => "today".into(),
        1 => "yesterday".into(),
        _ => date.to_string(),
    }
}

/// `14:18`.
pub fn minute(time: UnixMs) -> String {
    on_local_clock(time).format("%H:%M").to_string()
}

pub fn day_and_minute(time: UnixMs) -> String {
    format!("{} {}", day(time), minute(time))
}

/// `12 ms`, `3.4 s`, `2 min`.
pub fn duration(ms: u64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..60_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        60_000..3_600_000 => format!("{} min", ms / 60_000),
        172_800_000.. => format!("{}.{} days", ms / 86_400_000, ms % 86_400_000 / 8_640_000),
        _ => format!("{}.{} h", ms / 3_600_000, ms % 3_600_000 / 360_000),
    }
}
