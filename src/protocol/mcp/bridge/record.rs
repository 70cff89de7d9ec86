//! Records the bridge's stdio side, so that a call gives the row that it would give with a local server.

use bytes::Bytes;

use super::request_id::RequestId;
use crate::format::{EndReason, OpenRows, Reason};
use crate::protocol::mcp::frames::FrameReader;
use crate::protocol::mcp::route::Route;
use crate::protocol::{Output, Protocol, Side, Unreadable, Uptime};

pub enum BridgeInput {
    /// A line as the client sent it, or as it gets it from the server.
    Line(Side, Bytes),
    /// Something that was not passed on.
    Dropped(Side, Unreadable),
    /// The client gets an error of the bridge's in place of the server's answer.
    OwnError(RequestId, Reason),
}

pub struct McpBridge {
    frames: FrameReader,
    max_frame: usize,
}

impl McpBridge {
    pub fn new(max_frame: usize) -> Self {
        Self { frames: FrameReader::new(None), max_frame }
    }
}

impl Protocol for McpBridge {
    type Input<'a> = BridgeInput;

    fn handle_input(&mut self, input: BridgeInput, out: &mut Output) {
        match input {
            BridgeInput::Line(from, line) if line.len() > self.max_frame => {
                self.frames.count_unreadable(from, Unreadable::TooLarge, out)
            }
            BridgeInput::Line(from, line) => self.frames.handle_frame(Route::stdio(from), &line, out),
            BridgeInput::Dropped(from, why) => self.frames.count_unreadable(from, why, out),
            BridgeInput::OwnError(id, reason) => {
                self.frames.requests.answered_by_bridge(id.exact, reason, out)
            }
        }
    }

    fn next_timeout(&self) -> Option<Uptime> {
        self.frames.requests.next_timeout()
    }

    fn handle_timeout(&mut self, out: &mut Output) {
        self.frames.requests.handle_timeout(out);
    }

    fn open_rows(&self) -> &OpenRows {
        &self.frames.requests.open_rows
    }

    fn finish(&mut self, reason: EndReason, out: &mut Output) {
        self.frames.requests.finish(reason, out);
    }
}
