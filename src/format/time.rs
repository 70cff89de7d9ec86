//! Times as rows spell them.

use chrono::DateTime;

/// Milliseconds since 1970, UTC.
pub type UnixMs = i64;

/// Reads an RFC 3339 time.
pub fn parse(text: &[u8]) -> Option<UnixMs> {
    Some(DateTime::parse_from_rfc3339(std::str::from_utf8(text).ok()?).ok()?.timestamp_millis())
}

/// `2026-08-19T14:18:08Z`.
pub fn utc(time: UnixMs) -> String {
    DateTime::from_timestamp_millis(time).unwrap_or_default().format("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// Spells times as JSON strings, working out the date only when the second changes.
#[derive(Default)]
pub struct TimeFormatter {
    second: Option<i64>,
    /// The opening quote and the time to the second, without its `Z`.
    stem: Vec<u8>,
}

impl TimeFormatter {
    #[inline]
    pub fn write_seconds(&mut self, time: UnixMs, out: &mut Vec<u8>) {
        out.extend_from_slice(self.stem(time));
        out.extend_from_slice(b"Z\"");
    }

    #[inline]
    pub fn write_millis(&mut self, time: UnixMs, out: &mut Vec<u8>) {
        let digit = |unit: i64| b'0' + (time.rem_euclid(1000) / unit % 10) as u8;
        out.extend_from_slice(self.stem(time));
        out.extend_from_slice(&[b'.', digit(100), digit(10), digit(1), b'Z', b'"']);
    }

    #[inline]
    fn stem(&mut self, time: UnixMs) -> &[u8] {
        let second = Some(time.div_euclid(1000));
        if self.second != second {
            self.second = second;
            self.stem = format!("\"{}", utc(time).trim_end_matches('Z')).into_bytes();
        }
        &self.stem
    }
}
