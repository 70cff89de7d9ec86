//! The life of an MCP session: its handshake, a new one when the server has lost it, and its end.

use std::rc::Rc;
use std::time::Duration;

use hyper::Method;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::exchange::Exchange;
use super::failure::{Failure, means_older_server};
use super::link::Call;
use super::state::{Bridge, Session};
use super::streams::StreamPosition;
use crate::format::Reason;
use crate::protocol::mcp::bridge::{Incoming, Outgoing, Purpose};
use crate::remote::flags::Transport;

/// How long a server gets for a step that takes it no work: naming its endpoint, or accepting a notification.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// An exchange of the bridge's own. It is given up if its future is dropped.
struct Own<'a>(&'a Bridge, Rc<Exchange>);

impl Drop for Own<'_> {
    fn drop(&mut self) {
        self.0.open.give_up(&self.1);
    }
}

impl Bridge {
    /// The session in which to send the next line. The caller holds the gate.
    pub async fn live_session(self: &Rc<Self>) -> Result<Rc<Session>, Failure> {
        let current = self.session.borrow().clone();
        let lacks_stream = self.link.server.transport == Transport::Sse && !current.is_legacy();
        if !*current.is_over.borrow() && !lacks_stream {
            return Ok(current);
        }
        // A stdio client shakes hands only once, so the bridge repeats that for it.
        let session = Rc::new(Session::default());
        let is_legacy = lacks_stream || current.is_legacy();
        self.renew(&session, is_legacy).await.inspect_err(|_| session.end())?;
        self.session.replace(session.clone());
        Ok(session)
    }

    async fn renew(self: &Rc<Self>, session: &Rc<Session>, is_legacy: bool) -> Result<(), Failure> {
        if is_legacy {
            self.open_legacy_stream(session).await?;
        }
        let handshake = self.handshake.borrow().clone();
        for message in handshake {
            let is_last = message.purpose == Purpose::Initialized;
            let answer = self.with_timeout(self.ask(message, session)).await?;
            if answer.is_some_and(|answer| answer.error().is_some()) {
                let fault = "has lost the session and refuses a new one; restart the client";
                return Err(self.link.blame(Reason::UpstreamUnreachable, fault));
            }
            if is_last {
                self.listen(session);
            }
        }
        Ok(())
    }

    /// Sends a message for the bridge's own sake. Returns its answer, if it is a request.
    pub async fn ask(
        self: &Rc<Self>,
        message: Outgoing,
        session: &Rc<Session>,
    ) -> Result<Option<Incoming>, Failure> {
        let own = Own(self, self.open.begin(message, true));
        let sent = self.send_once(session, &own.1).await;
        own.1.kept.take().map_or(sent.map(|()| None), |answer| Ok(Some(answer)))
    }

    /// Sends a line and delivers its response. Only an `initialize` may be sent again, to a server of HTTP+SSE.
    pub async fn send_once(
        self: &Rc<Self>,
        session: &Rc<Session>,
        exchange: &Exchange,
    ) -> Result<(), Failure> {
        let mut reply = self.post(&self.post_of(&exchange.message, session), session, exchange).await?;
        let may_be_legacy = exchange.message.purpose == Purpose::Initialize
            && !session.is_legacy()
            && means_older_server(reply.status().as_u16());
        if may_be_legacy {
            match self.open_legacy_stream(session).await {
                Ok(()) => {
                    reply = self.post(&self.post_of(&exchange.message, session), session, exchange).await?
                }
                Err(failure) if failure.wanted.is_some() => return Err(failure),
                // The server does not speak HTTP+SSE, so the first response stands.
                Err(_) => {}
            }
        }
        self.receive(reply, session, exchange).await
    }

    /// Begins a session of HTTP+SSE: opens its stream, and waits for the event that says where to post.
    async fn open_legacy_stream(self: &Rc<Self>, session: &Rc<Session>) -> Result<(), Failure> {
        let unusable =
            |fault| self.link.blame(Reason::UpstreamUnreachable, format!("{fault}; check the URL"));
        let opening = async {
            let mut body = self.open_stream(session, &StreamPosition::default()).await?;
            while body.endpoint.is_none() && self.read_some(&mut body, session, None).await? {}
            Ok(body)
        };
        let mut body = self.with_timeout(opening).await?;
        let endpoint = body.endpoint.take().ok_or_else(|| unusable("named no endpoint to post to"))?;
        let target =
            self.link.upstream.own_target(&String::from_utf8_lossy(&endpoint), self.link.server.url.path());
        session.post_to.replace(Some(target.ok_or_else(|| unusable("names an endpoint on another server"))?));
        let (bridge, session) = (self.clone(), session.clone());
        spawn_local(async move {
            tokio::select! {
                () = session.ended() => {}
                _ = bridge.read_all(&mut body, &session, None) => session.end(),
            }
        });
        Ok(())
    }

    pub async fn with_timeout<T>(
        &self,
        step: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        timeout(ANSWER_TIMEOUT, step).await.unwrap_or_else(|_| {
            let fault = format!("did not answer in {} s; check the URL", ANSWER_TIMEOUT.as_secs());
            Err(self.link.blame(Reason::UpstreamUnreachable, fault))
        })
    }

    /// Tells the server that the session is over, if it has one.
    pub async fn leave(&self) {
        let session = self.session.borrow().clone();
        let was_over = session.is_over.send_replace(true);
        if session.id.borrow().is_some() && !was_over {
            let headers = session.headers();
            let delete = Call { method: Method::DELETE, headers, is_background: true, ..Call::default() };
            // A server need not allow it, and there is nothing else to try.
            let _ = self.signed_in.send(&delete).await;
        }
    }
}
