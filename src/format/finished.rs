//! Finished rows that have no `seq` or `chain` yet, in the order in which they will be written.

use serde::{Deserialize, Serialize};

use super::time::UnixMs;
use super::{Event, FieldSlice, Fields, Key, Status};

/// Names a row that a session owes, so that recovery can tell whether it has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowId {
    /// The `tool_call` with this `call`.
    Call(u64),
    /// The row with this `request`.
    Request(u64),
    /// The `tool_outcome` of the task of this `call`.
    Outcome(u64),
}

impl RowId {
    pub fn event(self) -> Event {
        match self {
            Self::Call(_) => Event::ToolCall,
            Self::Request(_) => Event::McpRequest,
            Self::Outcome(_) => Event::ToolOutcome,
        }
    }
}

/// What the observer could not see or keep, for `session_end` to declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gaps {
    pub oversize_frames: u64,
    pub unparsed_client_frames: u64,
    pub unparsed_server_frames: u64,
    /// Requests and tasks that were given up because a limit was reached.
    pub forgotten: u64,
    /// Tasks whose end has not been seen.
    pub open_tasks: u64,
    /// Calls up to this number were made before a server frame that could not be read.
    pub doubted_calls: u64,
}

impl Gaps {
    /// Adds the fields that say that no answer was seen.
    pub fn unanswered(&self, row_id: Option<RowId>, reason: &str, fields: &mut Fields) {
        fields.text(Key::Status, Status::Unanswered.word()).text(Key::Reason, reason);
        if matches!(row_id, Some(RowId::Call(call)) if call <= self.doubted_calls) {
            fields.flag(Key::AnswerMayBeUnlogged, true);
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RowHead {
    pub evt: Event,
    #[serde(rename = "unix_ms")]
    pub time: UnixMs,
    #[serde(rename = "ticket", default, skip_serializing_if = "Option::is_none")]
    pub row_id: Option<RowId>,
}

#[derive(Default)]
pub struct Rows {
    fields: Fields,
    /// Each row's head, and where its fields start.
    heads: Vec<(RowHead, usize)>,
}

impl Rows {
    /// Starts a row. The fields added to the result, until the next row starts, are its own.
    #[inline]
    pub fn push(&mut self, evt: Event, time: UnixMs, row_id: Option<RowId>) -> &mut Fields {
        self.heads.push((RowHead { evt, time, row_id }, self.fields.size()));
        &mut self.fields
    }

    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    /// The memory that the rows take, in bytes.
    pub fn size(&self) -> usize {
        self.size_of_first(self.len())
    }

    pub fn size_of_first(&self, count: usize) -> usize {
        self.start(count) + count * size_of::<(RowHead, usize)>()
    }

    #[inline]
    pub fn get(&self, index: usize) -> (RowHead, FieldSlice<'_>) {
        let (head, start) = self.heads[index];
        (head, self.fields.between(start, self.start(index + 1)))
    }

    #[inline]
    fn start(&self, index: usize) -> usize {
        self.heads.get(index).map_or(self.fields.size(), |&(_, start)| start)
    }

    /// Moves all of `later` to the end.
    pub fn append(&mut self, later: &mut Self) {
        if self.is_empty() {
            return std::mem::swap(self, later);
        }
        for (head, fields) in (0..later.len()).map(|index| later.get(index)) {
            self.push(head.evt, head.time, head.row_id).extend(fields);
        }
        later.truncate(0);
    }

    pub fn drop_first(&mut self, count: usize) {
        let position = self.start(count);
        self.fields.drop_before(position);
        self.heads.drain(..count);
        self.heads.iter_mut().for_each(|(_, start)| *start -= position);
    }

    pub fn truncate(&mut self, len: usize) {
        self.fields.truncate(self.start(len));
        self.heads.truncate(len);
    }
}
