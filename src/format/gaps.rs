//! What a session could not see or keep.

use serde::{Deserialize, Serialize};

use super::fields::Fields;
use super::key::Key;
use super::reason::Reason;
use super::row_id::RowId;
use super::words::Status;

/// All but the last of these counts go into `session_end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gaps {
    pub oversize_frames: u64,
    pub unparsed_client_frames: u64,
    pub unparsed_server_frames: u64,
    /// Open requests, tasks, cancelled calls and rounds that were given up because a limit was reached.
    pub forgotten: u64,
    /// Tasks whose end has not been seen.
    pub open_tasks: u64,
    /// How many calls had been made when a server frame last could not be read. That frame may have been
    /// the answer to any of them.
    pub doubted_calls: u64,
}

impl Gaps {
    /// Whether a call may have no row, or none with its true end.
    pub fn any_call_unlogged(&self) -> bool {
        self.oversize_frames > 0 || self.unparsed_client_frames > 0 || self.forgotten > 0
    }

    /// Adds the fields that say that no answer to this row's request was seen.
    pub fn mark_unanswered(&self, id: RowId, reason: Reason, fields: &mut Fields) {
        fields.text(Key::Status, Status::Unanswered.word()).text(Key::Reason, &reason.to_string());
        if matches!(id, RowId::Call(call) if call <= self.doubted_calls) {
            fields.flag(Key::AnswerMayBeUnlogged, true);
        }
    }
}
