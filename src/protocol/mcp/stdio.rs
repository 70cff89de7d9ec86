//! MCP over stdio: two byte streams, each cut into frames at every LF.

use std::sync::Arc;
use std::time::Duration;

use super::frames::FrameReader;
use super::route::Route;
use crate::fault::Fault;
use crate::format::time::UnixMs;
use crate::format::{EndReason, OpenRows, ReadPosition};
use crate::json::Nesting;
use crate::protocol::{Moment, Output, Protocol, Side, Unreadable, Uptime};

/// A line buffer that has grown past this is freed after its frame.
const LARGEST_KEPT_BUFFER: usize = 16 << 20;
/// When the client has paused this long within a line, the line is searched for whole messages.
const PAUSE: Duration = Duration::from_millis(3);

/// Bytes that one side sent. An empty chunk is the end of its stream.
pub struct Chunk {
    pub from: Side,
    pub bytes: Arc<[u8]>,
    /// The relay forwards it only once each call in it is saved, so the search for those cannot wait for a pause.
    pub is_held: bool,
}

impl Chunk {
    pub fn new(from: Side, bytes: &[u8]) -> Self {
        Self { from, bytes: bytes.into(), is_held: false }
    }
}

pub struct McpStdio {
    frames: FrameReader,
    max_frame: usize,
    /// With `--fail-closed`, the relay holds back a client's frame until it is whole.
    fail_closed: bool,
    /// By `Side`: the start of a frame whose LF has not come yet.
    unfinished: [UnfinishedLine; 2],
    /// When the client's unfinished line last grew.
    client_sent: Uptime,
    /// The number of bytes that the client has sent.
    client_bytes: u64,
}

#[derive(Default)]
struct UnfinishedLine {
    bytes: Vec<u8>,
    /// The line is over the limit and has been counted. The rest of it is skipped.
    is_oversize: bool,
    /// How much of it has been searched for whole messages, and which brackets are open at that place.
    searched_len: usize,
    nesting: Nesting,
    /// The line begins with something that is no message, so nothing more is taken before its LF.
    is_stuck: bool,
}

impl UnfinishedLine {
    fn clear(&mut self) {
        self.bytes.clear();
        if self.bytes.capacity() > LARGEST_KEPT_BUFFER {
            self.bytes = Vec::new();
        }
        self.is_oversize = false;
        self.searched_len = 0;
        self.nesting = Nesting::default();
        self.is_stuck = false;
    }

    fn is_worth_searching(&self) -> bool {
        self.bytes.len() > self.searched_len && !self.is_stuck
    }

    /// The length up to the last outermost bracket that has closed since the last search. Each byte is looked at once.
    fn search(&mut self) -> Option<usize> {
        let mut closed = None;
        while let Some(len) = self.nesting.find_end(&self.bytes[self.searched_len..]) {
            self.searched_len += len;
            closed = Some(self.searched_len);
        }
        self.searched_len = self.bytes.len();
        closed
    }
}

impl McpStdio {
    pub fn new(max_frame: usize, fail_closed: bool, fault: Option<Fault>) -> Self {
        Self {
            frames: FrameReader::new(fault),
            max_frame,
            fail_closed,
            unfinished: Default::default(),
            client_sent: Uptime::default(),
            client_bytes: 0,
        }
    }

    /// Observes the last `chunks` of a killed recorder's client, which follow `position`. Returns the rows that they leave open.
    pub fn observe_unread(
        max_frame: usize,
        position: ReadPosition,
        chunks: &[(UnixMs, Vec<u8>)],
        out: &mut Output,
    ) -> OpenRows {
        let mut protocol = Self::new(max_frame, false, None);
        protocol.frames.requests.call_count = position.calls;
        protocol.frames.requests.request_count = position.requests;
        protocol.unfinished[Side::Client as usize].is_oversize = position.skips_line;
        for (time, bytes) in chunks {
            out.now = Moment::from_wall_clock(*time);
            protocol.handle_bytes(Side::Client, bytes, out);
        }
        // A server may have acted on a last message without its LF. No server has acted on half of one, so that is no gap.
        let gaps = out.gaps;
        protocol.end_line(Side::Client, out);
        out.gaps = gaps;
        protocol.frames.requests.open_rows
    }

