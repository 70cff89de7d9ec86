//! One POST, and what its response means for the requests in it.

use std::rc::Rc;

use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, StatusCode};

use super::exchange::Exchange;
use super::failure::Failure;
use super::link::Call;
use super::state::{Bridge, Session};
use super::streams::Body;
use crate::format::Reason;
use crate::protocol::Unreadable;
use crate::protocol::mcp::bridge::{Incoming, Outgoing, Purpose, answer_with_error};

/// A response, read as far as is needed to tell whether its request must be sent again.
pub enum Reply {
    Stream(Box<Body>),
    /// A plain body, or any response with a status of failure.
    Whole {
        status: StatusCode,
        message: Option<Result<Incoming, Unreadable>>,
    },
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        if let Self::Whole { status, .. } = self { *status } else { StatusCode::OK }
    }

    pub fn message(&self) -> Option<&Incoming> {
        if let Self::Whole { message: Some(Ok(message)), .. } = self { Some(message) } else { None }
    }
}

impl Bridge {
    /// The POST of a line, with the headers that its revision wants.
    pub fn post_of(&self, message: &Outgoing, session: &Session) -> Call {
        let has_handshake = message.purpose == Purpose::Initialize || session.revision.borrow().is_some();
        let last_revision = || self.stateless_revision.borrow().clone().filter(|_| !has_handshake);
        let mut headers = session.headers();
        if let Some(revision) = message.revision.clone().or_else(last_revision) {
            let mut named = vec![("MCP-Protocol-Version".to_owned(), revision)];
            named.extend(message.method.clone().map(|method| ("Mcp-Method".into(), method)));
            named.extend(message.name.clone().map(|name| ("Mcp-Name".into(), name)));
            if message.purpose == Purpose::CallTool {
                named.extend(
                    self.param_headers.borrow().of_call(&message.body, &mut self.scanner.borrow_mut()),
                );
            }
            let parse = |(name, value): (String, String)| {
                Some((name.parse::<HeaderName>().ok()?, value.parse::<HeaderValue>().ok()?))
            };
            headers = named.into_iter().filter_map(parse).collect();
        }
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let target = session.post_to.borrow().clone();
        Call { method: Method::POST, target, headers, body: message.body.clone(), is_background: false }
    }

    pub async fn post(&self, call: &Call, session: &Session, exchange: &Exchange) -> Result<Reply, Failure> {
        let response = self.signed_in.send(call).await?;
        let status = response.status();
        if exchange.message.purpose == Purpose::Initialize && status.is_success() && call.target.is_none() {
            session.id.replace(response.headers().get("mcp-session-id").cloned());
        }
        let mut body = self.body_of(response);
        if body.is_stream && status.is_success() {
            return Ok(Reply::Stream(Box::new(body)));
        }
        let read = self.read_all(&mut body, session, Some(exchange)).await;
        if status.is_success() {
            read?;
        }
        let text = body.reader.into_text().filter(|text| !text.trim_ascii().is_empty());
        Ok(Reply::Whole { status, message: text.map(|text| self.read_frame(&text)) })
    }

    /// Delivers a response, and returns once the exchange's requests are settled or can get no answer.
    pub async fn receive(
        self: &Rc<Self>,
        reply: Reply,
        session: &Rc<Session>,
        exchange: &Exchange,
    ) -> Result<(), Failure> {
        let (status, message) = match reply {
            Reply::Stream(body) => return self.follow(*body, session, exchange).await,
            Reply::Whole { status, message } => (status, message),
        };
        let is_legacy = session.is_legacy();
        match message {
            Some(Ok(incoming)) => self.deliver_body(incoming, session, exchange),
            // Anything else is an error page, or a word such as "Accepted".
            Some(Err(why))
                if status == StatusCode::OK && !is_legacy && !exchange.message.requests.is_empty() =>
            {
                self.count_dropped(why)
            }
            _ => {}
        }
        let label = self.link.upstream.label();
        if !status.is_success() {
            let advice = if status.is_server_error() {
                "the request may have run, so it was not sent again"
            } else {
                "check the URL and the headers"
            };
            return Err(Failure::status(status, format!("{label} answered {status}; {advice}")));
        }
        if exchange.is_settled() || exchange.message.requests.is_empty() {
            return Ok(());
        }
        if !is_legacy {
            if status == StatusCode::ACCEPTED {
                // Against the specification, some servers answer on the GET stream, and the official clients take that.
                let mut is_listening = session.is_listening.subscribe();
                tokio::select! {
                    () = exchange.settled() => return Ok(()),
                    _ = is_listening.wait_for(|is_listening| !is_listening) => {}
                }
            }
            let cause = format!("{label} answered {status}, but with no JSON-RPC answer");
            return Err(Failure::may_have_run(Reason::NoAnswerInResponse, cause));
        }
        tokio::select! {
            biased;
            () = exchange.settled() => Ok(()),
            () = session.ended() => Err(Failure::may_have_run(Reason::StreamEnded, format!("{label} ended its stream before the answer"))),
        }
    }

    /// A server that refuses a whole POST gives its error a null id, or one of its own. On stdio only the id ties an
    /// error to its request, so each request gets that error under its own id.
    fn deliver_body(&self, incoming: Incoming, session: &Session, exchange: &Exchange) {
        let requests = &exchange.message.requests;
        let is_addressed = incoming.answers_any(requests);
        match incoming.error().filter(|_| !is_addressed && exchange.message.purpose != Purpose::Unreadable) {
            None => self.deliver(incoming, session, Some(exchange)),
            Some(_) if exchange.is_settled() => {}
            Some(error) => {
                for answer in
                    requests.iter().flat_map(|id| self.read_frame(&answer_with_error(Some(id), error)))
                {
                    self.deliver(answer, session, Some(exchange));
                }
            }
        }
    }
}
