//! Follows all of a gateway's exchanges.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::api::Purpose;
use super::exchange::Exchange;
use super::shared::Shared;
use super::traffic::{ModelRequest, ModelResponseHead};
use crate::format::{EndReason, OpenRows, Reason};
use crate::protocol::http::{Closed, OpenExchanges, Phase, Traffic, Undecodable};
use crate::protocol::{ExchangeId, Output, Protocol, Uptime};

pub struct ModelGateway {
    shared: Shared,
    exchanges: OpenExchanges<Exchange>,
}

impl ModelGateway {
    pub fn new(max_frame: usize) -> Self {
        Self { shared: Shared::new(max_frame), exchanges: OpenExchanges::new(max_frame) }
    }

    /// Counts the requests to a model.
    pub fn counter(&self) -> Arc<AtomicU64> {
        self.shared.exchanges.clone()
    }

    fn handle_body(&mut self, id: ExchangeId, bytes: &[u8], out: &mut Output) {
        self.exchanges.update(id, |exchange| exchange.read_body(bytes, &mut self.shared, out));
        self.exchanges.shrink(|exchange| exchange.stop_reading(Undecodable::TooLarge, &mut self.shared, out));
    }

    fn handle_close(&mut self, id: ExchangeId, closed: Closed, out: &mut Output) {
        let Some(exchange) = self.exchanges.remove(id) else { return };
        exchange.close(closed.cut_off(), &mut self.shared, out);
    }
}

impl Protocol for ModelGateway {
    type Input<'a> = Traffic<ModelRequest, ModelResponseHead>;

    fn handle_input(&mut self, Traffic { exchange: id, phase }: Self::Input<'_>, out: &mut Output) {
        match phase {
            Phase::Request(request) if request.purpose == Purpose::NoTurn => {}
            Phase::Request(request) => {
                self.exchanges.insert(id, Exchange::begin(request, &mut self.shared, out));
            }
            Phase::ResponseHead(head) => {
                self.exchanges.update(id, |exchange| exchange.handle_head(head, &self.shared))
            }
            Phase::ResponseBody(bytes) => self.handle_body(id, &bytes, out),
            Phase::Closed(closed) => self.handle_close(id, closed, out),
        }
    }

    /// A model may think for as long as it likes.
    fn next_timeout(&self) -> Option<Uptime> {
        None
    }

    fn handle_timeout(&mut self, _: &mut Output) {}

    /// Each request holds the whole history.
    fn has_heavy_inputs(&self) -> bool {
        true
    }

    fn open_rows(&self) -> &OpenRows {
        &self.shared.open_rows
    }

    fn finish(&mut self, reason: EndReason, out: &mut Output) {
        while let Some(exchange) = self.exchanges.remove_oldest() {
            exchange.close(Some(Reason::SessionEnded(reason)), &mut self.shared, out);
        }
    }
}
