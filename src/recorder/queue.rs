//! Carries inputs from a seam to the observer thread, in the order in which they were read.
//!
//! A relay forwards bytes before it hands their copy over, so an answer can get here ahead of its request.
//! Each input is therefore stamped from one counter when it is read, and comes out in stamp order.
//!
//! A relay's write can block for as long as its peer likes, with a stamp that the observer is waiting for. So
//! the relay stashes its copy before it writes, and the observer fetches it from there if it has to.
//!
//! Memory is bounded in bytes: a relay that is too far ahead waits before its next read.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread::Thread;
use std::time::{Duration, Instant};

use crate::ledger::write::End;
use crate::os::clock;
use crate::protocol::{Moment, Side, Uptime};

/// A relay waits once this many of its bytes are queued, until half of them are gone. The client's limit is
/// the lower, so that its queued bytes fit the spool. Whatever goes through
/// [`QueueSender::send`] counts as the server's.
const fn max_queued(lane: Side) -> usize {
    match lane {
        Side::Client => 128 << 10,
        Side::Server => 4 << 20,
    }
}
/// A resting observer is woken once this many bytes are queued.
const WAKE_AT: usize = 64 << 10;
/// The memory that an input takes beyond its bytes.
const OVERHEAD: usize = 128;

/// Tells the sender of an input that its record has been saved, or has failed to be. The answer is whether to forward it:
/// only `--fail-closed` ever says no, and then a yes means that the record is on disk. Dropping it uncalled is a no.
pub type Receipt = Box<dyn FnOnce(bool) + Send>;

pub enum Item<T> {
    Input(T, Option<Receipt>),
    Finish(End),
}

pub struct Stamped<T> {
    order: u64,
    /// The side whose limit it counts against, and with how many bytes.
    lane: Side,
    size: usize,
    pub at: Moment,
    pub item: Item<T>,
}

struct QueueInner<T> {
    start: Instant,
    next_stamp: AtomicU64,
    /// By `Side`: the input that a relay is forwarding right now.
    stashes: [Mutex<Option<Stamped<T>>>; 2],
    /// By `Side`.
    queued_bytes: [AtomicUsize; 2],
    /// Relays wait on this for room in the queue.
    room: Condvar,
    room_lock: Mutex<()>,
    observer: OnceLock<Thread>,
    is_finished: AtomicBool,
    is_observer_gone: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> QueueInner<T> {
    fn now(&self) -> Moment {
        Moment { uptime: Uptime(self.start.elapsed()), unix_ms: clock::now() }
    }

    fn stamp(&self, lane: Side, item: Item<T>, bytes: usize) -> Stamped<T> {
        let size = bytes + OVERHEAD;
        self.queued_bytes[lane as usize].fetch_add(size, SeqCst);
        Stamped { order: self.next_stamp.fetch_add(1, SeqCst), lane, size, at: self.now(), item }
    }

    fn queued(&self, lane: Side) -> usize {
        self.queued_bytes[lane as usize].load(SeqCst)
    }

    fn announce_room(&self) {
        // Without the lock, this could fall between a relay's last look and its wait, and be missed.
        let _guard = lock(&self.room_lock);
        self.room.notify_all();
    }
}

pub struct QueueSender<T> {
    shared: Arc<QueueInner<T>>,
    sender: mpsc::Sender<Stamped<T>>,
}

pub struct QueueReceiver<T> {
    shared: Arc<QueueInner<T>>,
    receiver: mpsc::Receiver<Stamped<T>>,
    /// The stamp that comes out next.
    next: u64,
    /// Items that were received before their turn.
    early: BTreeMap<u64, Stamped<T>>,
    in_order: bool,
}

/// `in_order` is false only to show, in `selftest`, what goes wrong without the stamps.
pub fn channel<T>(in_order: bool) -> (QueueSender<T>, QueueReceiver<T>) {
    let shared = Arc::new(QueueInner {
        start: Instant::now(),
        next_stamp: Default::default(),
        stashes: Default::default(),
        queued_bytes: Default::default(),
        room: Default::default(),
        room_lock: Default::default(),
        observer: Default::default(),
        is_finished: Default::default(),
        is_observer_gone: Default::default(),
    });
    let (sender, receiver) = mpsc::channel();
    (
        QueueSender { shared: shared.clone(), sender },
        QueueReceiver { shared, receiver, next: 0, early: BTreeMap::new(), in_order },
    )
}

impl<T> Clone for QueueSender<T> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), sender: self.sender.clone() }
    }
}

