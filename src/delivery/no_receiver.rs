//! Stands in for `otlp/` in the build that has no network code.

use http::Uri;

use crate::delivery::request::Resource;
use crate::diagnostics::{CommandError, Diagnostics, ErrorKind};
use crate::net::NoNetwork;

#[derive(Debug, thiserror::Error)]
#[error("--endpoint: {NoNetwork}, or leave it out to print the spans")]
pub struct DeliveryError;

impl CommandError for DeliveryError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

pub enum Receiver {}

impl Receiver {
    pub fn new(_: &Uri, _: bool, _: Diagnostics) -> Result<Self, DeliveryError> {
        Err(DeliveryError)
    }

    pub fn post(&mut self, _: &Resource, _: &[String]) -> Result<(), DeliveryError> {
        match *self {}
    }

    pub fn finish(&self) -> Result<(), DeliveryError> {
        match *self {}
    }
}
