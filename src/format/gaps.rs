//! What a session could not see or keep.

use serde::{Deserialize, Serialize};

use super::fields::Fields;
use super::key::Key;
use super::reason::Reason;
use super::row_id::RowId;
use super::words::{Notice, Status};

/// All but the last of these counts go into `session_end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gaps {
    pub oversize_frames: u64,
    pub unparsed_client_frames: u64,
    pub unparsed_server_frames: u64,
    /// Open requests, tasks, cancelled calls and rounds that were given up because a limit was reached.
    pub forgotten: u64,
    /// Payloads that `--seal` could not store. Their rows are written all the same.
    #[serde(skip_serializing_if = "is_zero")]
    pub payloads_unstored: u64,
    /// Tasks whose end has not been seen.
    pub open_tasks: u64,
    /// How many calls had been made when a server frame last could not be read. That frame may have been
    /// the answer to any of them.
    pub doubted_calls: u64,
}

pub fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Gaps {
    /// The counts that mean that a call may have no row, or lacks its true end or its payloads.
    fn unlogged(&self) -> [(Notice, u64); 4] {
        [
            (Notice::OversizeFrames, self.oversize_frames),
            (Notice::UnparsedClientFrames, self.unparsed_client_frames),
            (Notice::Forgotten, self.forgotten),
            (Notice::PayloadsUnstored, self.payloads_unstored),
        ]
    }

    pub fn any_call_unlogged(&self) -> bool {
        self.unlogged().iter().any(|&(_, count)| count > 0)
    }

    /// The counts that call for a notice, given those `before`. A count gets one when it first is 1, 2, 4, 8 or more,
    /// so a session has at most 64 notices of each kind.
    pub fn notices(&self, before: &Self) -> impl Iterator<Item = (Notice, u64)> + use<> {
        let pairs = self.unlogged().into_iter().zip(before.unlogged());
        pairs.filter(|(now, before)| now.1.checked_ilog2() > before.1.checked_ilog2()).map(|(now, _)| now)
    }

    /// A warning for each kind of gap of which there was none `before`. That of unstored payloads needs its
    /// cause, so the recorder words it.
    pub fn warnings(&self, before: &Self) -> impl Iterator<Item = &'static str> + use<> {
        let warnings = [
            "a frame over --max-frame or another limit on size was not recorded; raise --max-frame to record such frames",
            "the client sent something that is not JSON-RPC, or to a gateway not JSON, so any call in it was not recorded; check what it sends",
            "too many requests or tasks are open, so the ends of the oldest are not recorded",
        ];
        let pairs = self.unlogged().into_iter().zip(before.unlogged());
        let is_new = pairs.map(|(now, before)| now.1 > 0 && before.1 == 0);
        is_new.zip(warnings).filter_map(|(is_new, warning)| is_new.then_some(warning))
    }

    /// Adds the fields that say that no answer to this row's request was seen.
    pub fn mark_unanswered(&self, id: RowId, reason: Reason, fields: &mut Fields) {
        fields.text(Key::Status, Status::Unanswered.word()).text(Key::Reason, &reason.to_string());
        fields
            .flag_if(Key::AnswerMayBeUnlogged, matches!(id, RowId::Call(call) if call <= self.doubted_calls));
    }
}
