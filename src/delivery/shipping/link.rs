//! The way to a collector.

use super::error::ShipError;
use crate::format::shipment::{Message, Reply, Request};

pub trait Link {
    /// Sends a whole message, and returns the collector's reply. A message may arrive although this fails.
    fn send(&mut self, message: &[u8]) -> Result<Reply, ShipError>;

    /// Sends a request that has nothing after it.
    fn ask(&mut self, request: &Request) -> Result<Reply, ShipError> {
        self.send(&Message::encode(request, &[], &[]))
    }
}