impl<T> QueueSender<T> {
    /// Stamps an input that is about to be forwarded, and leaves it where the observer can fetch it.
    pub fn stash(&self, from: Side, input: T, bytes: usize) {
        // Stamped under the lock, so that the observer never finds the stash empty while its stamp is out.
        let mut stash = lock(&self.shared.stashes[from as usize]);
        *stash = Some(self.shared.stamp(from, Item::Input(input, None), bytes));
    }

    /// Sends what was stashed, unless the observer has fetched it.
    pub fn hand_over(&self, from: Side) {
        let stashed = lock(&self.shared.stashes[from as usize]).take();
        if let Some(stamped) = stashed {
            self.deliver(stamped);
        }
    }

    /// Stamps an input and sends it at once.
    pub fn send(&self, input: T, bytes: usize, receipt: Option<Receipt>) {
        self.deliver(self.shared.stamp(Side::Server, Item::Input(input, receipt), bytes));
    }

    /// Sends an input, and waits for its [`Receipt`].
    pub fn send_and_wait(&self, input: T, bytes: usize) -> bool {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.send(input, bytes, Some(Box::new(move |may_forward| _ = sender.send(may_forward))));
        receiver.recv() == Ok(true)
    }

    /// Ends the session, after everything that has been stamped.
    pub fn finish(&self, end: End) {
        self.shared.is_finished.store(true, SeqCst);
        self.deliver(self.shared.stamp(Side::Server, Item::Finish(end), 0));
    }

    /// A relay asks this after stamping an input. If it is false, that input will still be observed.
    pub fn is_finished(&self) -> bool {
        self.shared.is_finished.load(SeqCst)
    }

    fn deliver(&self, stamped: Stamped<T>) {
        let lane = stamped.lane;
        let is_awaited = !matches!(stamped.item, Item::Input(_, None));
        // If the observer is gone, traffic still flows.
        let _ = self.sender.send(stamped);
        if (is_awaited || self.shared.queued(lane) > WAKE_AT)
            && let Some(observer) = self.shared.observer.get()
        {
            observer.unpark();
        }
    }

    /// Whether a caller of [`QueueSender::send`] that cannot block should hold off.
    pub fn is_full(&self) -> bool {
        self.shared.queued(Side::Server) > max_queued(Side::Server)
            && !self.shared.is_observer_gone.load(SeqCst)
    }

    pub fn wait_for_room(&self, from: Side) {
        let shared = &self.shared;
        let limit = max_queued(from);
        if shared.queued(from) > limit {
            let is_behind =
                |_: &mut ()| shared.queued(from) > limit / 2 && !shared.is_observer_gone.load(SeqCst);
            drop(shared.room.wait_while(lock(&shared.room_lock), is_behind));
        }
    }
}

impl<T> QueueReceiver<T> {
    /// Names the calling thread as the one that senders wake from a [`QueueReceiver::rest`].
    pub fn register_thread(&self) {
        self.shared.observer.get_or_init(std::thread::current);
    }

    /// The time on the clock that stamps come from.
    pub fn now(&self) -> Moment {
        self.shared.now()
    }

    /// The next item in stamp order, if it can be had without waiting.
    pub fn poll(&mut self) -> Option<Stamped<T>> {
        let stamped = self.find_next()?;
        self.next += 1;
        let before = self.shared.queued_bytes[stamped.lane as usize].fetch_sub(stamped.size, SeqCst);
        let half = max_queued(stamped.lane) / 2;
        if before > half && before - stamped.size <= half {
            self.shared.announce_room();
        }
        Some(stamped)
    }

