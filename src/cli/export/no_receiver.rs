//! Stands in for `receiver.rs` in the build that has no network code.

use http::Uri;

use crate::cli::outcome::{CommandResult, Failure};
use crate::net::NoNetwork;
use crate::output::otlp::Resource;

pub enum Receiver {}

impl Receiver {
    pub fn new(_: &Uri, _: bool) -> Result<Self, Failure> {
        Err(Failure::usage(format_args!("--endpoint: {NoNetwork}, or leave it out to print the spans")))
    }

    pub fn post(&mut self, _: &Resource, _: &[String]) -> Result<(), Failure> {
        match *self {}
    }

    pub fn judge(&self) -> CommandResult {
        match *self {}
    }
}
