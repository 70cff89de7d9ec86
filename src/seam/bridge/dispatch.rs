//! Takes each of the client's lines from the pipe to its end: in which order it may go, and when it is sent again.

use std::rc::Rc;

use bytes::Bytes;
use hyper::StatusCode;

use super::exchange::Exchange;
use super::failure::Failure;
use super::link::Call;
use super::receive::Reply;
use super::state::{Bridge, Session, declines_probe};
use crate::format::Reason;
use crate::protocol::mcp::bridge::{Outgoing, Purpose, tools_list_for};
use crate::remote::flags::Transport;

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
        // The line stays open while the client is behind, so that errors of ours cannot pile up without limit.
        self.room().await;
    }

    /// The steps are boxed, so that a line takes little memory while it waits its turn.
    async fn send_in_turn(self: &Rc<Self>, exchange: &Exchange) -> Result<(), Failure> {
        if exchange.message.purpose == Purpose::Answer {
            // The server may be waiting for this before it ends the handshake.
            let session = self.session.borrow().clone();
            return Box::pin(self.with_timeout(self.send_once(&session, exchange))).await;
        }
        let gate = self.gate.lock().await;
        if exchange.message.purpose == Purpose::Initialize {
            return Box::pin(self.shake_hands(exchange)).await;
        }
        let current = self.session.borrow().clone();
        let needs_session = exchange.message.revision.is_none()
            || current.is_legacy()
            || self.link.server.transport == Transport::Sse;
        let session = if needs_session { Box::pin(self.live_session()).await } else { Ok(current) };
        if exchange.message.purpose == Purpose::Initialized {
            self.handshake.borrow_mut().truncate(1);
            self.handshake.borrow_mut().push(exchange.message.clone());
            let session = session?;
            let sent = Box::pin(self.with_timeout(self.send_once(&session, exchange))).await;
            self.listen(&session);
            return sent;
        }
        drop(gate);
        let session = session?;
        if exchange.message.requests.is_empty() {
            return Box::pin(self.with_timeout(self.send_and_mend(session, exchange))).await;
        }
        let _connection = self.connections.acquire().await;
        if exchange.is_settled() {
            // The request was cancelled while it waited.
            return Ok(());
        }
        Box::pin(self.send_and_mend(session, exchange)).await
    }

    /// Begins a session with the client's `initialize`. The caller holds the gate.
    async fn shake_hands(self: &Rc<Self>, exchange: &Exchange) -> Result<(), Failure> {
        self.handshake.borrow_mut().clear();
        self.session.take().end();
        let sent = async { self.send_once(&self.live_session().await?, exchange).await }.await;
        let session = self.session.borrow().clone();
        let is_held_off = sent
            .as_ref()
            .is_err_and(|failure| failure.wanted.is_some() || failure.reason == Reason::UpstreamUnreachable);
        if is_held_off {
            // If the client goes on all the same, the handshake is tried again before its next request.
            session.end();
        }
        if is_held_off || session.revision.borrow().is_some() {
            self.handshake.borrow_mut().push(exchange.message.clone());
        }
        sent.map_err(|mut failure| {
            failure.message += if failure.wanted.is_some() { ", and then reconnect" } else { "" };
            failure
        })
    }

    /// Sends a line, and once more if the server says that it did not run it and the bridge has fixed the cause.
    async fn send_and_mend(
        self: &Rc<Self>,
        session: Rc<Session>,
        exchange: &Exchange,
    ) -> Result<(), Failure> {
        let call = self.post_of(&exchange.message, &session);
        let reply = self.post(&call, &session, exchange).await?;
        let Some(session) = self.repair(&call, &reply, &session, exchange).await? else {
            return self.receive(reply, &session, exchange).await;
        };
        if exchange.is_settled() {
            // The request was cancelled meanwhile.
            return Ok(());
        }
        self.send_once(&session, exchange).await
    }

    /// The session in which to send a line again. `None` if it must not be, since it may have run or would fail the same way.
    async fn repair(
        self: &Rc<Self>,
        call: &Call,
        reply: &Reply,
        session: &Rc<Session>,
        exchange: &Exchange,
    ) -> Result<Option<Rc<Session>>, Failure> {
        let names_session = call.target.is_some() || call.headers.contains_key("mcp-session-id");
        if names_session && says_session_is_lost(reply) {
            session.end();
            let is_answered =
                reply.message().is_some_and(|message| message.answers_any(&exchange.message.requests));
            if reply.status() == StatusCode::NOT_FOUND && !is_answered {
                return self.next_session().await.map(Some);
            }
        } else if is_header_mismatch(reply, exchange) {
            self.list_tools(&exchange.message, session).await;
            if self.post_of(&exchange.message, session).headers != call.headers {
                return Ok(Some(session.clone()));
            }
        }
        Ok(None)
    }

    async fn next_session(self: &Rc<Self>) -> Result<Rc<Session>, Failure> {
        let _gate = self.gate.lock().await;
        self.live_session().await
    }

    /// Learns the tools' headers again. The client may have its list from a cache, or the tool may have changed.
    async fn list_tools(self: &Rc<Self>, call: &Outgoing, session: &Rc<Session>) {
        let mut cursor = None;
        for _ in 0..MOST_PAGES {
            let request = tools_list_for(&call.body, cursor.as_deref(), &mut self.scanner.borrow_mut());
            let answer = self.with_timeout(self.ask(self.read_line(request), session)).await;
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

/// The specification's word for that is 404. Servers that follow the TypeScript SDK's examples say it with a 400.
fn says_session_is_lost(reply: &Reply) -> bool {
    let blames_session = |error: &[u8]| String::from_utf8_lossy(error).to_lowercase().contains("session id");
    match reply.status() {
        StatusCode::NOT_FOUND => true,
        StatusCode::BAD_REQUEST => {
            reply.message().and_then(|message| message.error()).is_some_and(blames_session)
        }
        _ => false,
    }
}

fn is_header_mismatch(reply: &Reply, exchange: &Exchange) -> bool {
    exchange.message.purpose == Purpose::CallTool
        && exchange.message.revision.is_some()
        && reply.status() == StatusCode::BAD_REQUEST
        && reply.message().is_some_and(|message| message.is_header_mismatch())
}
