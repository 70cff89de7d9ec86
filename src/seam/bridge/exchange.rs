//! The requests that wait for their answers. An answer may come on any stream, so all are kept in one table.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;

use crate::protocol::mcp::bridge::{IdKey, Incoming, Outgoing, Purpose, RequestId};

/// A stream should end after its last answer. Reading it to that end keeps its connection for the next request.
const AFTER_ANSWER: Duration = Duration::from_secs(1);
/// In a session, a server may still answer a call that was cancelled.
const AFTER_CANCELLATION: Duration = Duration::from_secs(60);

/// One line on its way to the server, until each request in it is settled: answered, cancelled or failed.
pub struct Exchange {
    pub message: Outgoing,
    /// The bridge asks this for itself. The answer is kept in `kept`, and the client does not see it.
    pub is_own: bool,
    pub kept: RefCell<Option<Incoming>>,
    unsettled: Cell<usize>,
    is_cancelled: Cell<bool>,
    changed: Notify,
}

impl Exchange {
    /// Never true of a line without requests.
    pub fn is_settled(&self) -> bool {
        self.unsettled.get() == 0 && !self.message.requests.is_empty()
    }

    pub async fn settled(&self) {
        while !self.is_settled() {
            self.changed.notified().await;
        }
    }

    /// For how long its response is still read once it is settled. Without a session, closing it is the cancellation.
    pub fn lingers(&self) -> Duration {
        let may_be_answered_late =
            self.message.revision.is_none() && self.message.purpose != Purpose::Initialize;
        match self.is_cancelled.get() {
            false => AFTER_ANSWER,
            true if may_be_answered_late => AFTER_CANCELLATION,
            true => Duration::ZERO,
        }
    }

    fn settle_one(&self) {
        self.unsettled.set(self.unsettled.get() - 1);
        self.changed.notify_waiters();
    }
}

/// An exchange, and the place of one request in it.
type Waiting = (Rc<Exchange>, usize);

#[derive(Default)]
pub struct OpenExchanges {
    /// Requests that share an id stand oldest first.
    by_id: RefCell<HashMap<IdKey, VecDeque<Waiting>>>,
}

impl OpenExchanges {
    pub fn begin(&self, message: Outgoing, is_own: bool) -> Rc<Exchange> {
        let exchange = Rc::new(Exchange {
            unsettled: Cell::new(message.requests.len()),
            message,
            is_own,
            kept: RefCell::default(),
            is_cancelled: Cell::new(false),
            changed: Notify::new(),
        });
        for (place, id) in exchange.message.requests.iter().enumerate() {
            self.by_id.borrow_mut().entry(id.key.clone()).or_default().push_back((exchange.clone(), place));
        }
        exchange
    }

    /// Settles the request that an answer is for. Of several with its id, that is the one in whose exchange it `came`. Next
    /// is the bridge's own, since the client's wait behind a repeated handshake, and then the oldest.
    pub fn answer(&self, key: &IdKey, came: Option<&Exchange>) -> Option<Rc<Exchange>> {
        let in_exchange = came.and_then(|came| self.take(key, |exchange| std::ptr::eq(exchange, came)));
        let waiting = in_exchange
            .or_else(|| self.take(key, |exchange| exchange.is_own))
            .or_else(|| self.take(key, |_| true));
        waiting.map(|(exchange, _)| exchange)
    }

    pub fn cancel(&self, key: &IdKey) -> Option<Rc<Exchange>> {
        let (exchange, _) = self.take(key, |exchange| !exchange.is_own)?;
        exchange.is_cancelled.set(true);
        Some(exchange)
    }

    /// Settles all of an exchange's requests that still wait, and returns them.
    pub fn give_up<'a>(&self, exchange: &'a Exchange) -> Vec<&'a RequestId> {
        let requests = &exchange.message.requests;
        let take = |id: &RequestId| self.take(&id.key, |other| std::ptr::eq(other, exchange));
        requests.iter().filter_map(take).map(|(_, place)| &requests[place]).collect()
    }

    /// The exchanges that wait. One with several requests is there several times.
    pub fn all(&self) -> Vec<Rc<Exchange>> {
        self.by_id.borrow().values().flatten().map(|(exchange, _)| exchange.clone()).collect()
    }

    fn take(&self, key: &IdKey, is_meant: impl Fn(&Exchange) -> bool) -> Option<Waiting> {
        let mut by_id = self.by_id.borrow_mut();
        let same_id = by_id.get_mut(key)?;
        let waiting = same_id.remove(same_id.iter().position(|(exchange, _)| is_meant(exchange))?)?;
        if same_id.is_empty() {
            by_id.remove(key);
        }
        waiting.0.settle_one();
        Some(waiting)
    }
}