    fn find_next(&mut self) -> Option<Stamped<T>> {
        loop {
            if let Some(first) = self.early.first_entry()
                && (*first.key() == self.next || !self.in_order)
            {
                return Some(first.remove());
            }
            match self.receiver.try_recv() {
                Ok(stamped) if stamped.order == self.next => return Some(stamped),
                Ok(stamped) => _ = self.early.insert(stamped.order, stamped),
                Err(_) if self.early.is_empty() => return None,
                // Later items have come, so the next one is with a relay that is still writing it.
                Err(_) => {
                    let is_next = |stashed: &mut Stamped<T>| stashed.order == self.next;
                    return self.shared.stashes.iter().find_map(|stash| lock(stash).take_if(is_next));
                }
            }
        }
    }

    /// Sleeps for `time`. Only a filling queue, a receipt or the session's end cuts that short.
    pub fn rest(&self, time: Duration) {
        std::thread::park_timeout(time);
    }

    /// Sleeps until any item arrives, or `limit` has passed.
    pub fn wait(&mut self, limit: Option<Duration>) {
        // If an earlier stamp is missing, its relay may be about to stash it and block, which sends nothing.
        let limit = if self.early.is_empty() { limit } else { Some(Duration::from_millis(1)) };
        let arrived = match limit {
            Some(limit) => self.receiver.recv_timeout(limit).ok(),
            None => self.receiver.recv().ok(),
        };
        if let Some(stamped) = arrived {
            self.early.insert(stamped.order, stamped);
        }
    }
}

impl<T> Drop for QueueReceiver<T> {
    fn drop(&mut self) {
        self.shared.is_observer_gone.store(true, SeqCst);
        self.shared.announce_room();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every order in which two relays can each stash and hand over three chunks, polled after any subset of steps.
    #[test]
    fn every_interleaving_comes_out_in_stamp_order() {
        let schedules = (0u32..1 << 12).filter(|schedule| schedule.count_ones() == 6);
        for (schedule, polls) in
            schedules.flat_map(|schedule| [0, 0x555, 0xaaa, 0x924, 0xfff].map(|polls| (schedule, polls)))
        {
            let (sender, mut receiver) = channel::<u32>(true);
            let (mut stashed, mut stamped, mut seen) = ([false; 2], 0, Vec::new());
            for step in 0..12 {
                let side = if schedule >> step & 1 == 0 { Side::Client } else { Side::Server };
                stashed[side as usize] ^= true;
                if stashed[side as usize] {
                    sender.stash(side, stamped, 1);
                    stamped += 1;
                } else {
                    sender.hand_over(side);
                }
                if polls >> step & 1 == 1 || step == 11 {
                    seen.extend(std::iter::from_fn(|| receiver.poll()).map(|stamped| match stamped.item {
                        Item::Input(number, _) => number,
                        Item::Finish(_) => unreachable!(),
                    }));
                }
            }
            assert_eq!(seen, [0, 1, 2, 3, 4, 5], "schedule {schedule:012b}");
            assert_eq!([Side::Client, Side::Server].map(|lane| sender.shared.queued(lane)), [0, 0]);
        }
    }

    #[test]
    fn a_blocked_write_holds_nothing_up() {
        let (sender, mut receiver) = channel(true);
        sender.stash(Side::Client, "request", 1);
        assert!(receiver.poll().is_none());
        sender.send("answer", 1, None);
        assert!(matches!(receiver.poll().unwrap().item, Item::Input("request", _)));
        assert!(matches!(receiver.poll().unwrap().item, Item::Input("answer", _)));
        sender.hand_over(Side::Client);
        assert!(receiver.poll().is_none());
    }

    #[test]
    fn the_end_of_the_session_cuts_a_rest_short() {
        let (sender, mut receiver) = channel::<()>(true);
        receiver.register_thread();
        sender.finish(End::new(crate::format::EndReason::ChildExit));
        receiver.rest(Duration::from_secs(3600));
        assert!(matches!(receiver.poll().unwrap().item, Item::Finish(_)));
    }

    #[test]
    fn a_relay_does_not_wait_for_an_observer_that_is_gone() {
        let (sender, receiver) = channel(true);
        sender.send((), 2 * max_queued(Side::Server), None);
        assert!(sender.is_full());
        std::thread::scope(|scope| {
            scope.spawn(|| sender.wait_for_room(Side::Server));
            drop(receiver);
        });
        assert!(!sender.is_full());
    }
}
