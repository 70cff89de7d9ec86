//! One direction of the pipe: plain `read` and `write` on two descriptors.
//!
//! The client's descriptors may be pipes, sockets or files, blocking or not. Their flags are shared with the client,
//! so they are never changed here.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

pub struct Wire {
    source: Option<File>,
    sink: File,
    /// The events to ask `poll` for on the sink. Linux reports a hang-up unasked, and macOS only when asked.
    hang_up: Cell<PollFlags>,
    chunk_size: usize,
    /// Becomes readable when the relay is to deliver what the source holds at that moment, and then stop.
    stop: Option<PipeReader>,
    /// After that moment, the number of those bytes that are still to be read.
    left: Option<usize>,
    receiver_gone: bool,
}

/// What ended a wait for bytes.
enum Wakeup {
    Readable,
    ReceiverGone,
    Stop,
    Nothing,
}

/// Moves standard input and output to descriptors of their own, so that dropping one closes it.
pub fn take_stdio() -> io::Result<(OwnedFd, OwnedFd)> {
    let stdin = io::stdin().as_fd().try_clone_to_owned()?;
    let stdout = io::stdout().as_fd().try_clone_to_owned()?;
    // If 0 and 1 were left free, the next file to be opened, such as the ledger, would become standard output. A
    // closed pipe holds them, since a sandbox may have no /dev/null.
    let (placeholder, _) = io::pipe()?;
    let _ = rustix::stdio::dup2_stdin(&placeholder);
    let _ = rustix::stdio::dup2_stdout(&placeholder);
    Ok((stdin, stdout))
}

/// Closes our copies of any descriptors above 2 that the client passed down. The server has inherited them, and the
/// client must see EOF when the server closes its own copies.
pub fn close_inherited() {
    let Ok(entries) = std::fs::read_dir("/dev/fd") else { return };
    let open: Vec<RawFd> =
        entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > rustix::stdio::raw_stderr()) {
        // SAFETY: the borrow only reads flags. If the descriptor was closed after it was listed, that fails.
        let flags = rustix::io::fcntl_getfd(unsafe { BorrowedFd::borrow_raw(fd) });
        if flags.is_ok_and(|flags| flags.is_empty()) {
            // SAFETY: all that this process opens is close-on-exec, so one without the flag has no owner here.
            unsafe { rustix::io::close(fd) };
        }
    }
}

#[cfg(target_os = "linux")]
fn capacity(pipe: impl AsFd) -> usize {
    rustix::pipe::fcntl_getpipe_size(pipe).unwrap_or(4096)
}

/// Only Linux can be asked. This is the least that macOS gives a pipe.
#[cfg(not(target_os = "linux"))]
fn capacity(_: impl AsFd) -> usize {
    16 << 10
}

impl Wire {
    pub fn to_server(stdin: OwnedFd, pipe: PipeWriter) -> Self {
        // A chunk is handed to the observer after its write returns. If it were larger than the pipe, the server
        // could be running a call from its front while the write of its end still blocks.
        let chunk_size = capacity(&pipe);
        Self::new(stdin, pipe.into(), chunk_size, None)
    }

    pub fn to_client(pipe: PipeReader, stdout: OwnedFd, stop: PipeReader) -> Self {
        let chunk_size = capacity(&pipe);
        Self::new(pipe.into(), stdout, chunk_size, Some(stop))
    }

    /// Reads from the client and writes to it, for a recorder that has no child.
    pub fn with_client() -> io::Result<Self> {
        let stdin = io::stdin().as_fd().try_clone_to_owned()?;
        Ok(Self::new(stdin, io::stdout().as_fd().try_clone_to_owned()?, 64 << 10, None))
    }

    fn new(source: OwnedFd, sink: OwnedFd, chunk_size: usize, stop: Option<PipeReader>) -> Self {
        Self {
            source: Some(source.into()),
            sink: sink.into(),
            hang_up: Cell::new(PollFlags::HUP),
            chunk_size,
            stop,
            left: None,
            receiver_gone: false,
        }
    }

    pub fn chunk_size(&self) -> usize {
        self.chunk_size
    }

    pub fn close_source(&mut self) {
        self.source = None;
    }

    /// Waits for bytes. Returns 0 at their end, and as soon as nobody is left to receive any, so that the
    /// sender's very next write fails as it would have without us.
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        let Some(mut source) = self.source.as_ref() else { return 0 };
        loop {
            if self.left.is_none() {
                match self.wait_for_bytes(source) {
                    Wakeup::Readable => {}
                    Wakeup::Nothing => continue,
                    Wakeup::Stop => self.left = Some(available(source)),
                    Wakeup::ReceiverGone => {
                        self.receiver_gone = true;
                        return 0;
                    }
                }
            }
            let limit = self.left.map_or(buffer.len(), |left| left.min(buffer.len()));
            if limit == 0 {
                return 0;
            }
            match source.read(&mut buffer[..limit]) {
                Ok(len) => {
                    self.left = self.left.map(|left| left - len);
                    return len;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    wait(&mut [PollFd::new(source, PollFlags::IN)]);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => return 0,
            }
        }
    }

    fn wait_for_bytes(&self, source: &File) -> Wakeup {
        let bytes = PollFd::new(source, PollFlags::IN);
        let hang_up = PollFd::new(&self.sink, self.hang_up.get());
        let watched: &mut [PollFd] = match &self.stop {
            Some(stop) => &mut [bytes, hang_up, PollFd::new(stop, PollFlags::IN)],
            None => &mut [bytes, hang_up],
        };
        wait(watched);
        let is_stopped = watched.get(2).is_some_and(|stop| !stop.revents().is_empty());
        let has_bytes = !watched[0].revents().is_empty();
        let has_hung_up = watched[1].revents().intersects(PollFlags::ERR | PollFlags::HUP);
        if is_stopped {
            Wakeup::Stop
        } else if has_bytes || !has_hung_up {
            // Bytes that were sent before a hang-up are read first, so that they are still recorded.
            Wakeup::Readable
        } else if cfg!(target_os = "macos") && (&self.sink).write(&[]).is_ok() {
            // macOS also reports a hang-up for a socket whose peer has only stopped writing, and still reads.
            self.hang_up.set(PollFlags::empty());
            Wakeup::Nothing
        } else {
            Wakeup::ReceiverGone
        }
    }

    /// After a `read` of 0: true if the receiver has gone, and false if the sender has closed.
    pub fn is_receiver_gone(&self) -> bool {
        self.receiver_gone
    }

    /// Writes all of `bytes`, however long the receiver takes. False if it is gone.
    pub fn write(&mut self, mut bytes: &[u8]) -> bool {
        while !bytes.is_empty() {
            match self.sink.write(bytes) {
                Ok(len @ 1..) => bytes = &bytes[len..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    wait(&mut [PollFd::new(&self.sink, PollFlags::OUT)]);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => return false,
            }
        }
        true
    }
}

/// Sleeps until one of the descriptors has something to report. If `poll` itself fails, the caller's next `read` or
/// `write` does the waiting.
fn wait(watched: &mut [PollFd]) {
    while rustix::event::poll(watched, None) == Err(Errno::INTR) {}
}

/// The number of bytes that a pipe holds now.
fn available(pipe: &File) -> usize {
    rustix::io::ioctl_fionread(pipe).map_or(0, |bytes| bytes as usize)
}
