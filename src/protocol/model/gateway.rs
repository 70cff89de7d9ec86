//! Follows all of a gateway's exchanges.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::api::Purpose;
use super::exchange::Exchange;
use super::shared::GatewayState;
use super::traffic::{ModelRequest, ModelResponseHead};
use crate::format::{EndReason, OpenRows, Reason};
use crate::protocol::http::{OpenExchanges, Phase, Traffic};
use crate::protocol::{Output, Protocol, Unreadable};

pub struct ModelGateway {
    shared: GatewayState,
    exchanges: OpenExchanges<Exchange>,
}

impl ModelGateway {
    pub fn new(max_frame: usize) -> Self {
        Self { shared: GatewayState::new(max_frame), exchanges: OpenExchanges::new(max_frame) }
    }

    /// Counts the requests to a model.
    pub fn counter(&self) -> Arc<AtomicU64> {
        self.shared.exchanges.clone()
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
            Phase::ResponseBody(bytes) => {
                self.exchanges.update(id, |exchange| exchange.read_body(&bytes, &mut self.shared, out));
                self.exchanges.shrink(|open| open.stop_reading(Unreadable::TooLarge, &mut self.shared, out));
            }
            Phase::Closed(closed) => {
                if let Some(exchange) = self.exchanges.remove(id) {
                    exchange.close(closed.cut_off(), &mut self.shared, out);
                }
            }
        }
    }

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
