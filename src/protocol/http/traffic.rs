//! What the HTTP seam reports of an exchange, whatever is spoken in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::format::Reason;
use crate::protocol::ExchangeId;

/// `Request` and `Head` are what a protocol needs to know of a request, and of a response's head.
pub struct Traffic<Request, Head> {
    pub exchange: ExchangeId,
    pub phase: Phase<Request, Head>,
}

/// The phases of an exchange come in this order. It may close after any of them.
pub enum Phase<Request, Head> {
    Request(Request),
    ResponseHead(Head),
    ResponseBody(Vec<u8>),
    Closed(Closed),
}

/// A protocol sets this while a response has shown a call whose row cannot be written yet. `--fail-closed` then keeps the
/// response from the client, and reads on.
#[derive(Clone, Default)]
pub struct Withholding(Arc<AtomicBool>);

impl Withholding {
    pub fn set(&self, is_on: bool) {
        self.0.store(is_on, SeqCst);
    }

    pub fn is_on(&self) -> bool {
        self.0.load(SeqCst)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentType {
    EventStream,
    Other,
}

impl ContentType {
    pub fn of(header: Option<&[u8]>) -> Self {
        let name = header.unwrap_or_default().split(|&byte| byte == b';').next().unwrap_or_default();
        if name.trim_ascii().eq_ignore_ascii_case(b"text/event-stream") {
            Self::EventStream
        } else {
            Self::Other
        }
    }
}

/// How an exchange ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    /// The response came to its end.
    Whole,
    ClientLeft,
    /// No connection to the upstream could be made.
    Unreachable,
    /// The connection to the upstream broke.
    Broken,
    /// `--fail-closed` held the request back, or the rest of a model's response.
    NotForwarded,
}

impl Closed {
    /// Why the response did not come to its end, if it did not.
    pub fn cut_off(self) -> Option<Reason> {
        match self {
            Self::Whole => None,
            Self::ClientLeft => Some(Reason::ClientDisconnected),
            Self::Unreachable => Some(Reason::UpstreamUnreachable),
            Self::Broken => Some(Reason::UpstreamDisconnected),
            Self::NotForwarded => Some(Reason::NotForwarded),
        }
    }
}
