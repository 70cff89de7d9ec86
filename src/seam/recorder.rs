//! The observer thread: takes traffic in stamp order, and commits rows whenever it has nothing else to read.

use std::io;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::Settings;
use super::autopin::Pinner;
use super::queue::{self, Inlet, Item, Outlet, Receipt};
use super::upkeep::Upkeep;
use crate::fault::Fault;
use crate::ledger::{Blocked, Book, End, Reach};
use crate::observe::{Moment, Observer, OpenUntil, Step};
use crate::terminal::{counted, warn};

/// While traffic is lively, the observer looks for more after this long instead of being woken for each chunk.
const REST: Duration = Duration::from_millis(3);
/// A longer rest once this many chunks come in each, since every commit takes a core from one round trip.
const LONG_REST: Duration = Duration::from_millis(20);
const DENSE: usize = 16;
/// With more traffic queued, a request younger than this is left out of the in-flight file: its answer is
/// most likely in the queue.
const YOUNG_MICROS: u64 = 25_000;
/// Under load, rows are committed when there are this many bytes of them, or this long after the last commit.
const BATCH_BYTES: usize = 512 << 10;
const BATCH_TIME: Duration = Duration::from_millis(10);
/// How long the lock may stay taken before that is worth a warning, and how long the exit waits for it.
const PATIENCE: Duration = Duration::from_millis(900);

/// What a seam's traffic means.
pub trait Tap: Send + 'static {
    type Traffic: Send + 'static;

    fn apply(&mut self, traffic: Self::Traffic, observer: &mut Observer, step: &mut Step);

    /// The time, in `Moment::micros`, by which [`Tap::idle`] is to be called.
    fn next_due(&self) -> Option<u64> {
        None
    }

    /// Called when traffic has paused.
    fn idle(&mut self, _: &mut Observer, _: &mut Step) {}

    /// Takes whatever is still held, at the end of the session.
    fn finish(&mut self, observer: &mut Observer, step: &mut Step);
}

pub struct Recorder<T> {
    pub inlet: Inlet<T>,
    thread: JoinHandle<()>,
}

impl<T: Send + 'static> Recorder<T> {
    pub fn start(book: Book, settings: &Settings, tap: impl Tap<Traffic = T>) -> io::Result<Self> {
        let (inlet, outlet) = queue::channel(settings.observe.fault != Some(Fault::ArrivalOrder));
        let (options, auto_pin) = (settings.observe, settings.auto_pin_for(book.location()));
        let observe = move || {
            let (upkeep, observer) = (Upkeep::start(&book), Observer::new(options));
            let (receipts, trouble, committed) = (Vec::new(), Trouble::default(), Instant::now());
            let pinner = auto_pin.and_then(|auto_pin| auto_pin.start(book.location().path.clone()));
            Session { book, observer, upkeep, pinner, receipts, trouble, committed }.run(outlet, tap);
        };
        Ok(Self { inlet, thread: std::thread::Builder::new().name("observer".into()).spawn(observe)? })
    }

    /// Ends the session. On return its rows are on disk, in the ledger or else in the in-flight file.
    pub fn finish(self, end: End) {
        self.inlet.finish(end);
        let _ = self.thread.join();
    }
}

struct Session {
    book: Book,
    observer: Observer,
    upkeep: Upkeep,
    pinner: Option<Pinner>,
    /// Senders that wait for the next commit.
    receipts: Vec<Receipt>,
    trouble: Trouble,
    committed: Instant,
}

#[derive(Default)]
struct Trouble {
    since: Option<Instant>,
    warned: bool,
}

impl Session {
    fn run<T: Tap>(mut self, mut outlet: Outlet<T::Traffic>, mut tap: T) {
        let mut lively = true;
        loop {
            let (mut backlog, mut chunks) = (self.book.rows.size(), 0);
            while let Some(stamped) = outlet.poll() {
                (lively, chunks) = (true, chunks + 1);
                match stamped.item {
                    Item::Traffic(traffic, receipt) => self.apply(&mut tap, traffic, stamped.at, receipt),
                    Item::Finish(end) => return self.finish(tap, stamped.at, end),
                }
                if self.book.rows.size() > backlog + BATCH_BYTES || self.committed.elapsed() > BATCH_TIME {
                    let is_awaited = !self.receipts.is_empty();
                    self.commit(if is_awaited {
                        u64::MAX
                    } else {
                        outlet.now().micros.saturating_sub(YOUNG_MICROS)
                    });
                    backlog = self.book.rows.size();
                }
            }
            let now = outlet.now();
            let (opened, step) = (self.observer.opened(), &mut Step::new(now, self.book.outbox()));
            self.observer.tick(step);
            if !lively {
                tap.idle(&mut self.observer, step);
            }
            if lively
                || self.trouble.since.is_some()
                || !self.book.rows.is_empty()
                || self.observer.opened() > opened
            {
                self.commit(u64::MAX);
            }
            if std::mem::take(&mut lively) {
                outlet.rest(if chunks < DENSE { REST } else { LONG_REST });
                self.committed = Instant::now();
            } else {
                let due = self
                    .observer
                    .next_due()
                    .into_iter()
                    .chain(tap.next_due())
                    .min()
                    .map(|due| Duration::from_micros(due.saturating_sub(now.micros)));
                let retry = self
                    .trouble
                    .since
                    .map(|since| (since.elapsed() / 8).clamp(REST, Duration::from_millis(200)));
                outlet.wait(due.into_iter().chain(retry).min());
            }
        }
    }

