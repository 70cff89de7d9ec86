//! The exchanges that have not closed, and the bound on what their unfinished responses hold together.

use std::collections::BTreeMap;

use crate::protocol::{ExchangeId, limits};

pub trait Holding {
    /// The bytes that it holds of a response that has not been read to its end.
    fn held(&self) -> usize;
}

pub struct OpenExchanges<E> {
    by_id: BTreeMap<ExchangeId, E>,
    held: usize,
    most_held: usize,
}

impl<E: Holding> OpenExchanges<E> {
    pub fn new(max_frame: usize) -> Self {
        Self {
            by_id: BTreeMap::new(),
            held: 0,
            most_held: limits::RESPONSE_BYTES.max(max_frame.saturating_mul(2)),
        }
    }

    pub fn insert(&mut self, id: ExchangeId, exchange: E) {
        self.held += exchange.held();
        self.by_id.insert(id, exchange);
    }

    /// Changes an exchange, if it is open.
    pub fn update(&mut self, id: ExchangeId, change: impl FnOnce(&mut E)) {
        let Some(exchange) = self.by_id.get_mut(&id) else { return };
        self.held -= exchange.held();
        change(exchange);
        self.held += exchange.held();
    }

    /// Has the exchanges that hold most stop reading, until the rest are within the bound.
    pub fn shrink(&mut self, mut stop_reading: impl FnMut(&mut E)) {
        while self.held > self.most_held
            && let Some((&largest, _)) = self.by_id.iter().max_by_key(|(_, exchange)| exchange.held())
        {
            self.update(largest, &mut stop_reading);
        }
    }

    pub fn remove(&mut self, id: ExchangeId) -> Option<E> {
        let exchange = self.by_id.remove(&id)?;
        self.held -= exchange.held();
        Some(exchange)
    }

    pub fn remove_oldest(&mut self) -> Option<E> {
        self.remove(*self.by_id.keys().next()?)
    }
}
