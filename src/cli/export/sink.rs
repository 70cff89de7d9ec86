//! Where exported calls go: to standard output as CSV or spans, or to an OTLP receiver.

use std::io::{self, Write};

use super::receiver::Receiver;
use crate::cli::outcome::{CommandResult, Exit, Failure};
use crate::output::csv::Csv;
use crate::output::exported::Exported;
use crate::output::otlp::{self, Batch, Resource};
use crate::output::terminal::safe;

/// Why no more can be exported.
pub enum Stop {
    Output(io::Error),
    Receiver(Failure),
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Output(error) => error.into(),
            Stop::Receiver(failure) => failure,
        }
    }
}

pub enum Sink {
    Csv(Box<Csv<io::Stdout>>),
    Printed { batch: Batch, resource: Resource, has_printed: bool },
    Posted { batch: Batch, resource: Resource, receiver: Box<Receiver> },
}

impl Sink {
    pub fn takes_spans(&self) -> bool {
        !matches!(self, Self::Csv(_))
    }

    pub fn push(&mut self, call: &Exported) -> Result<(), Stop> {
        match self {
            Self::Csv(csv) => csv.push(call).map_err(Stop::Output),
            Self::Printed { batch, .. } | Self::Posted { batch, .. } => {
                batch.push(&otlp::span(call));
                if batch.is_full() { self.flush() } else { Ok(()) }
            }
        }
    }

    /// On return, all that was pushed has been written, or acknowledged by the receiver.
    pub fn flush(&mut self) -> Result<(), Stop> {
        match self {
            Self::Csv(csv) => csv.flush().map_err(Stop::Output),
            Self::Printed { batch, .. } | Self::Posted { batch, .. } if batch.spans.is_empty() => Ok(()),
            Self::Printed { batch, resource, has_printed } => {
                *has_printed = true;
                print(resource, &std::mem::take(batch).spans)
            }
            Self::Posted { batch, resource, receiver } => {
                receiver.post(resource, &std::mem::take(batch).spans).map_err(Stop::Receiver)
            }
        }
    }

    /// Flushes for the last time. Printed spans are at least one request, even an empty one.
    pub fn finish(&mut self) -> Result<(), Stop> {
        self.flush()?;
        if let Self::Printed { resource, has_printed: false, .. } = self {
            print(resource, &[])
        } else {
            Ok(())
        }
    }

    /// Says what became of the spans that were posted.
    pub fn judge(&self) -> CommandResult {
        if let Self::Posted { receiver, .. } = self { receiver.judge() } else { Ok(Exit::Good) }
    }
}

fn print(resource: &Resource, spans: &[String]) -> Result<(), Stop> {
    writeln!(io::stdout(), "{}", safe(&resource.request(spans))).map_err(Stop::Output)
}
