//! The observer thread: takes traffic in stamp order, and commits rows whenever it has nothing else to read.

use std::io;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::Settings;
use super::autopin::Pinner;
use super::intake::{Intake, Stop, Tap};
use super::queue::{self, QueueSender};
use super::recovery::Recovery;
use super::sync::Syncer;
use crate::diagnostics::Diagnostics;
use crate::english::counted;
use crate::fault::Fault;
use crate::ledger::write::{Blocked, CommitResult, End, SessionLog};
use crate::protocol::mcp::Observer;
use crate::protocol::{Moment, Output};

/// While traffic is lively, the observer looks for more after this long instead of being woken for each chunk.
const REST: Duration = Duration::from_millis(3);
/// Under load, a commit follows the last one by this long.
const BATCH_TIME: Duration = Duration::from_millis(10);
/// The longest pause between tries at a ledger that cannot be written.
const LONGEST_RETRY: Duration = Duration::from_millis(200);
/// How long the lock may stay taken before that is worth a warning, and how long the exit waits for it.
const PATIENCE: Duration = Duration::from_millis(900);

pub struct Recorder<T> {
    pub queue: QueueSender<T>,
    thread: JoinHandle<()>,
}

impl<T: Send + 'static> Recorder<T> {
    pub fn start(log: SessionLog, settings: &Settings, tap: impl Tap<Traffic = T>) -> io::Result<Self> {
        let (queue, outlet) = queue::channel(settings.observe.fault != Some(Fault::ArrivalOrder));
        let (options, auto_pin) = (settings.observe, settings.auto_pin_for(log.location()));
        let diagnostics = settings.diagnostics;
        let observe = move || {
            let intake = Intake::new(outlet, tap, Observer::new(options), diagnostics);
            let syncer = Syncer::start(&log);
            let recovery = Recovery::start(&log, diagnostics);
            let (trouble, committed) = (Trouble::default(), Instant::now());
            let pinner =
                auto_pin.and_then(|auto_pin| auto_pin.start(log.location().path.clone(), diagnostics));
            ObserverThread { log, intake, syncer, recovery, diagnostics, pinner, trouble, committed }.run();
        };
        Ok(Self { queue, thread: std::thread::Builder::new().name("observer".into()).spawn(observe)? })
    }

    /// Ends the session. On return its rows are on disk, in the ledger or else in the in-flight file.
    pub fn finish(self, end: End) {
        self.queue.finish(end);
        let _ = self.thread.join();
    }
}

struct ObserverThread<T: Tap> {
    log: SessionLog,
    intake: Intake<T>,
    syncer: Syncer,
    recovery: Recovery,
    diagnostics: Diagnostics,
    pinner: Option<Pinner>,
    trouble: Trouble,
    committed: Instant,
}

#[derive(Default)]
struct Trouble {
    since: Option<Instant>,
    warned: bool,
}

impl<T: Tap> ObserverThread<T> {
    fn run(mut self) {
        let mut is_first = true;
        loop {
            if let Some((at, end)) = self.drain() {
                return self.finish(at, end);
            }
            let items = std::mem::take(&mut self.intake.items);
            let lively = std::mem::take(&mut is_first) || items > 0;
            let Intake { outlet, tap, observer, .. } = &mut self.intake;
            let (opened, out) = (observer.opened(), &mut Output::new(outlet.now(), self.log.outbox()));
            observer.tick(out);
            if !lively {
                tap.idle(observer, out);
            }
            if lively || self.trouble.since.is_some() || !out.rows.is_empty() || observer.opened() > opened {
                self.commit();
            }
            if lively {
                self.intake.outlet.rest(REST);
                self.committed = Instant::now();
            } else {
                self.sleep();
            }
        }
    }

    /// Reads until the queue is empty, committing on the way. Returns the session's end if that came first.
    fn drain(&mut self) -> Option<(Moment, End)> {
        loop {
            let due = self.committed + BATCH_TIME;
            match self.intake.read(self.log.outbox(), due) {
                Stop::Empty => return None,
                Stop::Finish(at, end) => return Some((at, end)),
                Stop::Batch => self.commit(),
            }
        }
    }

    /// Blocks until traffic comes, or something falls due.
    fn sleep(&mut self) {
        let Intake { outlet, tap, observer, .. } = &mut self.intake;
        let due = observer.next_due().into_iter().chain(tap.next_due()).min();
        let due = due.map(|due| Duration::from_micros(due.saturating_sub(outlet.now().micros)));
        let retry = self.trouble.since.map(|since| (since.elapsed() / 8).clamp(REST, LONGEST_RETRY));
        outlet.wait(due.into_iter().chain(retry).min());
    }

    fn commit(&mut self) {
        self.log.shed();
        let reach = self.log.commit(&self.intake.observer);
        self.committed = Instant::now();
        self.syncer.request(self.log.offset());
        if let Some(pinner) = &mut self.pinner {
            pinner.rows_written(self.log.rows_written());
        }
        let recorded = reach.inflight.is_ok() && !self.log.is_full();
        if !recorded && !self.intake.receipts.is_empty() {
            let cause = reach
                .inflight
                .as_ref()
                .map_or_else(|error| error.to_string(), |()| "too many rows are waiting".into());
            self.diagnostics.emit(format_args!(
                "--fail-closed ends the session: cannot record beside {}: {cause}",
                self.log.location().path.display()
            ));
            self.trouble.warned = true;
        }
        self.intake.receipts.drain(..).for_each(|receipt| receipt(recorded));
        self.note(&reach);
    }

    /// Keeps track of trouble, and warns of it once.
    fn note(&mut self, reach: &CommitResult) {
        let ledger = self.log.location().path.display();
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
            self.diagnostics.emit(problem);
        }
    }

    fn finish(mut self, at: Moment, end: End) {
        let deadline = Instant::now() + PATIENCE;
        self.log.shed();
        let mut out = Output::new(at, self.log.outbox());
        self.intake.tap.finish(&mut self.intake.observer, &mut out);
        self.intake.observer.finish(&end.reason.for_unanswered(), &mut out);
        // A kill often follows the request to stop, so this session's rows go before anyone else's.
        if !self.log.rows.is_empty() {
            self.log.commit(&self.intake.observer);
        }
        self.recovery.finish(deadline);
        self.log.end(&end);
        let reach = self.log.commit_until(&self.intake.observer, || Instant::now() >= deadline);
        let (ledger, left) =
            (self.log.location().path.display().to_string(), counted(self.log.rows.len() as u64, "row"));
        let closed = self.log.close();
        match (reach.ledger, reach.inflight, closed) {
            (Err(blocked), Err(_), _) => {
                self.diagnostics.emit(format_args!("{left} could not be written to {ledger}: {blocked}"))
            }
            (Err(_), ..) if self.trouble.warned => {}
            (Err(blocked), ..) => self.diagnostics.emit(format_args!(
                "cannot write to {ledger}: {blocked}; the next recorder there writes the {left} left"
            )),
            (.., Err(error)) => self.diagnostics.emit(format_args!("cannot put {ledger} on disk: {error}")),
            _ => {}
        }
        self.pinner.into_iter().for_each(Pinner::finish);
    }
}
