//! The stdio side: one thread that reads the client's lines, and one that writes lines to it.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::Builder;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Mutex, mpsc as async_mpsc, oneshot};

use crate::format::Reason;
use crate::os::process::Wire;
use crate::protocol::mcp::bridge::{BridgeInput, RequestId, answer_with_error};
use crate::protocol::{Side, Unreadable};
use crate::recorder::queue::QueueSender;

/// No more of any response is read while the client has this many bytes yet to take.
const MOST_UNWRITTEN: usize = 4 << 20;
const ROOM_POLL: Duration = Duration::from_millis(1);

pub enum FromClient {
    Line(Bytes),
    /// A line over the bridge's own limit, which was skipped.
    TooLong,
    /// With `--fail-closed`, a line that could not be recorded. Nothing follows it.
    Refused(Bytes),
}

pub struct LineReader {
    pub queue: QueueSender<BridgeInput>,
    pub longest: usize,
    pub fail_closed: bool,
}

impl LineReader {
    /// The channel closes when the client closes its end.
    pub fn start(self) -> io::Result<async_mpsc::Receiver<FromClient>> {
        let wire = Wire::with_client()?;
        let (sender, receiver) = async_mpsc::channel(1);
        Builder::new().name("from-client".into()).spawn(move || self.run(wire, &sender))?;
        Ok(receiver)
    }

    fn run(&self, mut wire: Wire, sender: &async_mpsc::Sender<FromClient>) -> Option<()> {
        let mut buffer = vec![0; wire.chunk_size()];
        // `None` while the rest of a line that is too long is skipped.
        let mut line = Some(Vec::new());
        loop {
            let len = wire.read(&mut buffer);
            // A last line may lack its LF.
            let chunk = if len == 0 { b"\n" } else { &buffer[..len] };
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                let text = piece.strip_suffix(b"\n").unwrap_or(piece);
                line = line.filter(|line| line.len() + text.len() <= self.longest);
                if let Some(line) = &mut line {
                    line.extend_from_slice(text);
                }
                if text.len() < piece.len() {
                    self.pass_on(line.replace(Vec::new()), sender)?;
                }
            }
            if len == 0 {
                return None;
            }
        }
    }

    /// Records a line and passes it on. Returns `None` if no more are wanted.
    fn pass_on(&self, line: Option<Vec<u8>>, sender: &async_mpsc::Sender<FromClient>) -> Option<()> {
        let line = match line {
            Some(line) if line.trim_ascii().is_empty() => return Some(()),
            Some(mut line) => {
                line.pop_if(|last| *last == b'\r');
                Some(Bytes::from(line))
            }
            None => None,
        };
        let input = match &line {
            Some(line) => BridgeInput::Line(Side::Client, line.clone()),
            None => BridgeInput::Dropped(Side::Client, Unreadable::TooLarge),
        };
        // A line goes on only once it is saved, so that no kill loses its call.
        if !self.queue.send_and_wait(input, line.as_ref().map_or(0, Bytes::len)) && self.fail_closed {
            let _ = sender.blocking_send(FromClient::Refused(line.unwrap_or_default()));
            return None;
        }
        sender.blocking_send(line.map_or(FromClient::TooLong, FromClient::Line)).ok()
    }
}

/// Records lines for the client, and has them written.
pub struct ToClient {
    queue: QueueSender<BridgeInput>,
    /// `None` asks the thread to end.
    lines: mpsc::Sender<Option<Bytes>>,
    unwritten: Arc<AtomicUsize>,
    /// Of all the tasks that wait for room, only the one that holds this polls.
    polling: Mutex<()>,
}

impl ToClient {
    /// Starts the writer. The channel closes once the client has gone, or has all that came before [`ToClient::close`].
    pub fn start(queue: QueueSender<BridgeInput>) -> io::Result<(Self, oneshot::Receiver<()>)> {
        let mut wire = Wire::with_client()?;
        let (lines, to_write) = mpsc::channel::<Option<Bytes>>();
        let (running, ended) = oneshot::channel();
        let unwritten = Arc::new(AtomicUsize::new(0));
        let left = unwritten.clone();
        Builder::new().name("to-client".into()).spawn(move || {
            let _running: oneshot::Sender<()> = running;
            while let Ok(Some(line)) = to_write.recv()
                && wire.write(&line)
            {
                left.fetch_sub(line.len(), Relaxed);
            }
        })?;
        Ok((Self { queue, lines, unwritten, polling: Mutex::new(()) }, ended))
    }

    /// A message of the server's.
    pub fn relay(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        let line = Bytes::from(line);
        self.queue.send(BridgeInput::Line(Side::Server, line.slice(..line.len() - 1)), line.len(), None);
        self.write(line);
    }

    /// Records an answer that comes after an error of ours. The client has had its one answer.
    pub fn withhold(&self, line: Vec<u8>) {
        let len = line.len();
        self.queue.send(BridgeInput::Line(Side::Server, line.into()), len, None);
    }

    /// Answers a request with an error of ours. Without one it answers a line that was not read.
    pub fn fail(&self, request: Option<(&RequestId, Reason)>, error: &[u8]) {
        if let Some((id, reason)) = request {
            self.queue.send(BridgeInput::OwnError(id.clone(), reason), 0, None);
        }
        let mut line = answer_with_error(request.map(|(id, _)| id), error);
        line.push(b'\n');
        self.write(line.into());
    }

    /// Notes that something of the server's was not passed on.
    pub fn count_dropped(&self, why: Unreadable) {
        self.queue.send(BridgeInput::Dropped(Side::Server, why), 0, None);
    }

    fn write(&self, line: Bytes) {
        self.unwritten.fetch_add(line.len(), Relaxed);
        // If the client has gone, the session is about to end.
        let _ = self.lines.send(Some(line));
    }

    /// Whether the client or the recorder must catch up before more is taken in.
    pub fn is_behind(&self) -> bool {
        self.unwritten.load(Relaxed) > MOST_UNWRITTEN || self.queue.is_full()
    }

    pub async fn room(&self) {
        if self.is_behind() {
            let _turn = self.polling.lock().await;
            while self.is_behind() {
                tokio::time::sleep(ROOM_POLL).await;
            }
        }
    }

    pub fn close(&self) {
        let _ = self.lines.send(None);
    }
}
