//! Takes whole frames from either transport, and passes their messages on to the open requests.

use super::message::{self};
use super::requests::Requests;
use super::route::Route;
use crate::fault::Fault;
use crate::json::Scanner;
use crate::protocol::{Output, Side, Unreadable, limits};

pub struct FrameReader {
    scanner: Scanner,
    pub requests: Requests,
}

impl FrameReader {
    pub fn new(fault: Option<Fault>) -> Self {
        Self { scanner: Scanner::with_limit(limits::FRAME_VALUES), requests: Requests::new(fault) }
    }

    /// Takes one whole frame, and counts it if it cannot be read.
    pub fn handle_frame(&mut self, route: Route, frame: &[u8], out: &mut Output) {
        if let Err(why) = self.try_frame(route, frame, out) {
            self.count_unreadable(route.from, why, out);
        }
    }

    /// Takes the messages in one whole frame. It is for the caller to say whether the rest is a loss.
    pub fn try_frame(&mut self, route: Route, frame: &[u8], out: &mut Output) -> Result<(), Unreadable> {
        message::split(&mut self.scanner, frame, &mut |message| {
            self.requests.handle_message(route, message, out)
        })
    }

    /// Takes the whole messages at the start of an unfinished frame, and returns their length.
    pub fn handle_leading_messages(&mut self, route: Route, text: &[u8], out: &mut Output) -> usize {
        message::leading(&mut self.scanner, text, &mut |message| {
            self.requests.handle_message(route, message, out)
        })
    }

    pub fn count_unreadable(&self, from: Side, why: Unreadable, out: &mut Output) {
        out.count_unreadable(from, why, self.requests.call_count);
    }
}
