//! What a seam can tell the observer of one session.

use std::collections::BTreeMap;

use super::answer::Ending;
use super::message::{self, Unread};
use super::pairing::{Address, Id};
use super::request::{Request, Role};
use super::scribe::{Call, Options};
use super::session::McpSession;
use crate::fault::Fault;
use crate::format::{FieldSlice, Fields, Key, RowId, time};
use crate::json::{Scanner, Value, string};
use crate::ledger::write::OpenWork;
use crate::protocol::{Moment, Output, Route, Side, limits};

pub struct Observer {
    scanner: Scanner,
    state: McpSession,
}

impl Observer {
    pub fn new(options: Options) -> Self {
        let state = McpSession::new(options);
        Self { scanner: Scanner::with_limit(limits::FRAME_VALUES), state }
    }

    /// Takes one whole frame.
    #[inline]
    pub fn frame(&mut self, route: Route, frame: &[u8], out: &mut Output) {
        match message::split(&mut self.scanner, frame, &mut |message| self.state.message(route, message, out))
        {
            Ok(()) => {}
            Err(Unread::TooLarge) => self.oversize(route.from, out),
            Err(Unread::Unparsed) => self.unparsed(route.from, out),
        }
    }

    /// Takes the whole messages at the start of an unfinished frame, and returns their length.
    pub(super) fn leading_messages(&mut self, route: Route, text: &[u8], out: &mut Output) -> usize {
        message::leading(&mut self.scanner, text, &mut |message| self.state.message(route, message, out))
    }

    /// Counts a frame that was too large to read.
    pub fn oversize(&mut self, from: Side, out: &mut Output) {
        out.gaps.oversize_frames += 1;
        self.doubt(from, out);
    }

    /// Counts a frame that made no sense.
    pub fn unparsed(&mut self, from: Side, out: &mut Output) {
        match from {
            Side::Client => out.gaps.unparsed_client_frames += 1,
            Side::Server => out.gaps.unparsed_server_frames += 1,
        }
        self.doubt(from, out);
    }

    fn doubt(&self, from: Side, out: &mut Output) {
        if from == Side::Server {
            out.gaps.doubted_calls = self.state.scribe.calls;
        }
    }

    /// The time, in `Moment::micros`, at which [`Observer::tick`] next has something to do.
    pub fn next_due(&self) -> Option<u64> {
        self.state.tasks.next_due()
    }

    pub fn tick(&mut self, out: &mut Output) {
        self.state.tasks.tick(out);
    }

    /// A number that grows whenever something is opened.
    pub fn opened(&self) -> u64 {
        self.state.serial
    }

    /// Ends all that is open.
    pub fn finish(&mut self, reason: &str, out: &mut Output) {
        let state = &mut self.state;
        while let Some((_, request)) = state.open.take_oldest() {
            if state.scribe.options.fault != Some(Fault::NoFlush) {
                state.end(&request, Ending::Unanswered(reason), out);
            }
        }
        state.tasks.finish(out);
    }
}

impl OpenWork for Observer {
    fn visit(&self, cursor: u64, visit: &mut dyn FnMut(RowId, FieldSlice)) -> u64 {
        let state = &self.state;
        state.tasks.held_since(cursor).for_each(|(row_id, fields)| visit(row_id, fields));
        for (_, _, request) in state.open.since(cursor) {
            if let Some(row_id) =
                request.row_id.filter(|_| state.scribe.options.fault != Some(Fault::NoInflight))
            {
                visit(row_id, request.fields.all());
            }
        }
        state.serial + 1
    }
}

/// For HTTP, where an exchange can close without the answers that it owed.
impl Observer {
    /// Takes a body that may be something other than MCP, and so is no loss if it cannot be read.
    pub fn possible_frame(&mut self, route: Route, frame: &[u8], out: &mut Output) {
        let _ =
            message::split(&mut self.scanner, frame, &mut |message| self.state.message(route, message, out));
    }

    pub fn has_open(&self, exchange: u64) -> bool {
        self.state.has_open(exchange)
    }

    /// Ends the requests of an exchange that are still open.
    pub fn close_exchange(&mut self, exchange: u64, ending: Ending, out: &mut Output) {
        self.state.close_exchange(exchange, ending, out);
    }
}

/// For hooks, which report calls with no JSON-RPC around them, and whose process lives for one event.
impl Observer {
    /// An observer that goes on with the open calls of an in-flight file, after `finished` others.
    pub fn resume(options: Options, finished: u64, open: BTreeMap<RowId, Fields>) -> Self {
        let mut observer = Self::new(options);
        let state = &mut observer.state;
        state.scribe.calls = finished + open.len() as u64;
        for (row_id, fields) in open {
            let id = Id::Text(string::decode(fields.all().word(Key::RpcId).unwrap_or_default()).into());
            let began = Moment::at(fields.all().word(Key::Started).and_then(time::parse).unwrap_or(0));
            let request = Request {
                split: fields.end_of(Key::ArgsDigest),
                ..Request::new(Role::Call, Some(row_id), began, fields)
            };
            state.serial += 1;
            state.open.insert(
                state.serial,
                Address::new(Side::Client, Side::Client.into(), id),
                Box::new(request),
            );
        }
        observer
    }

    /// Opens a call, unless it is open already.
    pub fn begin_call(&mut self, id: Value, call: Call, out: &mut Output) {
        let address = Self::address(id);
        if !self.state.open.holds(&address) {
            let mut request = self.state.scribe.call(Some(&address.id), call, out.at);
            request.fields.string(Key::ToolUseId, Some(id));
            self.state.open(address, request, out);
        }
    }

    /// Writes a call's row, whether or not its beginning was seen. `took` is the tool's own time, if known.
    pub fn end_call(&mut self, id: Value, call: Call, ending: Ending, took: Option<u64>, out: &mut Output) {
        let began = took.map(|ms| Moment::at(out.at.unix_ms.saturating_sub_unsigned(ms).max(0)));
        self.begin_call(
            id,
            call,
            &mut Output { at: began.unwrap_or(out.at), rows: out.rows, gaps: out.gaps },
        );
        let address = Self::address(id);
        let Some((_, mut request)) = self.state.open.take(&address) else { return };
        request.began = began.unwrap_or(request.began);
        // Another hook may have rewritten the input after ours saw it.
        let ran = call
            .arguments
            .and_then(Value::non_null)
            .map(|arguments| self.state.scribe.canon.digest(arguments));
        if let Some(ran) =
            ran.filter(|ran| request.fields.all().word(Key::ArgsDigest) != Some(ran.to_string().as_bytes()))
        {
            request.fields.digest(Key::RanArgsDigest, &ran);
        }
        self.state.end(&request, ending, out);
    }

    fn address(id: Value) -> Address {
        let id = Id::Text(string::visible(&id.bytes().unwrap_or_default()).as_bytes().into());
        Address::new(Side::Client, Side::Client.into(), id)
    }
}
