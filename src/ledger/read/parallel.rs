//! Walks a whole file on all cores, in memory that does not grow with its length.
//!
//! Each thread reads a block, checks it alone, and then waits its turn to have it judged and visited. So lines
//! are visited one at a time and in order, by the thread that has them in its cache.

use super::check::{Block, Checker};
use super::source::{ReadError, Source};
use super::verify::{ChainVerdict, ChainWalk, Line};
use crate::os::parallel;

const BLOCK_SIZE: u64 = 512 << 10;

#[derive(Default)]
struct Worker {
    buffer: Vec<u8>,
    /// How much of the buffer the current block takes.
    len: usize,
    checker: Checker,
    block: Block,
}

/// Shows each line of `source` to `visit`, in order, and returns the verdict on its chain.
pub fn walk(
    source: &mut Source,
    mut walk: ChainWalk,
    mut visit: impl FnMut(Line) + Send,
) -> Result<ChainVerdict, ReadError> {
    walk_while(source, &mut walk, &mut |line| {
        visit(line);
        true
    })?;
    Ok(walk.verdict())
}

/// Takes `walk` through the lines of `source`. Once `goes_on` has returned false, it is shown only the blocks that have been
/// read already. Returns whether it always returned true.
pub(super) fn walk_while(
    source: &mut Source,
    walk: &mut ChainWalk,
    goes_on: &mut (dyn FnMut(Line) -> bool + Send),
) -> Result<bool, ReadError> {
    let len = source.len.unwrap_or(u64::MAX);
    let threads = parallel::threads_for(len.div_ceil(BLOCK_SIZE).try_into().unwrap_or(usize::MAX));
    // Clearing a whole block for a small file would take longer than checking it.
    let block_size = len.clamp(16 << 10, BLOCK_SIZE) as usize;
    walk.offset = source.offset;
    let (mut read, mut is_wanted) = (Ok(()), true);
    parallel::in_order(
        &mut Vec::from_iter((0..threads).map(|_| Worker::default())),
        |worker| {
            read = source.next_block(&mut worker.buffer, block_size).map(|text| worker.len = text.len());
            read.is_ok() && worker.len > 0
        },
        |Worker { buffer, len, checker, block }| checker.check(&buffer[..*len], None, block),
        |Worker { buffer, len, block, .. }| {
            walk.absorb(&buffer[..*len], block, &mut |line| is_wanted &= goes_on(line));
            is_wanted
        },
    );
    read.map(|()| is_wanted)
}
