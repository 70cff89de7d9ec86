//! The two halves of a `tool_call` row, which are the same on every seam.

use super::clock::Uptime;
use super::output::{Fingerprint, Output, Payload};
use crate::format::{Key, OpenRow, Reason, RowBuilder, RowId, Status};
use crate::json::Value;

#[derive(Clone, Copy)]
pub struct ToolCall<'a> {
    pub name: Option<Value<'a>>,
    pub arguments: Option<Value<'a>>,
}

impl ToolCall<'_> {
    /// Begins the row of the session's call number `number`. Also returns the fingerprint of its arguments.
    pub fn begin_row(self, number: u64, rpc_id: Option<&[u8]>, out: &mut Output) -> (OpenRow, Fingerprint) {
        let mut row = RowBuilder::new();
        row.summary.string(Key::Tool, self.name);
        if let Some(id) = rpc_id {
            row.summary.bytes(Key::RpcId, id);
        }
        let arguments = self.arguments.and_then(Value::non_null).unwrap_or(Value::EMPTY_OBJECT);
        let fingerprint = out.payload(Payload::Arguments { tool: self.name }, arguments, &mut row);
        out.add_started(row.details.number(Key::Call, number));
        (OpenRow::new(RowId::Call(number), row), fingerprint)
    }
}

/// How a call, or any other request, ended.
#[derive(Clone, Copy)]
pub enum Ending<'a> {
    /// With the result or the error, if there is one.
    Answered(Status, Option<Value<'a>>),
    /// There is no reason if the sender cancelled it in the ordinary way, by a notification.
    Cancelled(Option<Reason>),
    Unanswered(Reason),
    /// The transport reported an error, and no answer came with it.
    Failed(Reason),
    /// No answer came from the server, so the bridge gave the client an error of its own.
    AnsweredByBridge(Reason),
}

impl Ending<'_> {
    /// Adds the outcome and the duration to the row of a request that was made at `began`.
    pub fn add_to(self, open: &mut OpenRow, began: Uptime, out: &mut Output) {
        let row = &mut open.row;
        match self {
            Self::Answered(status, payload) => {
                if let Some(payload) = payload {
                    out.payload(Payload::Result, payload, row);
                }
                row.summary.text(Key::Status, status.word());
            }
            Self::Cancelled(reason) => {
                row.summary.text(Key::Status, Status::Cancelled.word());
                if let Some(reason) = reason {
                    row.summary.text(Key::Reason, &reason.to_string());
                }
            }
            Self::Unanswered(reason) => out.gaps.mark_unanswered(open.id, reason, &mut row.summary),
            Self::Failed(reason) => {
                row.summary.text(Key::Status, Status::Error.word()).text(Key::Reason, &reason.to_string());
            }
            Self::AnsweredByBridge(reason) => {
                row.details.text(Key::AnsweredBy, "bridge");
                let is_error = matches!(reason, Reason::HttpStatus(_));
                let ending = if is_error { Self::Failed(reason) } else { Self::Unanswered(reason) };
                return ending.add_to(open, began, out);
            }
        }
        row.summary.number(Key::Ms, out.now.ms_since(began));
    }
}
