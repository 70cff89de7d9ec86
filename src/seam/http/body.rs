//! Bodies on their way through: a request's, which is read first, and a response's, which is copied as it goes.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::Sleep;

use crate::protocol::mcp::http::{Closed, ExchangeId, Phase, Traffic};
use crate::recorder::queue::{QueueSender, Receipt};

/// The most that each connection buffers in each direction, and so also the largest head of a message.
pub const BUFFER: usize = 64 << 10;

/// How often a stream that waits for room in the queue looks again.
pub const ROOM_POLL: Duration = Duration::from_millis(1);

/// A request's body: what has been read of it and, if it is oversize, the rest.
pub struct RequestBody {
    pub start: Bytes,
    pub rest: Option<Incoming>,
}

impl RequestBody {
    /// Reads a whole body, or just over `limit` bytes of it.
    pub async fn read(mut body: Incoming, limit: usize) -> Result<Self, hyper::Error> {
        let mut start = Vec::new();
        while start.len() <= limit {
            let Some(frame) = body.frame().await else { return Ok(Self { start: start.into(), rest: None }) };
            start.extend_from_slice(frame?.data_ref().map_or(&[], |data| data));
        }
        Ok(Self { start: start.into(), rest: Some(body) })
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.start)))));
        }
        self.rest.as_mut().map_or(Poll::Ready(None), |rest| Pin::new(rest).poll_frame(context))
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        if self.rest.is_some() { SizeHint::default() } else { SizeHint::with_exact(self.start.len() as u64) }
    }
}

/// Reports one exchange to the observer thread. Dropping it reports the close, with `closed` for the cause.
///
/// When a client disconnects, hyper just drops the exchange's future or body. So `closed` is kept at `ClientLeft`
/// until something else is known.
pub struct ExchangeReporter {
    pub queue: QueueSender<Traffic>,
    pub exchange: ExchangeId,
    pub closed: Closed,
}

impl ExchangeReporter {
    pub fn report(&self, phase: Phase, bytes: usize, receipt: Option<Receipt>) {
        self.queue.send(Traffic { exchange: self.exchange, phase }, bytes, receipt);
    }
}

impl Drop for ExchangeReporter {
    fn drop(&mut self) {
        self.report(Phase::Closed(self.closed), 0, None);
    }
}

/// A response's body. Each piece is passed on as it comes.
pub struct ResponseBody {
    body: Incoming,
    reporter: ExchangeReporter,
    pause: Option<Pin<Box<Sleep>>>,
}

impl ResponseBody {
    pub fn new(body: Incoming, mut reporter: ExchangeReporter) -> Self {
        if body.is_end_stream() {
            reporter.closed = Closed::Whole;
        }
        Self { body, reporter, pause: None }
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        while self.reporter.queue.is_full() {
            ready!(
                self.pause
                    .get_or_insert_with(|| Box::pin(tokio::time::sleep(ROOM_POLL)))
                    .as_mut()
                    .poll(context)
            );
            self.pause = None;
        }
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            // A copy, since the original would keep the connection's whole buffer alive in the queue.
            self.reporter.report(Phase::ResponseBody(data.to_vec()), data.len(), None);
        }
        self.reporter.closed = match &frame {
            Some(Err(_)) => Closed::Broken,
            Some(Ok(_)) if !self.body.is_end_stream() => Closed::ClientLeft,
            _ => Closed::Whole,
        };
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
