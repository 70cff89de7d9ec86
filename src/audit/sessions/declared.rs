//! What sessions declare as missing, summed.

use serde::Serialize;

/// A session that has not ended counts with what its notices have declared so far.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Declared {
    pub killed_sessions: u64,
    pub oversize_frames_unlogged: u64,
    pub unparsed_client_frames: u64,
    pub unparsed_server_frames: u64,
    pub rows_unlogged: u64,
    pub forgotten: u64,
    pub payloads_unstored: u64,
}

impl Declared {
    pub fn plus(self, other: Self) -> Self {
        Self {
            killed_sessions: self.killed_sessions.saturating_add(other.killed_sessions),
            oversize_frames_unlogged: self
                .oversize_frames_unlogged
                .saturating_add(other.oversize_frames_unlogged),
            unparsed_client_frames: self.unparsed_client_frames.saturating_add(other.unparsed_client_frames),
            unparsed_server_frames: self.unparsed_server_frames.saturating_add(other.unparsed_server_frames),
            rows_unlogged: self.rows_unlogged.saturating_add(other.rows_unlogged),
            forgotten: self.forgotten.saturating_add(other.forgotten),
            payloads_unstored: self.payloads_unstored.saturating_add(other.payloads_unstored),
        }
    }
}
