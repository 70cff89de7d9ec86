//! What the bridge's tasks share. They all run on one thread, and no cell is borrowed across an `await`.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::http::uri::PathAndQuery;
use tokio::sync::{Mutex, Semaphore, watch};

use super::client::ToClient;
use super::exchange::{Exchange, OpenExchanges};
use super::failure::Failure;
use super::link::ServerLink;
use super::signed_in::SignedIn;
use crate::diagnostics::Diagnostics;
use crate::json::Scanner;
use crate::protocol::mcp::bridge::{IdKey, Incoming, Outgoing, ParamHeaders, Purpose, own_error};
use crate::protocol::{Recent, Unreadable, limits};
use crate::remote::RemoteServer;
use crate::remote::login::Logins;

/// Each open request takes a connection. Any more wait their turn.
const MOST_CONNECTIONS: usize = 256;
/// Open files that are left for the ledger, idle connections and the rest.
const RESERVED_FILES: usize = 128;
/// A message is passed on only once it is whole, so reading all responses side by side would hold them all in memory.
const MOST_LONG_MESSAGES: usize = 4;

pub struct Bridge {
    pub link: Rc<ServerLink>,
    pub signed_in: SignedIn,
    /// `None` while the bridge only probes a server.
    pub client: Option<ToClient>,
    pub open: OpenExchanges,
    /// Requests that got an error of ours, though the server may yet answer them.
    given_up: RefCell<Recent<IdKey, ()>>,
    /// Held through a handshake, so that later lines wait for its end. It is granted in the order of asking.
    pub gate: Mutex<()>,
    pub session: RefCell<Rc<Session>>,
    /// The client's `initialize` and `notifications/initialized`, kept to begin a new session when one is lost.
    pub handshake: RefCell<Vec<Outgoing>>,
    /// The revision of the last request that named its own. Notifications name none.
    pub stateless_revision: RefCell<Option<String>>,
    pub param_headers: RefCell<ParamHeaders>,
    pub connections: Semaphore,
    /// Turns to read on in a long message.
    pub long_messages: Arc<Semaphore>,
    pub scanner: RefCell<Scanner>,
    /// A longer message is not passed on, since the bridge must hold each one whole.
    pub longest: usize,
    diagnostics: Diagnostics,
    last_warning: RefCell<String>,
}

/// One MCP session with the server. Before a handshake, and without one, it is empty.
#[derive(Default)]
pub struct Session {
    pub id: RefCell<Option<HeaderValue>>,
    /// What the handshake agreed on.
    pub revision: RefCell<Option<String>>,
    /// In HTTP+SSE: where to post. All answers then come on the stream.
    pub post_to: RefCell<Option<PathAndQuery>>,
    /// True once the server no longer knows the session, or the bridge has left it.
    pub is_over: watch::Sender<bool>,
    /// True while a GET stream is open or being opened.
    pub is_listening: watch::Sender<bool>,
}

impl Session {
    pub fn is_legacy(&self) -> bool {
        self.post_to.borrow().is_some()
    }

    pub fn end(&self) {
        self.is_over.send_replace(true);
    }

    pub async fn ended(&self) {
        let _ = self.is_over.subscribe().wait_for(|&is_over| is_over).await;
    }
}

impl Bridge {
    pub fn new(
        server: RemoteServer,
        logins: Option<Logins>,
        client: Option<ToClient>,
        longest: usize,
        diagnostics: Diagnostics,
    ) -> io::Result<Rc<Self>> {
        let files = crate::os::files::allow_open_files(MOST_CONNECTIONS + RESERVED_FILES);
        let link = Rc::new(ServerLink::new(server, diagnostics)?);
        Ok(Rc::new(Self {
            signed_in: SignedIn::new(link.clone(), logins),
            link,
            client,
            open: OpenExchanges::default(),
            given_up: RefCell::default(),
            gate: Mutex::new(()),
            session: RefCell::default(),
            handshake: RefCell::default(),
            stateless_revision: RefCell::default(),
            param_headers: RefCell::default(),
            connections: Semaphore::new(files.saturating_sub(RESERVED_FILES).max(8)),
            long_messages: Arc::new(Semaphore::new(MOST_LONG_MESSAGES)),
            scanner: RefCell::new(Scanner::with_limit(limits::FRAME_VALUES)),
            longest,
            diagnostics,
            last_warning: RefCell::default(),
        }))
    }

    pub fn read_line(&self, line: Bytes) -> Outgoing {
        Outgoing::read(line, &mut self.scanner.borrow_mut())
    }

    pub fn read_frame(&self, text: &[u8]) -> Result<Incoming, Unreadable> {
        Incoming::read(text, &mut self.scanner.borrow_mut())
    }

    /// Passes a message of the server's on, and settles the requests that it answers. It `came` in this exchange, if any.
    pub fn deliver(&self, mut incoming: Incoming, session: &Session, came: Option<&Exchange>) {
        let answered: Vec<_> =
            incoming.answers.iter().filter_map(|key| self.open.answer(key, came)).collect();
        if let [exchange] = &answered[..] {
            match exchange.message.purpose {
                Purpose::Initialize => *session.revision.borrow_mut() = incoming.revision.clone(),
                Purpose::ListTools if exchange.message.revision.is_some() => {
                    self.learn_headers(&mut incoming.line)
                }
                _ => {}
            }
            if exchange.is_own {
                *exchange.kept.borrow_mut() = Some(incoming);
                return;
            }
        }
        let Some(client) = &self.client else { return };
        match &incoming.answers[..] {
            [key] if answered.is_empty() && self.given_up.borrow().get(key).is_some() => {
                client.withhold(incoming.line)
            }
            _ => client.relay(incoming.line),
        }
    }

    fn learn_headers(&self, line: &mut Vec<u8>) {
        for (tool, fault) in self.param_headers.borrow_mut().learn(line, &mut self.scanner.borrow_mut()) {
            self.warn(format!("the tool '{tool:.100}' is not offered, since its x-mcp-header {fault}; tell the server's authors"));
        }
    }

    /// Waits until the client and the recorder have caught up.
    pub async fn room(&self) {
        if let Some(client) = &self.client {
            client.room().await;
        }
    }

    pub fn count_dropped(&self, why: Unreadable) {
        if let Some(client) = &self.client {
            client.count_dropped(why);
        }
    }

    /// Gives each request of the exchange that still waits an error of ours. Returns whether there was any.
    pub fn fail(&self, exchange: &Exchange, failure: &Failure) -> bool {
        let waiting = self.open.give_up(exchange);
        if let Some(client) = self.client.as_ref().filter(|_| !exchange.is_own) {
            let error = own_error(&failure.message, declines_probe(exchange, failure));
            for &id in &waiting {
                client.fail(Some((id, failure.reason)), &error);
                if failure.reason.leaves_doubt() {
                    self.given_up.borrow_mut().insert(id.key.clone(), ());
                }
            }
        }
        !waiting.is_empty()
    }

    /// Says something on stderr, unless it was the last thing said.
    pub fn warn(&self, message: String) {
        if *self.last_warning.borrow() != message {
            self.diagnostics.emit(&message);
            self.last_warning.replace(message);
        }
    }
}

/// Whether a failure only tells the client that the server is of an earlier revision.
pub fn declines_probe(exchange: &Exchange, failure: &Failure) -> bool {
    exchange.message.purpose == Purpose::Discover && failure.may_mean_older_server()
}
