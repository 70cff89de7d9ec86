//! One body or event of the server's, which becomes one line for the client.

use std::ops::Range;

use super::param_headers::header_value;
use super::request_id::{IdKey, RequestId};
use crate::json::{Kind, Scanner, Value, strip_bom};
use crate::protocol::Unreadable;
use crate::protocol::mcp::message::{Message, Reply};

/// The error code with which a server says that a request's headers do not match its body. The request has not run.
const HEADER_MISMATCH: i64 = -32020;

#[derive(Default)]
pub struct Incoming {
    pub line: Vec<u8>,
    /// The ids that it answers.
    pub answers: Vec<IdKey>,
    /// If it is one answer and that is a result: the revision that it agrees on, and the next page of a list.
    pub revision: Option<String>,
    pub next_cursor: Option<Vec<u8>>,
    /// If it is one answer and that is an error: where the error stands in the line, and its code.
    error: Option<(Range<usize>, Option<i64>)>,
}

impl Incoming {
    /// Fails unless the text is one JSON-RPC message or a batch of them, since a client's stdin is for nothing else.
    pub fn read(text: &[u8], scanner: &mut Scanner) -> Result<Self, Unreadable> {
        let text = strip_bom(text).trim_ascii();
        let value = scanner.scan(text)?;
        let is_batch = value.kind() == Kind::Array;
        let messages = Message::all_in(value).ok_or(Unreadable::Unparsed)?;
        let mut incoming = Self { line: one_line(text), ..Self::default() };
        for message in messages {
            let Message::Answers { id, reply } = message else { continue };
            incoming.answers.extend(id.map(IdKey::of));
            if !is_batch {
                incoming.describe(reply);
            }
        }
        Ok(incoming)
    }

    fn describe(&mut self, reply: Reply) {
        match reply {
            Reply::Error(error) => {
                self.error = Some((error.span(), error.get("code").and_then(Value::integer)))
            }
            Reply::Result(result) => {
                self.revision =
                    result.get("protocolVersion").and_then(Value::bytes).map(|text| header_value(&text));
                let cursor = result.get("nextCursor").and_then(|cursor| cursor.of_kind(Kind::String));
                self.next_cursor = cursor.map(|cursor| cursor.raw().into());
            }
        }
    }

    /// The text of its error, if it is one answer and that is an error.
    pub fn error(&self) -> Option<&[u8]> {
        self.error.as_ref().map(|(span, _)| &self.line[span.clone()])
    }

    pub fn answers_any(&self, requests: &[RequestId]) -> bool {
        requests.iter().any(|id| self.answers.contains(&id.key))
    }

    pub fn is_header_mismatch(&self) -> bool {
        matches!(self.error, Some((_, Some(HEADER_MISMATCH))))
    }
}

/// In valid JSON a line break can stand only between tokens, where a space does as well.
fn one_line(text: &[u8]) -> Vec<u8> {
    let mut line = text.to_vec();
    for at in memchr::memchr2_iter(b'\r', b'\n', text) {
        line[at] = b' ';
    }
    line
}
