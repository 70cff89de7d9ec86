//! Walks a whole ledger on all cores, in memory that does not grow with its length.
//!
//! Each thread reads a block, checks it alone, and then waits its turn to have it judged and visited. So lines
//! are visited one at a time and in order, by the thread that has them in its cache.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use super::check::{Block, Checker};
use super::source::{ReadError, Source};
use super::verify::{ChainVerdict, ChainWalk, Line};

const BLOCK_SIZE: usize = 512 << 10;
const MAX_THREADS: usize = 8;

struct Reading<'a> {
    next_block: u64,
    source: &'a mut Source,
    failure: Option<ReadError>,
}

struct Judging<V> {
    next_block: u64,
    walk: ChainWalk,
    visit: V,
}

impl Reading<'_> {
    /// The next block and its number; `None` at the end, and after a failure.
    fn read<'b>(&mut self, buffer: &'b mut Vec<u8>, size: usize) -> Option<(u64, &'b [u8])> {
        if self.failure.is_some() {
            return None;
        }
        let text = match self.source.next_block(buffer, size) {
            Ok(text) => text,
            Err(error) => {
                self.failure = Some(error);
                return None;
            }
        };
        self.next_block += 1;
        (!text.is_empty()).then_some((self.next_block - 1, text))
    }
}

/// Shows each line of `source` to `visit`, in order, and returns the verdict on its chain.
pub fn walk(
    source: &mut Source,
    walk: ChainWalk,
    visit: impl FnMut(Line) + Send,
) -> Result<ChainVerdict, ReadError> {
    walk_until(source, walk, &AtomicBool::new(false), visit)
}

/// The same, but no more blocks are read once `is_stopped` is set. The verdict is then on those that were.
pub(super) fn walk_until(
    source: &mut Source,
    walk: ChainWalk,
    is_stopped: &AtomicBool,
    visit: impl FnMut(Line) + Send,
) -> Result<ChainVerdict, ReadError> {
    let blocks = source.len.map_or(usize::MAX, |len| (len / BLOCK_SIZE as u64) as usize + 1);
    let threads = if blocks == 1 {
        1
    } else {
        std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(blocks)
    };
    // Clearing a whole block for a small file would take longer than checking it.
    let block_size = source.len.map_or(BLOCK_SIZE, |len| len.clamp(16 << 10, BLOCK_SIZE as u64) as usize);
    let reading = Mutex::new(Reading { next_block: 0, source, failure: None });
    let judging = Mutex::new(Judging { next_block: 0, walk, visit });
    let turn = Condvar::new();
    let work = || {
        let mut buffer = Vec::new();
        let mut checker = Checker::default();
        let mut block = Block::default();
        while !is_stopped.load(Relaxed) {
            let next = reading.lock().unwrap_or_else(PoisonError::into_inner).read(&mut buffer, block_size);
            let Some((number, text)) = next else { return };
            checker.check(text, None, &mut block);
            let waiting = judging.lock().unwrap_or_else(PoisonError::into_inner);
            let mut guard = turn
                .wait_while(waiting, |judging| judging.next_block != number)
                .unwrap_or_else(PoisonError::into_inner);
            let Judging { next_block, walk, visit } = &mut *guard;
            *next_block += 1;
            turn.notify_all();
            walk.absorb(text, &block, visit);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If a thread cannot be started, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    let verdict = judging.into_inner().unwrap_or_else(PoisonError::into_inner).walk.verdict();
    reading.into_inner().unwrap_or_else(PoisonError::into_inner).failure.map_or(Ok(verdict), Err)
}
