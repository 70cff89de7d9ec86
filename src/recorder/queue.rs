//! Carries traffic to the observer thread in the order in which it was read.
//!
//! Bytes are forwarded before their copy is handed over, so an answer can arrive here ahead of its request.
//! Everything is therefore stamped from one counter when it is read, and comes out in stamp order. A relay
//! parks its chunk before it writes, and if its stamp is missed the observer fetches the chunk from there.
//!
//! Memory is bounded in bytes: a relay that is too far ahead waits before its next read.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread::Thread;
use std::time::{Duration, Instant};

use crate::ledger::write::End;
use crate::os::clock;
use crate::protocol::{Moment, Side};

/// A relay waits once this many of its bytes are queued, until half are gone. A call in the queue is in no
/// file yet, so the client gets less. Traffic that is sent without being parked counts as the server's.
const fn max_queued(lane: Side) -> usize {
    match lane {
        Side::Client => 512 << 10,
        Side::Server => 4 << 20,
    }
}
/// A resting observer is woken for this many.
const WAKE_AT: usize = 64 << 10;
/// What an item costs beyond its bytes.
const OVERHEAD: usize = 128;

/// Tells the sender of an item whether it is on disk.
pub type Receipt = Box<dyn FnOnce(bool) + Send>;

pub enum Item<T> {
    Traffic(T, Option<Receipt>),
    Finish(End),
}

pub struct Stamped<T> {
    order: u64,
    lane: Side,
    weight: usize,
    pub at: Moment,
    pub item: Item<T>,
}

