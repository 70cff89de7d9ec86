//! Plain `read` and `write` on the two descriptors of one direction, be they pipes, sockets or files, and
//! blocking or not. Flags that the client shares with us are left alone.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

use libc::{POLLERR, POLLHUP, POLLIN, POLLOUT, pollfd};

/// The size asked for the pipe from the server, which lets a large result cross in fewer steps.
#[cfg(target_os = "linux")]
const LARGE_PIPE: libc::c_int = 256 << 10;

pub struct Wire {
    source: Option<File>,
    sink: File,
    chunk_size: usize,
    /// Becomes readable when only what the source holds by then is still to be relayed.
    stop: Option<PipeReader>,
    /// How much of that is left.
    left: Option<usize>,
    receiver_gone: bool,
}

/// Moves standard input and output to descriptors of their own, so that dropping one closes it.
pub fn take_stdio() -> io::Result<(OwnedFd, OwnedFd)> {
    let taken = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    // Something must hold the numbers 0 and 1, and a sandbox may have no /dev/null.
    let (nothing, _) = io::pipe()?;
    for standard in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
        // SAFETY: both descriptors are open, and nothing else in a recorder uses these two.
        unsafe { libc::dup2(nothing.as_raw_fd(), standard) };
    }
    Ok(taken)
}

/// Closes the further descriptors that the client passed, which are the server's to close now.
pub fn close_inherited() {
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > libc::STDERR_FILENO) {
        // SAFETY: all that this process opens is close-on-exec, so one without the flag has no owner here.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
}

#[cfg(target_os = "linux")]
fn capacity(pipe: &impl AsRawFd, enlarge: bool) -> usize {
    // SAFETY: both calls only take integers. If the first is refused, the pipe stays as it is.
    let size = unsafe {
        if enlarge {
            libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, LARGE_PIPE);
        }
        libc::fcntl(pipe.as_raw_fd(), libc::F_GETPIPE_SZ)
    };
    usize::try_from(size).unwrap_or(4096)
}

#[cfg(not(target_os = "linux"))]
fn capacity(_: &impl AsRawFd, _: bool) -> usize {
    16 << 10
}

impl Wire {
    pub fn to_server(stdin: OwnedFd, pipe: PipeWriter) -> Self {
        // With chunks no larger than the pipe, the server cannot be running a call whose write still blocks.
        let chunk_size = capacity(&pipe, false);
        Self {
            source: Some(stdin.into()),
            sink: OwnedFd::from(pipe).into(),
            chunk_size,
            stop: None,
            left: None,
            receiver_gone: false,
        }
    }

    pub fn to_client(pipe: PipeReader, stdout: OwnedFd, stop: PipeReader) -> Self {
        let chunk_size = capacity(&pipe, true);
        Self {
            source: Some(OwnedFd::from(pipe).into()),
            sink: stdout.into(),
            chunk_size,
            stop: Some(stop),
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
                let stop = self.stop.as_ref().map_or(-1, AsRawFd::as_raw_fd);
                match wait([(source.as_raw_fd(), POLLIN), (self.sink.as_raw_fd(), 0), (stop, POLLIN)]) {
                    [_, _, stop] if stop != 0 => self.left = Some(available(source)),
                    [0, sink, _] if sink & (POLLERR | POLLHUP) != 0 => {
                        self.receiver_gone = true;
                        return 0;
                    }
                    _ => {}
                }
            }
            let limit = self.left.map_or(buffer.len(), |left| left.min(buffer.len()));
            match if limit == 0 { Ok(0) } else { source.read(&mut buffer[..limit]) } {
                Ok(len) => {
                    self.left = self.left.map(|left| left - len);
                    return len;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    _ = wait([(source.as_raw_fd(), POLLIN)])
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => return 0,
            }
        }
    }

    /// Tells which of the two a `read` of 0 meant.
    pub fn is_receiver_gone(&self) -> bool {
        self.receiver_gone
    }

    /// Writes all of `bytes`, however long the receiver takes. False if it is gone.
    pub fn write(&mut self, mut bytes: &[u8]) -> bool {
        while !bytes.is_empty() {
            match self.sink.write(bytes) {
                Ok(len @ 1..) => bytes = &bytes[len..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    _ = wait([(self.sink.as_raw_fd(), POLLOUT)])
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => return false,
            }
        }
        true
    }
}

/// Sleeps until one of the descriptors has something to report, and returns each one's events.
fn wait<const N: usize>(wanted: [(RawFd, i16); N]) -> [i16; N] {
    let mut fds = wanted.map(|(fd, events)| pollfd { fd, events, revents: 0 });
    // SAFETY: the pointer and the length are those of `fds`.
    while unsafe { libc::poll(fds.as_mut_ptr(), N as libc::nfds_t, -1) } < 0 {
        if io::Error::last_os_error().kind() != ErrorKind::Interrupted {
            break;
        }
    }
    fds.map(|fd| fd.revents)
}

fn available(pipe: &File) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: FIONREAD writes one `int` through the pointer.
    unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut bytes) };
    usize::try_from(bytes).unwrap_or(0)
}
