//! The layout of a spool's chunks: a ring of records, each a head and then the chunk's bytes.

use std::ops::Range;

use crate::format::time::UnixMs;

/// The size of the ring. It holds all that the queue does of a client's bytes, and the batch that is being observed.
pub const CAPACITY: usize = 256 << 10;
pub const HEAD_SIZE: u64 = 24;

/// What stands before a chunk's bytes.
#[derive(Clone, Copy)]
pub struct Head {
    /// Where the chunk begins in the client's stream.
    pub offset: u64,
    pub len: u64,
    pub time: UnixMs,
}

impl Head {
    pub fn read(ring: &[u8], position: u64) -> Self {
        let mut words = [[0; 8]; 3];
        read(ring, position, words.as_flattened_mut());
        let [offset, len, time] = words.map(u64::from_ne_bytes);
        Self { offset, len, time: time.cast_signed() }
    }

    pub fn write(self, ring: &mut [u8], position: u64) {
        let words = [self.offset.to_ne_bytes(), self.len.to_ne_bytes(), self.time.to_ne_bytes()];
        write(ring, position, words.as_flattened());
    }
}

/// Where `len` bytes from `position` on lie: up to the ring's end, and then from its start. Positions only ever grow.
pub fn ranges(position: u64, len: usize) -> [Range<usize>; 2] {
    let start = (position % CAPACITY as u64) as usize;
    let first = len.min(CAPACITY - start);
    [start..start + first, 0..len - first]
}

pub fn read(ring: &[u8], position: u64, bytes: &mut [u8]) {
    let [first, second] = ranges(position, bytes.len());
    let (start, rest) = bytes.split_at_mut(first.len());
    start.copy_from_slice(&ring[first]);
    rest.copy_from_slice(&ring[second]);
}

pub fn write(ring: &mut [u8], position: u64, bytes: &[u8]) {
    let [first, second] = ranges(position, bytes.len());
    let (start, rest) = bytes.split_at(first.len());
    ring[first].copy_from_slice(start);
    ring[second].copy_from_slice(rest);
}