    fn apply<T: Tap>(&mut self, tap: &mut T, traffic: T::Traffic, at: Moment, receipt: Option<Receipt>) {
        let mut step = Step::new(at, self.book.outbox());
        let before = *step.gaps;
        tap.apply(traffic, &mut self.observer, &mut step);
        let Some(receipt) = receipt else { return };
        let cause = match *step.gaps {
            gaps if gaps.oversize_frames > before.oversize_frames => "is over --max-frame; raise that limit",
            gaps if gaps.unparsed_client_frames > before.unparsed_client_frames => {
                "is not JSON-RPC; check what the client sends"
            }
            _ => return self.receipts.push(receipt),
        };
        warn(format_args!("--fail-closed ends the session: a client frame {cause}"));
        receipt(false);
    }

    /// Requests made after `until` may stay out of the in-flight file for now.
    fn commit(&mut self, until: u64) {
        self.book.shed();
        let reach = self.book.commit(&OpenUntil { observer: &self.observer, until });
        self.committed = Instant::now();
        self.upkeep.written(self.book.offset());
        if let Some(pinner) = &mut self.pinner {
            pinner.written(self.book.rows_written());
        }
        let recorded = reach.inflight.is_ok() && !self.book.is_full();
        if !recorded && !self.receipts.is_empty() {
            let cause = reach
                .inflight
                .as_ref()
                .map_or_else(|error| error.to_string(), |()| "too many rows are waiting".into());
            warn(format_args!(
                "--fail-closed ends the session: cannot record beside {}: {cause}",
                self.book.location().path.display()
            ));
            self.trouble.warned = true;
        }
        self.receipts.drain(..).for_each(|receipt| receipt(recorded));
        self.note(&reach);
    }

    /// Keeps track of trouble, and warns of it once.
    fn note(&mut self, reach: &Reach) {
        let ledger = self.book.location().path.display();
        let problem = match (&reach.ledger, &reach.inflight) {
            (Ok(()), Ok(())) => {
                self.trouble.since = None;
                return;
            }
            (Err(blocked), _) => format!(
                "cannot write to {ledger}: {blocked}; traffic flows, and rows wait until it can be written"
            ),
            (_, Err(error)) => format!(
                "cannot write the in-flight file beside {ledger}: {error}; a kill would lose the open calls"
            ),
        };
        let since = *self.trouble.since.get_or_insert_with(Instant::now);
        let is_brief = matches!(reach.ledger, Err(Blocked::Locked)) && since.elapsed() < PATIENCE;
        if !is_brief && !std::mem::replace(&mut self.trouble.warned, true) {
            warn(problem);
        }
    }

    fn finish(mut self, mut tap: impl Tap, at: Moment, end: End) {
        let deadline = Instant::now() + PATIENCE;
        self.book.shed();
        let mut step = Step::new(at, self.book.outbox());
        tap.finish(&mut self.observer, &mut step);
        self.observer.finish(&end.reason.for_unanswered(), &mut step);
        // A kill often follows the request to stop, so this session's rows go before anyone else's.
        if !self.book.rows.is_empty() {
            self.book.commit(&self.observer);
        }
        self.upkeep.finish_recovery(deadline);
        self.book.end(&end);
        let reach = self.book.commit_until(&self.observer, || Instant::now() >= deadline);
        let (ledger, left) =
            (self.book.location().path.display().to_string(), counted(self.book.rows.len() as u64, "row"));
        let closed = self.book.close();
        match (reach.ledger, reach.inflight, closed) {
            (Err(blocked), Err(_), _) => {
                warn(format_args!("{left} could not be written to {ledger}: {blocked}"))
            }
            (Err(_), ..) if self.trouble.warned => {}
            (Err(blocked), ..) => warn(format_args!(
                "cannot write to {ledger}: {blocked}; the next recorder there writes the {left} left"
            )),
            (.., Err(error)) => warn(format_args!("cannot put {ledger} on disk: {error}")),
            _ => {}
        }
        self.pinner.into_iter().for_each(Pinner::finish);
    }
}
