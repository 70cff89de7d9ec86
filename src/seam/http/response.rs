//! A response's body, which is copied to the observer thread as it goes by.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::sync::oneshot;
use tokio::time::Sleep;

use super::connection::InProgress;
use super::dialect::{Dialect, TrafficOf};
use super::endpoint::EndpointRewriter;
use crate::protocol::ExchangeId;
use crate::protocol::http::{Closed, Phase, Traffic, Withholding};
use crate::recorder::queue::{QueueSender, Receipt};

/// How often an exchange that waits for room in the queue looks again.
pub const ROOM_POLL: Duration = Duration::from_millis(1);

/// Ends the session, because `--fail-closed` has held something back.
pub type OnRefusal = Arc<dyn Fn() + Send + Sync>;

/// What `--fail-closed` needs for a response that may hold calls. A dialect finds it among the extensions of the head.
#[derive(Clone)]
pub struct FailClosed {
    end_session: OnRefusal,
    pub withholding: Withholding,
}

impl FailClosed {
    pub fn new(end_session: OnRefusal) -> Self {
        Self { end_session, withholding: Withholding::default() }
    }
}

/// Reports one exchange to the observer thread. Dropping it reports the close, with `closed` for the cause.
///
/// When a client disconnects, hyper just drops the exchange's future or body. So `closed` is kept at `ClientLeft`
/// until something else is known.
pub struct ExchangeReporter<D: Dialect> {
    pub queue: QueueSender<TrafficOf<D>>,
    pub exchange: ExchangeId,
    pub closed: Closed,
    /// A request with its size, if it is to be reported a moment later. It still comes before all else.
    pub deferred: Option<(D::Request, usize)>,
}

impl<D: Dialect> ExchangeReporter<D> {
    pub fn report_deferred(&mut self) {
        if let Some((request, size)) = self.deferred.take() {
            self.report(Phase::Request(request), size, None);
        }
    }

    pub fn report(&mut self, phase: Phase<D::Request, D::Head>, bytes: usize, receipt: Option<Receipt>) {
        self.report_deferred();
        self.queue.send(Traffic { exchange: self.exchange, phase }, bytes, receipt);
    }

    /// Reports a phase, and returns its [`Receipt`] to wait for.
    pub fn report_and_wait(
        &mut self,
        phase: Phase<D::Request, D::Head>,
        bytes: usize,
    ) -> oneshot::Receiver<bool> {
        let (sender, is_recorded) = oneshot::channel();
        self.report(phase, bytes, Some(Box::new(|recorded| _ = sender.send(recorded))));
        is_recorded
    }
}

impl<D: Dialect> Drop for ExchangeReporter<D> {
    fn drop(&mut self) {
        self.report(Phase::Closed(self.closed), 0, None);
    }
}

/// Each piece is passed on as it comes.
pub struct ResponseBody<D: Dialect> {
    body: Incoming,
    reporter: ExchangeReporter<D>,
    rewriter: Option<EndpointRewriter>,
    pause: Option<Pin<Box<Sleep>>>,
    /// Set if each piece must be on disk before the client gets it.
    fail_closed: Option<FailClosed>,
    /// The piece that waits for that, and whether it and the end of the body have been recorded.
    held: Option<(Polled, Vec<oneshot::Receiver<bool>>)>,
    /// The bytes that came while [`Withholding`] was on.
    withheld: Vec<u8>,
    _in_progress: InProgress,
}

type Polled = Option<Result<Frame<Bytes>, Box<dyn Error + Send + Sync>>>;

impl<D: Dialect> ResponseBody<D> {
    pub fn new(
        body: Incoming,
        mut reporter: ExchangeReporter<D>,
        rewriter: Option<EndpointRewriter>,
        fail_closed: Option<FailClosed>,
        in_progress: InProgress,
    ) -> Self {
        if body.is_end_stream() {
            reporter.closed = Closed::Whole;
        }
        Self {
            body,
            reporter,
            rewriter,
            pause: None,
            fail_closed,
            held: None,
            withheld: Vec::new(),
            _in_progress: in_progress,
        }
    }

    /// Takes the next piece from the upstream, and reports it. Also returns the receipts that it must wait for.
    fn poll_upstream(&mut self, context: &mut Context) -> Poll<(Polled, Vec<oneshot::Receiver<bool>>)> {
        while self.reporter.queue.is_full() {
            let pause = self.pause.get_or_insert_with(|| Box::pin(tokio::time::sleep(ROOM_POLL)));
            ready!(pause.as_mut().poll(context));
            self.pause = None;
        }
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        let mut receipts = Vec::new();
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            // A copy, since the original would keep the connection's whole buffer alive in the queue.
            let piece = Phase::ResponseBody(data.to_vec());
            if self.fail_closed.is_some() {
                receipts.push(self.reporter.report_and_wait(piece, data.len()));
            } else {
                self.reporter.report(piece, data.len(), None);
            }
        }
        self.reporter.closed = match &frame {
            Some(Err(_)) => Closed::Broken,
            Some(Ok(_)) if !self.body.is_end_stream() => Closed::ClientLeft,
            _ => Closed::Whole,
        };
        // The end of the body can complete a last event. The second report of the close, on drop, is ignored.
        if self.fail_closed.is_some() && self.reporter.closed == Closed::Whole {
            receipts.push(self.reporter.report_and_wait(Phase::Closed(Closed::Whole), 0));
        }
        Poll::Ready((frame.map(|frame| frame.map_err(Into::into)), receipts))
    }

    /// Takes the next piece once its receipts have come.
    fn poll_recorded(&mut self, context: &mut Context) -> Poll<Polled> {
        let (frame, mut receipts) = match self.held.take() {
            Some(held) => held,
            None => ready!(self.poll_upstream(context)),
        };
        while let Some(receipt) = receipts.last_mut() {
            let Poll::Ready(is_recorded) = Pin::new(receipt).poll(context) else {
                self.held = Some((frame, receipts));
                return Poll::Pending;
            };
            if is_recorded != Ok(true)
                && let Some(FailClosed { end_session, .. }) = &self.fail_closed
            {
                self.reporter.closed = Closed::NotForwarded;
                end_session();
                return Poll::Ready(Some(Err("this response could not be recorded".into())));
            }
            receipts.pop();
        }
        Poll::Ready(frame)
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

impl<D: Dialect> Body for ResponseBody<D> {
    type Data = Bytes;
    type Error = Box<dyn Error + Send + Sync>;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Polled> {
        loop {
            let frame = ready!(self.poll_recorded(context));
            let is_withholding = self.fail_closed.as_ref().is_some_and(|closed| closed.withholding.is_on());
            match frame {
                Some(Err(_)) => return Poll::Ready(frame),
                Some(Ok(frame)) if is_withholding => {
                    self.withheld.extend(frame.data_ref().into_iter().flatten())
                }
                _ if self.withheld.is_empty() => return Poll::Ready(self.rewrite(frame)),
                _ => {
                    self.held = Some((frame, Vec::new()));
                    return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.withheld).into()))));
                }
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
