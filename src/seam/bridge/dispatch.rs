//! Takes each of the client's lines from the pipe to its end: in which order it may go, and when it is sent again.

use std::rc::Rc;

use bytes::Bytes;
use hyper::StatusCode;

use super::exchange::Exchange;
use super::failure::Failure;
use super::receive::Reply;
use super::state::{Bridge, Session, declines_probe};
use crate::format::Reason;
use crate::protocol::mcp::bridge::{Outgoing, Purpose, tools_list_for};

/// A list of tools that goes on for more pages than this is not read to its end.
const MOST_PAGES: usize = 100;

impl Bridge {
    /// Takes a line. The future sends it, and ends when nothing more is to be done for it.
    pub fn accept(self: &Rc<Self>, line: Bytes) -> impl Future<Output = ()> + use<> {
        let message = self.read_line(line);
        if message.revision.is_some() {
            self.stateless_revision.replace(message.revision.clone());
        }
        let is_for_server = self.take_cancellation(&message);
        let exchange = self.open.begin(message, false);
        let bridge = self.clone();
        async move {
            if is_for_server {
                bridge.forward(&exchange).await;
            }
        }
    }

    /// Settles the request that a message cancels, if it does. Returns false if the message itself is not to be sent,
    /// because without a session, closing the request's response is the cancellation.
    fn take_cancellation(&self, message: &Outgoing) -> bool {
        let Purpose::Cancel(id) = &message.purpose else { return true };
        match self.open.cancel(id) {
            Some(cancelled) => cancelled.message.revision.is_none(),
            None => {
                self.stateless_revision.borrow().is_none()
                    || self.session.borrow().revision.borrow().is_some()
            }
        }
    }

    async fn forward(self: &Rc<Self>, exchange: &Exchange) {
        let given_up = async {
            exchange.settled().await;
            tokio::time::sleep(exchange.lingers()).await;
        };
        let sent = tokio::select! {
            biased;
            sent = self.send_in_turn(exchange) => sent,
            () = given_up => Ok(()),
        };
        let Err(failure) = sent else { return };
        let is_news = self.fail(exchange, &failure) || exchange.message.requests.is_empty();
        if is_news && !declines_probe(exchange, &failure) {
            self.warn(failure.message);
        }
    }

    async fn send_in_turn(self: &Rc<Self>, exchange: &Exchange) -> Result<(), Failure> {
        if exchange.message.purpose == Purpose::Answer {
            // The server may be waiting for this before it ends the handshake.
            let session = self.session.borrow().clone();
            return self.patiently(self.send_in(&session, exchange)).await;
        }
        let gate = self.gate.lock().await;
        if exchange.message.purpose == Purpose::Initialize {
            return self.shake_hands(exchange).await;
        }
        let session = self.live_session().await?;
        if exchange.message.purpose == Purpose::Initialized {
            self.handshake.borrow_mut().truncate(1);
            self.handshake.borrow_mut().push(exchange.message.clone());
            let sent = self.patiently(self.send_in(&session, exchange)).await;
            self.listen(&session);
            return sent;
        }
        drop(gate);
        if exchange.message.requests.is_empty() {
            return self.patiently(self.send(session, exchange)).await;
        }
        let _connection = self.connections.acquire().await;
        if exchange.is_settled() {
            // It was cancelled while it waited.
            return Ok(());
        }
        self.send(session, exchange).await
    }

    /// Begins a session with the client's `initialize`. The caller holds the gate.
    async fn shake_hands(self: &Rc<Self>, exchange: &Exchange) -> Result<(), Failure> {
        self.handshake.borrow_mut().clear();
        self.session.take().end();
        let session = self.live_session().await?;
        let sent = self.send_in(&session, exchange).await;
        if session.revision.borrow().is_some() {
            self.handshake.borrow_mut().push(exchange.message.clone());
        }
        sent
    }

    /// Sends a line, and once more if the server says that it did not run it and the bridge can mend the cause.
    async fn send(self: &Rc<Self>, mut session: Rc<Session>, exchange: &Exchange) -> Result<(), Failure> {
        let call = self.post_of(&exchange.message, &session);
        let mut reply = self.post(&call, &session, exchange).await?;
        let names_session = call.target.is_some() || call.headers.contains_key("mcp-session-id");
        if names_session && reply.status() == StatusCode::NOT_FOUND {
            session.end();
            session = self.next_session().await?;
        } else if is_header_mismatch(&reply, exchange) {
            self.list_tools(&exchange.message, &session).await;
            if self.post_of(&exchange.message, &session).headers == call.headers {
                return self.receive(reply, &session, exchange).await;
            }
        } else {
            return self.receive(reply, &session, exchange).await;
        }
        if exchange.is_settled() {
            return Ok(());
        }
        reply = self.post(&self.post_of(&exchange.message, &session), &session, exchange).await?;
        self.receive(reply, &session, exchange).await
    }

    async fn next_session(self: &Rc<Self>) -> Result<Rc<Session>, Failure> {
        let _gate = self.gate.lock().await;
        self.live_session().await
    }

    /// Learns the tools' headers anew. The client may have its list from a cache, or the tool may have changed.
    async fn list_tools(self: &Rc<Self>, call: &Outgoing, session: &Rc<Session>) {
        let mut cursor = None;
        for _ in 0..MOST_PAGES {
            let request = tools_list_for(&call.body, cursor.as_deref(), &mut self.scanner.borrow_mut());
            let answer = self.patiently(self.ask(self.read_line(request), session)).await;
            cursor = answer.ok().flatten().and_then(|answer| answer.next_cursor);
            if cursor.is_none() {
                return;
            }
        }
    }

    /// Fails a line that must not be sent.
    pub fn refuse(&self, line: Bytes) {
        let exchange = self.open.begin(self.read_line(line), false);
        let message =
            "this request could not be recorded, and --fail-closed ends the session; it was not sent";
        self.fail(&exchange, &Failure::new(Reason::NotForwarded, message));
    }
}

fn is_header_mismatch(reply: &Reply, exchange: &Exchange) -> bool {
    exchange.message.purpose == Purpose::CallTool
        && exchange.message.revision.is_some()
        && reply.status() == StatusCode::BAD_REQUEST
        && reply.message().is_some_and(|message| message.is_header_mismatch())
}
