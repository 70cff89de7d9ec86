//! Posts spans to a receiver in requests that it takes, and says how that goes.

use std::io;
use std::time::Duration;

use http::Uri;
use serde_json::Value;

use super::reply::Receipt;
use super::send::{Endpoint, SendError};
use crate::delivery::request::{Resource, remove_payloads};
use crate::diagnostics::{CommandError, Diagnostics, ErrorKind};
use crate::english::counted;

/// During an outage, the pause between two rounds of attempts.
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);
/// A receiver that refuses a span of no more bytes than this would refuse them all, so none is skipped for it.
const ORDINARY_SPAN: usize = 4 << 10;

#[derive(Debug, thiserror::Error)]
pub enum DeliveryError {
    #[error(transparent)]
    Setup(io::Error),
    #[error("after {}, {}", counted(*.0, "span"), .1)]
    Stopped(u64, #[source] SendError),
    #[error("the receiver rejected {rejected} of {}", counted(*of, "span"))]
    Rejected { rejected: u64, of: u64 },
    #[error("{} did not arrive whole", counted(*.0, "span"))]
    Oversize(u64),
}

impl CommandError for DeliveryError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Setup(_) | Self::Stopped(_, SendError::Unreachable(_)) => ErrorKind::CouldNotLook,
            _ => ErrorKind::Finding,
        }
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::Rejected { .. } => Some("see its own log".into()),
            Self::Oversize(_) => Some("raise the receiver's limit on a request's size".into()),
            _ => None,
        }
    }
}

pub struct Receiver {
    diagnostics: Diagnostics,
    endpoint: Endpoint,
    outlasts_outages: bool,
    /// The bytes of spans in one request: half of the last that was too large. A longer span is sent alone.
    most_bytes: usize,
    sent: u64,
    /// Spans that the receiver said it dropped.
    rejected: u64,
    /// Spans that were too large, and were sent without their payloads or not at all.
    oversize: u64,
}

impl Receiver {
    pub fn new(url: &Uri, outlasts_outages: bool, diagnostics: Diagnostics) -> Result<Self, DeliveryError> {
        let endpoint = Endpoint::new(url, diagnostics).map_err(DeliveryError::Setup)?;
        Ok(Self {
            diagnostics,
            endpoint,
            outlasts_outages,
            most_bytes: usize::MAX,
            sent: 0,
            rejected: 0,
            oversize: 0,
        })
    }

    /// Posts spans in as many requests as the receiver's limit takes.
    pub fn post(&mut self, resource: &Resource, mut spans: &[String]) -> Result<(), DeliveryError> {
        while !spans.is_empty() {
            let (some, rest) = spans.split_at(self.how_many_fit(spans));
            match (self.send(resource, some), some) {
                (Ok(()), _) => {}
                (Err(SendError::TooLarge(..)), [_, _, ..]) => {
                    self.most_bytes = some.iter().map(String::len).sum::<usize>() / 2;
                    continue;
                }
                (Err(SendError::TooLarge(..)), [span]) if span.len() > ORDINARY_SPAN => self
                    .send_oversize(resource, span)
                    .map_err(|error| DeliveryError::Stopped(self.sent, error))?,
                (Err(error), _) => return Err(DeliveryError::Stopped(self.sent, error)),
            }
            spans = rest;
        }
        Ok(())
    }

    fn how_many_fit(&self, spans: &[String]) -> usize {
        let mut bytes = 0;
        let fits = |span: &&String| {
            bytes += span.len();
            bytes <= self.most_bytes
        };
        spans.iter().take_while(fits).count().max(1)
    }

    /// Sends what the receiver takes of a span that it has refused for its size, and says what is missing.
    fn send_oversize(&mut self, resource: &Resource, text: &str) -> Result<(), SendError> {
        let mut span: Value = serde_json::from_str(text).unwrap_or_default();
        let has_payloads = remove_payloads(&mut span);
        let smaller = span.to_string();
        let fate = match has_payloads.then(|| self.send(resource, std::slice::from_ref(&smaller))) {
            Some(Ok(())) => "was sent without its arguments and result",
            Some(Err(SendError::TooLarge(..))) if smaller.len() > ORDINARY_SPAN => "was not sent",
            Some(Err(error)) => return Err(error),
            None => "was not sent",
        };
        self.oversize += 1;
        let [id, name] = ["spanId", "name"].map(|member| span[member].as_str().unwrap_or_default());
        self.diagnostics.emit(format_args!(
            "the span {id} ({name:.80}) is too large for the receiver, at {} bytes, and {fate}",
            text.len()
        ));
        Ok(())
    }

    /// Sends one request.
    fn send(&mut self, resource: &Resource, spans: &[String]) -> Result<(), SendError> {
        let request = resource.request(spans);
        let mut is_out = false;
        let Receipt { rejected, remark } = loop {
            let error = match self.endpoint.send(&request) {
                Ok(receipt) => break receipt,
                Err(error) => error,
            };
            let Some(cause) = error.outage().filter(|_| self.outlasts_outages) else { return Err(error) };
            if !std::mem::replace(&mut is_out, true) {
                self.diagnostics.emit(format_args!(
                    "the receiver takes no spans ({cause}); they wait in the ledger until it does"
                ));
            }
            std::thread::sleep(OUTAGE_PAUSE);
        };
        if is_out {
            self.diagnostics.emit("the receiver takes spans again");
        }
        if self.outlasts_outages && rejected > 0 {
            self.diagnostics.emit(DeliveryError::Rejected { rejected, of: spans.len() as u64 }.with_hint());
        }
        if !remark.is_empty() {
            self.diagnostics.emit(format_args!("the receiver says: {remark:.300}"));
        }
        self.rejected = self.rejected.saturating_add(rejected);
        self.sent += spans.len() as u64;
        Ok(())
    }

    /// Says how many spans were sent, and fails unless all arrived whole.
    pub fn finish(&self) -> Result<(), DeliveryError> {
        if self.rejected > 0 {
            return Err(DeliveryError::Rejected { rejected: self.rejected, of: self.sent });
        }
        self.diagnostics.emit(format_args!("sent {}", counted(self.sent, "span")));
        if self.oversize > 0 { Err(DeliveryError::Oversize(self.oversize)) } else { Ok(()) }
    }
}
