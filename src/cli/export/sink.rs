//! Where exported actions go: to standard output as CSV, JSON or spans, or to an OTLP receiver.

use std::io::{self, Write};

use crate::cli::outcome::Failure;
use crate::delivery::otlp::Receiver;
use crate::delivery::request::{Batch, Resource};
use crate::output::terminal::safe;

/// A batch of actions, in the format that was asked for.
pub enum Rendered {
    Text(Vec<u8>),
    Spans(Vec<String>),
}

pub struct Sink {
    batch: Batch,
    /// `None` for a format that has no spans.
    resource: Option<Resource>,
    /// `None` if spans are printed.
    receiver: Option<Receiver>,
    has_sent: bool,
}

impl Sink {
    pub fn new(resource: Option<Resource>, receiver: Option<Receiver>) -> Self {
        Self { batch: Batch::default(), resource, receiver, has_sent: false }
    }

    pub fn push(&mut self, rendered: Rendered) -> Result<(), Failure> {
        match rendered {
            Rendered::Text(text) => Ok(io::stdout().write_all(&text)?),
            Rendered::Spans(spans) => spans.into_iter().try_for_each(|span| {
                self.batch.push(span);
                if self.batch.is_full() { self.flush() } else { Ok(()) }
            }),
        }
    }

    /// On return, all that was pushed has been written, or acknowledged by the receiver.
    pub fn flush(&mut self) -> Result<(), Failure> {
        if self.batch.spans.is_empty() { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> Result<(), Failure> {
        let spans = std::mem::take(&mut self.batch).spans;
        self.has_sent = true;
        match (&self.resource, &mut self.receiver) {
            (Some(resource), Some(receiver)) => Ok(receiver.post(resource, &spans)?),
            (Some(resource), None) => Ok(writeln!(io::stdout(), "{}", safe(&resource.request(&spans)))?),
            (None, _) => Ok(()),
        }
    }

    /// Flushes for the last time, and says what became of the spans that were posted. Printed spans are at least one request, even
    /// an empty one.
    pub fn finish(&mut self) -> Result<(), Failure> {
        if self.has_sent { self.flush() } else { self.send() }?;
        Ok(self.receiver.as_ref().map_or(Ok(()), Receiver::finish)?)
    }
}