struct Shared<T> {
    start: Instant,
    stamps: AtomicU64,
    parked: [Mutex<Option<Stamped<T>>>; 2],
    queued: [AtomicUsize; 2],
    room: (Mutex<()>, Condvar),
    observer: OnceLock<Thread>,
    /// The session has ended, and nothing more may cross.
    finished: AtomicBool,
    observer_gone: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Shared<T> {
    fn now(&self) -> Moment {
        Moment { micros: self.start.elapsed().as_micros() as u64, unix_ms: clock::now() }
    }

    fn stamp(&self, lane: Side, item: Item<T>, bytes: usize) -> Stamped<T> {
        let weight = bytes + OVERHEAD;
        self.queued[lane as usize].fetch_add(weight, SeqCst);
        Stamped { order: self.stamps.fetch_add(1, SeqCst), lane, weight, at: self.now(), item }
    }

    fn queued(&self, lane: Side) -> usize {
        self.queued[lane as usize].load(SeqCst)
    }

    fn make_room(&self) {
        let _guard = lock(&self.room.0);
        self.room.1.notify_all();
    }
}

pub struct QueueSender<T> {
    shared: Arc<Shared<T>>,
    sender: mpsc::Sender<Stamped<T>>,
}

pub struct QueueReceiver<T> {
    shared: Arc<Shared<T>>,
    receiver: mpsc::Receiver<Stamped<T>>,
    next: u64,
    early: BTreeMap<u64, Stamped<T>>,
    in_order: bool,
}

/// `in_order` is false only to show, in `selftest`, what goes wrong without the stamps.
pub fn channel<T>(in_order: bool) -> (QueueSender<T>, QueueReceiver<T>) {
    let shared = Arc::new(Shared {
        start: Instant::now(),
        stamps: Default::default(),
        parked: Default::default(),
        queued: Default::default(),
        room: Default::default(),
        observer: Default::default(),
        finished: Default::default(),
        observer_gone: Default::default(),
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
    /// Stamps traffic that is about to be forwarded, and leaves it where the observer can fetch it.
    pub fn park(&self, from: Side, traffic: T, bytes: usize) {
        // Stamping under the lock means that a stamp which has been given out can be found.
        let mut slot = lock(&self.shared.parked[from as usize]);
        *slot = Some(self.shared.stamp(from, Item::Traffic(traffic, None), bytes));
    }

    /// Sends what was parked, unless the observer has fetched it.
    pub fn hand_over(&self, from: Side) {
        let parked = lock(&self.shared.parked[from as usize]).take();
        parked.into_iter().for_each(|stamped| self.deliver(stamped));
    }

    /// Stamps traffic and sends it at once. A receipt that is dropped uncalled means "not recorded".
    pub fn send(&self, traffic: T, bytes: usize, receipt: Option<Receipt>) {
        self.deliver(self.shared.stamp(Side::Server, Item::Traffic(traffic, receipt), bytes));
    }

    /// Ends the session, after everything that has been stamped.
    pub fn finish(&self, end: End) {
        self.shared.finished.store(true, SeqCst);
        self.deliver(self.shared.stamp(Side::Server, Item::Finish(end), 0));
    }

    /// If this is false after traffic was stamped, that traffic will be observed.
    pub fn is_finished(&self) -> bool {
        self.shared.finished.load(SeqCst)
    }

    fn deliver(&self, stamped: Stamped<T>) {
        let (lane, is_awaited) = (stamped.lane, !matches!(stamped.item, Item::Traffic(_, None)));
        // Without an observer, traffic still flows.
        let _ = self.sender.send(stamped);
        if is_awaited || self.shared.queued(lane) > WAKE_AT {
            self.shared.observer.get().inspect(|observer| observer.unpark());
        }
    }

    pub fn is_full(&self) -> bool {
        self.shared.queued(Side::Server) > max_queued(Side::Server)
    }

    pub fn wait_for_room(&self, from: Side) {
        let (shared, limit) = (&self.shared, max_queued(from));
        if shared.queued(from) > limit {
            let is_behind =
                |_: &mut ()| shared.queued(from) > limit / 2 && !shared.observer_gone.load(SeqCst);
            drop(shared.room.1.wait_while(lock(&shared.room.0), is_behind));
        }
    }
}

impl<T> QueueReceiver<T> {
    pub fn now(&self) -> Moment {
        self.shared.now()
    }

    /// The next item in stamp order, if it can be had without waiting.
    pub fn poll(&mut self) -> Option<Stamped<T>> {
        loop {
            if let Some(due) =
                self.early.first_entry().filter(|first| *first.key() == self.next || !self.in_order)
            {
                let due = due.remove();
                return Some(self.release(due));
            }
            match self.receiver.try_recv() {
                Ok(stamped) if stamped.order == self.next => return Some(self.release(stamped)),
                Ok(stamped) => drop(self.early.insert(stamped.order, stamped)),
                Err(_) if self.early.is_empty() => return None,
                Err(_) => {
                    let mut slots = self.shared.parked.iter();
                    let missed =
                        slots.find_map(|slot| lock(slot).take_if(|parked| parked.order == self.next))?;
                    return Some(self.release(missed));
                }
            }
        }
    }

    fn release(&mut self, stamped: Stamped<T>) -> Stamped<T> {
        self.next += 1;
        let before = self.shared.queued[stamped.lane as usize].fetch_sub(stamped.weight, SeqCst);
        if (before - stamped.weight..before).contains(&(max_queued(stamped.lane) / 2)) {
            self.shared.make_room();
        }
        stamped
    }

    /// Sleeps without asking to be woken for each item, which would cost a relay a system call each time.
    pub fn rest(&self, time: Duration) {
        self.shared.observer.get_or_init(std::thread::current);
        std::thread::park_timeout(time);
    }

    /// Sleeps until something arrives, or `limit` has passed.
    pub fn wait(&mut self, limit: Option<Duration>) {
        // With a stamp missed, the relay that holds it may park it and block at any moment.
        let limit = if self.early.is_empty() { limit } else { Some(Duration::from_millis(1)) };
        let arrived = match limit {
            Some(limit) => self.receiver.recv_timeout(limit).ok(),
            None => self.receiver.recv().ok(),
        };
        self.early.extend(arrived.map(|stamped| (stamped.order, stamped)));
    }
}

impl<T> Drop for QueueReceiver<T> {
    fn drop(&mut self) {
        self.shared.observer_gone.store(true, SeqCst);
        self.shared.make_room();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every order in which two relays can each park and hand over three chunks, polled after any subset of steps.
    #[test]
    fn every_interleaving_comes_out_in_stamp_order() {
        let schedules = (0u32..1 << 12).filter(|schedule| schedule.count_ones() == 6);
        for (schedule, polls) in
            schedules.flat_map(|schedule| [0, 0x555, 0xaaa, 0x924, 0xfff].map(|polls| (schedule, polls)))
        {
            let (queue, mut outlet) = channel::<u32>(true);
            let (mut parked, mut stamped, mut seen) = ([false; 2], 0, Vec::new());
            for step in 0..12 {
                let side = if schedule >> step & 1 == 0 { Side::Client } else { Side::Server };
                parked[side as usize] ^= true;
                if parked[side as usize] {
                    queue.park(side, stamped, 1);
                    stamped += 1;
                } else {
                    queue.hand_over(side);
                }
                if polls >> step & 1 == 1 || step == 11 {
                    seen.extend(std::iter::from_fn(|| outlet.poll()).map(|stamped| match stamped.item {
                        Item::Traffic(number, _) => number,
                        Item::Finish(_) => unreachable!(),
                    }));
                }
            }
            assert_eq!(seen, [0, 1, 2, 3, 4, 5], "schedule {schedule:012b}");
            assert_eq!([Side::Client, Side::Server].map(|lane| queue.shared.queued(lane)), [0, 0]);
        }
    }

    #[test]
    fn a_blocked_write_holds_nothing_up() {
        let (queue, mut outlet) = channel(true);
        queue.park(Side::Client, "request", 1);
        assert!(outlet.poll().is_none());
        queue.send("answer", 1, None);
        assert!(matches!(outlet.poll().unwrap().item, Item::Traffic("request", _)));
        assert!(matches!(outlet.poll().unwrap().item, Item::Traffic("answer", _)));
        queue.hand_over(Side::Client);
        assert!(outlet.poll().is_none());
    }

    #[test]
    fn the_end_of_the_session_cuts_a_rest_short() {
        let (queue, mut outlet) = channel::<()>(true);
        outlet.rest(Duration::ZERO);
        queue.finish(End::new(crate::format::EndReason::ChildExit));
        outlet.rest(Duration::from_secs(3600));
        assert!(matches!(outlet.poll().unwrap().item, Item::Finish(_)));
    }

    #[test]
    fn a_relay_does_not_wait_for_an_observer_that_is_gone() {
        let (queue, outlet) = channel(true);
        queue.send((), 2 * max_queued(Side::Server), None);
        assert!(queue.is_full());
        let relay = std::thread::spawn(move || queue.wait_for_room(Side::Server));
        drop(outlet);
        relay.join().unwrap();
    }
}