    fn handle_bytes(&mut self, from: Side, mut bytes: &[u8], out: &mut Output) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let line = &self.unfinished[from as usize];
            if line.bytes.is_empty() && !line.is_oversize && end <= self.max_frame {
                // The whole frame is in this chunk, and need not be copied.
                self.before_frame(from, out);
                self.frames.handle_frame(Route::stdio(from), &bytes[..end], out);
            } else {
                self.extend_line(from, &bytes[..end], out);
                self.end_line(from, out);
            }
            bytes = &bytes[end + 1..];
        }
        self.extend_line(from, bytes, out);
    }

    fn extend_line(&mut self, from: Side, bytes: &[u8], out: &mut Output) {
        let line = &mut self.unfinished[from as usize];
        if line.is_oversize {
            return;
        }
        if line.bytes.len() + bytes.len() > self.max_frame {
            line.clear();
            line.is_oversize = true;
            self.frames.count_unreadable(from, Unreadable::TooLarge, out);
        } else {
            line.bytes.extend_from_slice(bytes);
        }
    }

    /// Takes the unfinished line as a whole frame: its LF has come, or its stream has ended.
    fn end_line(&mut self, from: Side, out: &mut Output) {
        if !self.unfinished[from as usize].bytes.is_empty() {
            self.before_frame(from, out);
            self.frames.handle_frame(Route::stdio(from), &self.unfinished[from as usize].bytes, out);
        }
        self.unfinished[from as usize].clear();
    }

    /// A frame from the server may answer a request whose LF has not come yet.
    fn before_frame(&mut self, from: Side, out: &mut Output) {
        if from == Side::Server {
            self.search_client_line(out);
        }
    }

    /// Takes the whole messages in the client's unfinished line, since some servers act on a message without
    /// waiting for its LF.
    fn search_client_line(&mut self, out: &mut Output) {
        let line = &mut self.unfinished[Side::Client as usize];
        if line.is_worth_searching()
            && let Some(closed) = line.search()
        {
            let taken =
                self.frames.handle_leading_messages(Route::stdio(Side::Client), &line.bytes[..closed], out);
            line.bytes.drain(..taken);
            line.searched_len -= taken;
            line.is_stuck = taken < closed;
        }
    }

    fn search_deadline(&self) -> Option<Uptime> {
        self.unfinished[Side::Client as usize].is_worth_searching().then(|| self.client_sent + PAUSE)
    }
}

impl Protocol for McpStdio {
    type Input<'a> = Chunk;

    fn handle_input(&mut self, chunk: Chunk, out: &mut Output) {
        if chunk.from == Side::Client {
            self.client_sent = out.now.uptime;
            self.client_bytes += chunk.bytes.len() as u64;
        }
        if chunk.bytes.is_empty() {
            self.end_line(chunk.from, out);
        } else {
            self.handle_bytes(chunk.from, &chunk.bytes, out);
        }
        if chunk.is_held {
            self.search_client_line(out);
        }
    }

    fn next_timeout(&self) -> Option<Uptime> {
        self.search_deadline().into_iter().chain(self.frames.requests.next_timeout()).min()
    }

    fn handle_timeout(&mut self, out: &mut Output) {
        if self.search_deadline().is_some_and(|deadline| deadline <= out.now.uptime) {
            self.search_client_line(out);
        }
        self.frames.requests.handle_timeout(out);
    }

    fn open_rows(&self) -> &OpenRows {
        &self.frames.requests.open_rows
    }

    fn read_position(&self) -> Option<ReadPosition> {
        let line = &self.unfinished[Side::Client as usize];
        Some(ReadPosition {
            offset: self.client_bytes - line.bytes.len() as u64,
            calls: self.frames.requests.call_count,
            requests: self.frames.requests.request_count,
            skips_line: line.is_oversize,
        })
    }

    fn finish(&mut self, reason: EndReason, out: &mut Output) {
        // A frame that the relay held back never reached the server, so it is no hole in the record.
        if !self.fail_closed {
            self.end_line(Side::Client, out);
        }
        self.end_line(Side::Server, out);
        self.frames.requests.finish(reason, out);
    }
}
