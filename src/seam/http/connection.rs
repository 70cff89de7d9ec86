//! One client's connection: what it is waiting for, and whether the client is still there.
//!
//! A client that has only finished sending and one that has closed its socket both send a FIN. The first must get its
//! answer, and the second may have cancelled its call. Only writing tells them apart, since a closed socket answers any
//! byte with a reset. So after a FIN one byte of the response is sent early: the `H` that every head begins with, or a
//! leading zero for the size of the next chunk.

use crate::net::pool::BUFFER;

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep};

/// From a connection's start, or a later request's first byte, to the end of the head.
const HEAD_TIME: Duration = Duration::from_secs(30);
/// The longest silence between two requests, or in a request's body. Clients give up idle connections far sooner.
const IDLE_TIME: Duration = Duration::from_secs(600);
/// After a FIN, the socket is asked for a reset at growing intervals between these.
const RESET_CHECKS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_secs(1));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Idle,
    ReadingHead,
    ReadingBody,
    /// The request has been read, and no response has begun.
    Forwarding,
    Responding {
        is_chunked: bool,
    },
}

pub struct Connection(Mutex<State>);

struct State {
    stream: TcpStream,
    stage: Stage,
    /// When the stage began or, while a body is being read, when bytes last came.
    since: Instant,
    /// All that hyper had to write has been written.
    is_flushed: bool,
    fin_at: Option<Instant>,
    has_probed: bool,
    /// The first byte of the next write has been sent already.
    skips_a_byte: bool,
    /// Bytes of a next request, which were read to see whether a FIN follows them.
    read_ahead: Vec<u8>,
    upload: Weak<()>,
}

/// Stands for an exchange on a connection. When it is dropped, the connection is idle.
pub struct InProgress(Arc<Connection>);

/// Lives for as long as an oversize body is still coming in, while its request is being forwarded.
pub type Upload = Arc<()>;

/// The connection as hyper reads and writes it.
pub struct Io(pub Arc<Connection>);

impl Connection {
    pub fn new(stream: TcpStream) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            stream,
            stage: Stage::ReadingHead,
            since: Instant::now(),
            is_flushed: true,
            fin_at: None,
            has_probed: false,
            skips_a_byte: false,
            read_ahead: Vec::new(),
            upload: Weak::new(),
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A request's head has come.
    pub fn begin_exchange(self: Arc<Self>) -> InProgress {
        self.state().enter(Stage::ReadingBody);
        InProgress(self)
    }

    /// Since when it has been waiting for its client. `None` if closing it would cut off a call or its answer.
    pub fn waiting_since(&self) -> Option<Instant> {
        let state = self.state();
        let is_waiting = matches!(state.stage, Stage::Idle | Stage::ReadingHead) || state.is_reading_body();
        (is_waiting && state.is_flushed).then_some(state.since)
    }

    /// Ready once the client has left or has taken too long. Poll it after hyper's connection, in the same task.
    pub fn poll_gone(&self, context: &mut Context, mut timer: Pin<&mut Sleep>) -> Poll<()> {
        let mut state = self.state();
        let deadline = match state.stage {
            Stage::ReadingHead => state.since + HEAD_TIME,
            Stage::Idle | Stage::ReadingBody => state.since + IDLE_TIME,
            Stage::Forwarding | Stage::Responding { .. } => return state.poll_reset(context, timer),
        };
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        timer.poll(context)
    }
}

impl State {
    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.since = Instant::now();
    }

    fn is_reading_body(&self) -> bool {
        self.stage == Stage::ReadingBody
            || (self.stage == Stage::Forwarding && self.upload.strong_count() > 0)
    }

    /// Ready with the time of the client's FIN, or with an error if the connection is gone.
    fn poll_fin(&mut self, context: &mut Context) -> Poll<io::Result<Instant>> {
        let mut bytes = [0; 1024];
        while self.fin_at.is_none()
            && ready!(self.stream.poll_peek(context, &mut ReadBuf::new(&mut bytes)))? > 0
        {
            if self.upload.strong_count() > 0 || self.read_ahead.len() >= BUFFER {
                return Poll::Pending;
            }
            let read = self.stream.try_read(&mut bytes)?;
            self.read_ahead.extend_from_slice(&bytes[..read]);
        }
        Poll::Ready(Ok(*self.fin_at.get_or_insert_with(Instant::now)))
    }

    fn poll_reset(&mut self, context: &mut Context, mut timer: Pin<&mut Sleep>) -> Poll<()> {
        let Ok(fin_at) = ready!(self.poll_fin(context)) else { return Poll::Ready(()) };
        loop {
            if self.probe().is_err() || self.is_reset() {
                return Poll::Ready(());
            }
            timer.as_mut().reset(Instant::now() + fin_at.elapsed().clamp(RESET_CHECKS.0, RESET_CHECKS.1));
            ready!(timer.as_mut().poll(context));
        }
    }

    /// An empty write fails once a reset has come. The socket's own error would not always show one under Wine.
    fn is_reset(&self) -> bool {
        self.stream.try_write(&[]).is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock)
    }

    /// Sends one byte early, once. Where none can be sent, the response's own next bytes will do.
    fn probe(&mut self) -> io::Result<()> {
        let byte = match self.stage {
            _ if self.has_probed || !self.is_flushed => return Ok(()),
            Stage::Forwarding => b"H",
            Stage::Responding { is_chunked: true } => b"0",
            _ => return Ok(()),
        };
        match self.stream.try_write(byte) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
            written => written?,
        };
        self.has_probed = true;
        self.skips_a_byte = self.stage == Stage::Forwarding;
        Ok(())
    }
}

impl InProgress {
    pub fn enter(&self, stage: Stage) {
        self.0.state().enter(stage);
    }

    pub fn upload(&self) -> Upload {
        let upload = Upload::default();
        self.0.state().upload = Arc::downgrade(&upload);
        upload
    }
}

impl Drop for InProgress {
    fn drop(&mut self) {
        self.enter(Stage::Idle);
    }
}

impl AsyncRead for Io {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let mut state = self.0.state();
        if state.read_ahead.is_empty() {
            ready!(Pin::new(&mut state.stream).poll_read(context, buffer))?;
        } else {
            let len = state.read_ahead.len().min(buffer.remaining());
            buffer.put_slice(state.read_ahead.drain(..len).as_slice());
        }
        if state.stage == Stage::Idle {
            state.enter(Stage::ReadingHead);
        } else if state.is_reading_body() {
            state.since = Instant::now();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Io {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.0.state();
        state.is_flushed = false;
        if std::mem::take(&mut state.skips_a_byte) {
            return Poll::Ready(Ok(1));
        }
        Pin::new(&mut state.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper calls this only when its own buffer is empty, and a socket has none to flush.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.0.state().is_flushed = true;
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.state().stream).poll_shutdown(context)
    }
}
