//! How a session ended, and its `session_end` row.

use crate::format::time::UnixMs;
use crate::format::{EndReason, Event, Gaps, Key, Rows};
use crate::os::clock;

pub struct End {
    pub reason: EndReason,
    pub time: UnixMs,
    pub exit_code: Option<i32>,
    /// The signal that asked the recorder to stop.
    pub signal: Option<i32>,
    pub error: Option<String>,
    /// The recorder was killed, and every call that reached the server has its row all the same.
    pub all_saved: bool,
}

impl End {
    /// An end that happens now.
    pub fn new(reason: EndReason) -> Self {
        Self { reason, time: clock::now(), exit_code: None, signal: None, error: None, all_saved: false }
    }

    pub(super) fn add_row(&self, gaps: Gaps, rows_unlogged: u64, rows: &mut Rows) {
        let row = rows.push(Event::SessionEnd, self.time, None).text(Key::Reason, self.reason.word());
        row.optional_number(Key::ExitCode, self.exit_code).optional_number(Key::Signal, self.signal);
        row.flag_if(Key::AllSaved, self.all_saved);
        // The three zeros are placeholders. A notice may yet be written ahead of this row, so the renderer
        // fills in the counts when it writes the line.
        row.number(Key::RowsBeforeEnd, 0).number(Key::Calls, 0).optional_text(Key::Error, &self.error);
        row.number(Key::Unanswered, 0)
            .count(Key::OversizeFramesUnlogged, gaps.oversize_frames)
            .count(Key::UnparsedClientFrames, gaps.unparsed_client_frames)
            .count(Key::UnparsedServerFrames, gaps.unparsed_server_frames)
            .count(Key::RowsUnlogged, rows_unlogged)
            .count(Key::Forgotten, gaps.forgotten)
            .count(Key::PayloadsUnstored, gaps.payloads_unstored)
            .count(Key::OpenTasks, gaps.open_tasks);
    }
}
