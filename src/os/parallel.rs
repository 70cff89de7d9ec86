//! Shares a run of pieces of work among the cores, and keeps their order.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

const MOST_THREADS: usize = 8;

/// How many threads are worth starting for this many pieces of work. It is at least one.
pub fn threads_for(pieces: usize) -> usize {
    if pieces <= 1 {
        return 1;
    }
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(pieces)
}

/// Runs one thread for each of `workers`, which hold a piece of work and its result.
///
/// A thread calls `fetch` to take the next piece, `work` on it beside the other threads, and `finish` once all earlier
/// pieces have been finished. No more is fetched after `fetch` or `finish` has returned false. Pieces that were fetched by
/// then are still finished.
pub fn in_order<W: Send>(
    workers: &mut [W],
    fetch: impl FnMut(&mut W) -> bool + Send,
    work: impl Fn(&mut W) + Sync,
    finish: impl FnMut(&mut W) -> bool + Send,
) {
    // Each of the two counts the pieces that it has had.
    let fetching = Mutex::new((0u64, fetch));
    let finishing = Mutex::new((0u64, finish));
    let (turn, is_stopped) = (Condvar::new(), AtomicBool::new(false));
    let run = |worker: &mut W| {
        loop {
            let number = {
                let (count, fetch) = &mut *fetching.lock().unwrap_or_else(PoisonError::into_inner);
                if is_stopped.load(Relaxed) || !fetch(worker) {
                    return is_stopped.store(true, Relaxed);
                }
                std::mem::replace(count, *count + 1)
            };
            work(worker);
            let waiting = finishing.lock().unwrap_or_else(PoisonError::into_inner);
            let (count, finish) = &mut *turn
                .wait_while(waiting, |(count, _)| *count != number)
                .unwrap_or_else(PoisonError::into_inner);
            *count += 1;
            turn.notify_all();
            is_stopped.fetch_or(!finish(worker), Relaxed);
        }
    };
    let Some((own, others)) = workers.split_first_mut() else { return };
    std::thread::scope(|scope| {
        for worker in others {
            // If a thread cannot be started, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || run(worker));
        }
        run(own);
    });
}
