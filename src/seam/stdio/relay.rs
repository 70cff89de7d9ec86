//! One direction of the pipe: read, spool, stamp, write, then hand the copy to the observer.

use std::sync::Arc;

use crate::fault::Fault;
use crate::ledger::spool::Spool;
use crate::os::process::Wire;
use crate::protocol::Side;
use crate::protocol::mcp::stdio::Chunk;
use crate::recorder::queue::QueueSender;

/// A write of up to this many bytes to a pipe arrives whole or not at all.
const ATOMIC_WRITE: usize = 4096;

#[derive(Clone)]
pub struct Relay {
    pub queue: QueueSender<Chunk>,
    pub spool: Option<Arc<Spool>>,
    pub fail_closed: bool,
    pub fault: Option<Fault>,
}

/// A frame could not be recorded, and so was not forwarded.
pub struct Refused;

impl Relay {
    /// Relays until the sender closes or the receiver is gone.
    pub fn run(&self, from: Side, wire: &mut Wire) -> Result<(), Refused> {
        let mut buffer = vec![0; wire.chunk_size()];
        if self.fail_closed && from == Side::Client {
            return self.record_first(wire, &mut buffer);
        }
        let mut offset = 0;
        loop {
            self.queue.wait_for_room(from);
            let len = wire.read(&mut buffer);
            let bytes = &buffer[..len];
            if from == Side::Server || len == 0 || self.spool(offset, bytes) {
                self.queue.stash(from, Chunk::new(from, bytes), len);
            } else {
                // The spool cannot take the chunk, so it waits until its calls are saved. Its end may be the start of
                // another line, which the spool then takes.
                self.queue.send_and_wait(Chunk { is_held: true, ..Chunk::new(from, bytes) }, len);
                self.spool(offset, bytes);
            }
            if from == Side::Server && len > ATOMIC_WRITE {
                // The client may read an answer at the front of a large chunk and then stop reading. The write
                // would block for good, so the observer gets the chunk first.
                self.queue.hand_over(from);
            }
            let delivered = len > 0
                && !self.queue.is_finished()
                && match self.fault {
                    None => wire.write(bytes),
                    Some(fault) => wire.write(&corrupt(fault, bytes, offset == 0)),
                };
            self.queue.hand_over(from);
            if !delivered {
                return Ok(());
            }
            offset += len as u64;
        }
    }

    /// Whether the client's chunk at `offset` is now safe from a kill.
    fn spool(&self, offset: u64, bytes: &[u8]) -> bool {
        self.fault == Some(Fault::NoSpool)
            || self.spool.as_ref().is_some_and(|spool| spool.keep(offset, bytes))
    }

    /// With `--fail-closed`: forwards each client frame only once it is whole and its record is on disk.
    fn record_first(&self, wire: &mut Wire, buffer: &mut [u8]) -> Result<(), Refused> {
        let mut held = Vec::new();
        loop {
            let len = wire.read(buffer);
            if wire.is_receiver_gone() {
                // The server has gone, and the client has not closed. A half frame is then no unparsed frame.
                return Ok(());
            }
            let bytes = &buffer[..len];
            if !self.queue.send_and_wait(Chunk::new(Side::Client, bytes), len) {
                return Err(Refused);
            }
            // How much can be forwarded: up to the last LF or, at the end of the stream, all that is held.
            let whole = match memchr::memrchr(b'\n', bytes) {
                Some(at) => held.len() + at + 1,
                None if len == 0 => held.len(),
                None => 0,
            };
            held.extend_from_slice(bytes);
            if !wire.write(&held[..whole]) || len == 0 {
                return Ok(());
            }
            held.drain(..whole);
        }
    }
}

/// What a relay with one of `selftest`'s defects would forward.
fn corrupt(fault: Fault, bytes: &[u8], is_first: bool) -> Vec<u8> {
    let reprint = |line: &[u8]| match serde_json::from_slice::<serde_json::Value>(line) {
        Ok(value) if line.ends_with(b"\n") => format!("{value}\n").into_bytes(),
        _ => line.into(),
    };
    match fault {
        Fault::DropByte if is_first => bytes[1..].into(),
        Fault::Reserialize => bytes.split_inclusive(|&byte| byte == b'\n').flat_map(reprint).collect(),
        _ => bytes.into(),
    }
}
