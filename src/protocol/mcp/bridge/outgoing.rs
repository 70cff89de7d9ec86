//! One line of the client's, which becomes the body of one POST.

use bytes::Bytes;

use super::param_headers::header_value;
use super::request_id::{IdKey, RequestId};
use crate::json::{Scanner, Value};
use crate::protocol::mcp::identity::VERSION;
use crate::protocol::mcp::message::{self, Invocation, Message};

/// What a line means for the transport.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    Initialize,
    Initialized,
    Discover,
    ListTools,
    CallTool,
    /// `subscriptions/listen`, which stays open for as long as the client likes.
    Listen,
    Cancel(IdKey),
    /// The answer to a request of the server's.
    Answer,
    /// Any other message, or a batch.
    Other,
    /// No message was found in it. It is for the server to say what is wrong.
    #[default]
    Unreadable,
}

#[derive(Clone, Default)]
pub struct Outgoing {
    pub body: Bytes,
    pub purpose: Purpose,
    pub requests: Vec<RequestId>,
    /// The revision that it names itself, as each request does from 2026-07-28. It then belongs to no session.
    pub revision: Option<String>,
    /// The values of `Mcp-Method` and `Mcp-Name`.
    pub method: Option<String>,
    pub name: Option<String>,
}

impl Outgoing {
    /// Finds the same requests as the recorder does, so that each one that has a row also gets an answer.
    pub fn read(body: Bytes, scanner: &mut Scanner) -> Self {
        let mut outgoing = Self { body: body.clone(), ..Self::default() };
        let _ = message::split(scanner, &body, &mut |message| outgoing.add(message));
        outgoing
    }

    fn add(&mut self, message: Message) {
        let is_first = self.purpose == Purpose::Unreadable;
        self.purpose = Purpose::Other;
        match message {
            Message::Answers { .. } if is_first => self.purpose = Purpose::Answer,
            Message::Answers { .. } => {}
            Message::Invokes(invocation) => {
                self.requests.extend(invocation.id.map(RequestId::of));
                if is_first {
                    self.describe(invocation);
                }
            }
        }
    }

    fn describe(&mut self, invocation: Invocation) {
        let method = invocation.method.bytes().unwrap_or_default();
        self.purpose = match (&*method, invocation.id) {
            (b"initialize", Some(_)) => Purpose::Initialize,
            (b"server/discover", Some(_)) => Purpose::Discover,
            (b"tools/list", Some(_)) => Purpose::ListTools,
            (b"tools/call", Some(_)) => Purpose::CallTool,
            (b"subscriptions/listen", Some(_)) => Purpose::Listen,
            (b"notifications/initialized", None) => Purpose::Initialized,
            (b"notifications/cancelled", None) => {
                invocation.param("requestId").map_or(Purpose::Other, |id| Purpose::Cancel(IdKey::of(id)))
            }
            _ => Purpose::Other,
        };
        let name = match &*method {
            b"tools/call" | b"prompts/get" => invocation.param("name"),
            b"resources/read" => invocation.param("uri"),
            method if method.starts_with(b"tasks/") => invocation.param("taskId"),
            _ => None,
        };
        let as_header = |value: Option<Value>| Some(header_value(&value?.bytes()?));
        self.method = Some(header_value(&method));
        self.name = as_header(name);
        self.revision = as_header(invocation.param("_meta").and_then(|meta| meta.get(VERSION)));
    }
}
