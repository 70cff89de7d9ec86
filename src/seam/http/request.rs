//! A request's body, which is read and recorded before it is forwarded.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, timeout_at};

use super::budget::{self, Budget, Demand, Room};
use super::connection::{InProgress, Upload};

/// While another body waits for its room, a body must fill a 64th of that room every two seconds.
const PROGRESS_DIVISOR: usize = 64;
const PROGRESS_TIME: Duration = Duration::from_secs(2);

/// What has been read of a body and, if it is oversize, the rest.
pub struct RequestBody {
    pub start: Bytes,
    pub rest: Option<(Incoming, Upload)>,
    /// The demand for the room that `start` takes.
    pub demand: Demand,
}

pub enum UploadError {
    Broken(hyper::Error),
    /// The body came too slowly, and others needed its room.
    Stalled,
}

/// A body's bytes, which keep their room until the upstream and the observer thread are both done with them.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    room: Room,
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl RequestBody {
    /// Reads a whole body, unless it proves to be over `limit` bytes.
    pub async fn read(
        mut body: Incoming,
        limit: usize,
        budget: &Budget,
        exchange: &InProgress,
    ) -> Result<Self, UploadError> {
        let length = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let mut buffer = Buffer::default();
        let mut progress = (Instant::now(), 0);
        while length.unwrap_or(buffer.bytes.len()) <= limit {
            let (since, len_then) = progress;
            let frame = match buffer.room.size {
                ..=budget::SMALL => body.frame().await,
                _ => match timeout_at(since + PROGRESS_TIME, body.frame()).await {
                    Ok(frame) => frame,
                    Err(_)
                        if buffer.room.demand.exists()
                            && buffer.bytes.len() - len_then < buffer.room.size / PROGRESS_DIVISOR =>
                    {
                        return Err(UploadError::Stalled);
                    }
                    Err(_) => {
                        progress = (Instant::now(), buffer.bytes.len());
                        continue;
                    }
                },
            };
            let Some(frame) = frame else { return Ok(buffer.into_body(None)) };
            let data = frame.map_err(UploadError::Broken)?.into_data().unwrap_or_default();
            let needed = buffer.bytes.len() + data.len();
            if needed > buffer.room.size {
                let largest = limit.saturating_add(budget::SMALL);
                let guess = if needed <= budget::MIDDLING { budget::MIDDLING } else { largest };
                buffer.room = budget.reserve(length.unwrap_or(guess).max(needed)).await;
                buffer.bytes.reserve_exact(
                    buffer.room.size.min(budget::FOR_LARGE).saturating_sub(buffer.bytes.len()),
                );
                progress = (Instant::now(), buffer.bytes.len());
            }
            buffer.bytes.extend_from_slice(&data);
        }
        Ok(buffer.into_body(Some((body, exchange.upload()))))
    }

    /// The bytes, if they are all of it.
    pub fn whole(&self) -> Option<Bytes> {
        self.rest.is_none().then(|| self.start.clone())
    }
}

impl Buffer {
    fn into_body(mut self, rest: Option<(Incoming, Upload)>) -> RequestBody {
        self.bytes.shrink_to_fit();
        self.room.shrink_to(self.bytes.len());
        RequestBody { demand: self.room.demand.clone(), start: Bytes::from_owner(self), rest }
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
        self.rest.as_mut().map_or(Poll::Ready(None), |(rest, _)| Pin::new(rest).poll_frame(context))
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        if self.rest.is_some() { SizeHint::default() } else { SizeHint::with_exact(self.start.len() as u64) }
    }
}
