//! Stands in for `http.rs` in the build that has no network code.

use std::time::Duration;

use super::error::ShipError;
use super::link::Link;
use crate::format::MachineName;
use crate::format::shipment::Reply;
use crate::net::NoNetwork;
use crate::recorder::defaults::Shipping;

pub enum HttpLink {}

impl HttpLink {
    pub fn new(_: &Shipping, _: Duration) -> Result<Self, ShipError> {
        Err(ShipError::Refused(NoNetwork.to_string()))
    }

    pub fn machine(&self) -> &MachineName {
        match *self {}
    }
}

impl Link for HttpLink {
    fn send(&mut self, _: &[u8]) -> Result<Reply, ShipError> {
        match *self {}
    }
}
