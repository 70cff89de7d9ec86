//! A response's body, which is copied to the observer thread as it goes by.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::Sleep;

use super::connection::InProgress;
use super::endpoint::EndpointRewriter;
use crate::protocol::mcp::http::{Closed, ExchangeId, Phase, Traffic};
use crate::recorder::queue::{QueueSender, Receipt};

/// How often an exchange that waits for room in the queue looks again.
pub const ROOM_POLL: Duration = Duration::from_millis(1);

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

/// Each piece is passed on as it comes.
pub struct ResponseBody {
    body: Incoming,
    reporter: ExchangeReporter,
    rewriter: Option<EndpointRewriter>,
    pause: Option<Pin<Box<Sleep>>>,
    _in_progress: InProgress,
}

type Polled = Option<Result<Frame<Bytes>, hyper::Error>>;

impl ResponseBody {
    pub fn new(
        body: Incoming,
        mut reporter: ExchangeReporter,
        rewriter: Option<EndpointRewriter>,
        in_progress: InProgress,
    ) -> Self {
        if body.is_end_stream() {
            reporter.closed = Closed::Whole;
        }
        Self { body, reporter, rewriter, pause: None, _in_progress: in_progress }
    }

    fn rewrite(&mut self, frame: Polled) -> Polled {
        let Some(mut rewriter) = self.rewriter.take() else { return frame };
        match frame {
            Some(Ok(frame)) => {
                let frame = frame.map_data(|data| rewriter.feed(&data));
                self.rewriter = (!rewriter.is_done).then_some(rewriter);
                Some(Ok(frame))
            }
            None => Some(Ok(Frame::data(rewriter.finish()))),
            broken => broken,
        }
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Polled> {
        while self.reporter.queue.is_full() {
            let pause = self.pause.get_or_insert_with(|| Box::pin(tokio::time::sleep(ROOM_POLL)));
            ready!(pause.as_mut().poll(context));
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
        Poll::Ready(self.rewrite(frame))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
