//! Standard input, for a process that must not wait for it without end.

use std::io::{self, ErrorKind, IsTerminal, Read};
use std::time::Duration;

/// Reads once. Returns 0 at the end, after an error, on a terminal, and if nothing comes within `timeout`. Windows has
/// no timeout for a pipe.
///
/// `buffer` must hold 8 KiB or more. The standard library would keep back the bytes that a smaller one leaves, where `poll`
/// does not see them.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn read_within(timeout: Duration, buffer: &mut [u8]) -> usize {
    let mut stdin = io::stdin();
    while !stdin.is_terminal() {
        #[cfg(unix)]
        {
            use rustix::event::{PollFd, PollFlags, poll};
            if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], timeout.try_into().ok().as_ref()) == Ok(0) {
                break;
            }
        }
        match stdin.read(buffer) {
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            read => return read.unwrap_or(0),
        }
    }
    0
}
