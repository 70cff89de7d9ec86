//! Cuts the two byte streams of stdio into frames at each LF.

use super::Observer;
use crate::protocol::{Output, Side};

/// A buffer larger than this is freed after its frame.
const KEPT: usize = 16 << 20;
/// An unfinished line longer than this is not searched for a request that has been answered.
const EARLY_LOOK: usize = 1 << 20;

/// Both directions of one stdio connection.
pub struct Pipes {
    max_frame: usize,
    lines: [Unfinished; 2],
}

#[derive(Default)]
struct Unfinished {
    bytes: Vec<u8>,
    /// The line is over the limit, has been counted, and is being skipped.
    oversize: bool,
    /// The length at which it was last searched early.
    searched: usize,
}

impl Unfinished {
    fn reset(&mut self) {
        self.bytes.clear();
        if self.bytes.capacity() > KEPT {
            self.bytes = Vec::new();
        }
        (self.oversize, self.searched) = (false, 0);
    }
}

impl Pipes {
    pub fn new(max_frame: usize) -> Self {
        Self { max_frame, lines: Default::default() }
    }

    /// Takes the next bytes from one side.
    pub fn feed(&mut self, from: Side, mut bytes: &[u8], observer: &mut Observer, out: &mut Output) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let line = &self.lines[from as usize];
            if line.bytes.is_empty() && !line.oversize && end <= self.max_frame {
                if from == Side::Server {
                    self.release_early(observer, out);
                }
                observer.frame(from.into(), &bytes[..end], out);
            } else {
                self.hold(from, &bytes[..end], observer, out);
                self.end_line(from, observer, out);
            }
            bytes = &bytes[end + 1..];
        }
        self.hold(from, bytes, observer, out);
    }

    /// Takes what is held as a whole frame: its LF has come, or its stream has ended.
    pub fn end_line(&mut self, from: Side, observer: &mut Observer, out: &mut Output) {
        if !self.lines[from as usize].bytes.is_empty() {
            if from == Side::Server {
                self.release_early(observer, out);
            }
            observer.frame(from.into(), &self.lines[from as usize].bytes, out);
        }
        self.lines[from as usize].reset();
    }

    fn hold(&mut self, from: Side, bytes: &[u8], observer: &mut Observer, out: &mut Output) {
        let line = &mut self.lines[from as usize];
        if line.oversize {
            return;
        }
        if line.bytes.len() + bytes.len() > self.max_frame {
            line.reset();
            line.oversize = true;
            observer.oversize(from, out);
        } else {
            line.bytes.extend_from_slice(bytes);
        }
    }

    /// Some servers act on a message before its LF comes. So ahead of a frame from the server, which may be
    /// the answer, and when traffic pauses, the whole messages in the client's unfinished line are taken.
    #[inline]
    pub fn release_early(&mut self, observer: &mut Observer, out: &mut Output) {
        let line = &mut self.lines[Side::Client as usize];
        // Searching a long line again only once it has doubled keeps the total time linear.
        let grown = line.bytes.len() > if line.searched > 4096 { 2 * line.searched } else { line.searched };
        if grown && line.bytes.len() <= EARLY_LOOK {
            let taken = observer.leading_messages(Side::Client.into(), &line.bytes, out);
            line.bytes.drain(..taken);
            line.searched = line.bytes.len();
        }
    }
}
