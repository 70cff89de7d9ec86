//! The observer thread: takes inputs from the queue, has the protocol observe them, and commits the rows.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use super::autopin::Pinner;
use super::autorotate::Rotator;
use super::queue::{self, Item, QueueReceiver, QueueSender, Receipt};
use super::recovery::Recovery;
use super::seal::store_sealed;
use super::settings::Settings;
use super::shipper::ShipperWatch;
use super::sync::Syncer;
use super::trouble::{LOCK_TIMEOUT, Trouble};
use crate::fault::Fault;
use crate::format::OpenRows;
use crate::ledger::missed::Missed;
use crate::ledger::sealed::Recipients;
use crate::ledger::write::{CommitResult, End, SessionLog};
use crate::protocol::{Moment, Output, Protocol};

/// After a batch, the thread looks for more this much later instead of asking to be woken. Waking it would cost
/// a relay a system call for each chunk. With a shorter rest, commits would delay more than one call in a hundred.
const REST: Duration = Duration::from_millis(5);
/// If the queue does not run empty, a batch ends after this long, or at this many bytes of rows and payloads.
const BATCH_TIME: Duration = Duration::from_millis(2);
const BATCH_BYTES: usize = 1 << 20;
const LONGEST_HOLD: Duration = Duration::from_millis(10);

/// The handle of a running observer thread, whose protocol takes inputs of type `T`.
pub struct Recorder<T> {
    pub queue: QueueSender<T>,
    thread: JoinHandle<()>,
}

impl<T: Send + 'static> Recorder<T> {
    pub fn start<P>(log: SessionLog, settings: &Settings, protocol: P) -> io::Result<Self>
    where
        P: Protocol<Input<'static> = T> + Send + 'static,
    {
        let (sender, queue) = queue::channel(settings.fault != Some(Fault::ArrivalOrder));
        let auto_pin = settings.auto_pin_for(log.location());
        let Settings { mut payloads, fail_closed, diagnostics, fault, rotate, ships, .. } = *settings;
        if fault == Some(Fault::PlainDigests) {
            payloads.new_key = None;
        }
        let recipients = settings.recipients.clone();
        let source = log.source();
        let run = move || {
            let ledger = log.location().path.clone();
            let mut out = Output::new(payloads);
            out.gaps = log.gaps();
            let observer = Observer {
                queue,
                protocol,
                out,
                recipients,
                receipts: Vec::new(),
                rows_before_receipts: 0,
                fail_closed,
                held_since: None,
                saved_requests: 0,
                syncer: Syncer::start(&log, diagnostics),
                recovery: Recovery::start(&log, diagnostics),
                rotator: rotate.and_then(|when| when.start(log.location().clone(), diagnostics)),
                pinner: auto_pin.and_then(|auto_pin| auto_pin.start(ledger.clone(), diagnostics)),
                shipper: ships.then(|| ShipperWatch::new(ledger.clone())),
                trouble: Trouble::new(ledger.clone(), diagnostics),
                log,
                fault,
            };
            if catch_unwind(AssertUnwindSafe(|| observer.run())).is_err() {
                // Traffic goes on unrecorded, and recovery alone would take the session for one that lost nothing.
                source.leave_marker(&ledger, Missed::Rows(1), rand::random());
                diagnostics.emit("recording has stopped on a defect in this program; restart it, and report the message above");
            }
        };
        Ok(Self { queue: sender, thread: Builder::new().name("observer".into()).spawn(run)? })
    }

    /// Ends the session. On return its rows are on disk, in the ledger or else in the in-flight file.
    pub fn finish(self, end: End) {
        self.queue.finish(end);
        let _ = self.thread.join();
    }
}

struct Observer<P: Protocol> {
    queue: QueueReceiver<P::Input<'static>>,
    protocol: P,
    out: Output,
    recipients: Option<Recipients>,
    log: SessionLog,
    /// The senders that wait for the next commit before they forward.
    receipts: Vec<Receipt>,
    /// How many of this batch's rows were finished before the first of those senders' inputs came.
    rows_before_receipts: usize,
    fail_closed: bool,
    /// Since when finished rows have been kept out of the ledger, to spare its sync.
    held_since: Option<Instant>,
    /// How many requests other than calls had been made at the last commit.
    saved_requests: u64,
    trouble: Trouble,
    syncer: Syncer,
    recovery: Recovery,
    rotator: Option<Rotator>,
    pinner: Option<Pinner>,
    shipper: Option<ShipperWatch>,
    fault: Option<Fault>,
}

/// Why a batch ended.
enum Batch {
    /// There was nothing to observe.
    Empty,
    /// The queue ran empty.
    Drained,
    /// The batch reached its limit, and more is queued.
    Full,
    SessionEnded(End),
}

impl<P: Protocol> Observer<P> {
    fn run(mut self) {
        self.queue.register_thread();
        // `session_begin` may still be waiting for the ledger, and has yet to be synced and pinned.
        self.commit();
        let mut is_behind = false;
        loop {
            let batch = self.observe_batch(is_behind);
            is_behind = matches!(batch, Batch::Full);
            match batch {
                Batch::Full => self.commit_batch(),
                Batch::Drained => {
                    self.commit_batch();
                    self.queue.rest(REST);
                }
                Batch::Empty => {
                    if self.trouble.retry_delay().is_some() || self.held_since.is_some() {
                        self.commit();
                    }
                    self.wait();
                    if self.protocol.has_heavy_inputs() {
                        self.queue.rest(REST);
                    }
                }
                Batch::SessionEnded(end) => return self.finish(&end),
            }
        }
    }

    /// Observes what is queued or has fallen due, without waiting for more.
    fn observe_batch(&mut self, is_behind: bool) -> Batch {
        let deadline = Instant::now() + BATCH_TIME;
        let mut had_input = false;
        while let Some(stamped) = self.queue.poll() {
            had_input = true;
            self.advance_clock(stamped.at);
            match stamped.item {
                Item::Input(input, receipt) => self.observe(input, receipt),
                Item::Finish(end) => return Batch::SessionEnded(end),
            }
            if !is_behind && self.receipts.is_empty() {
                // A relay, a client or a server that wakes on this core would otherwise wait for the whole batch.
                std::thread::yield_now();
            }
            if self.out.rows.size() + self.out.sealed.text().len() >= BATCH_BYTES
                || Instant::now() >= deadline
            {
                return Batch::Full;
            }
        }
        let had_timeout = self.advance_clock(self.queue.now());
        if had_input || had_timeout { Batch::Drained } else { Batch::Empty }
    }

    /// Sets the protocol's time, and handles any timeout that is due by then. Returns whether one was.
    fn advance_clock(&mut self, now: Moment) -> bool {
        self.out.now = now;
        let is_due = self.protocol.next_timeout().is_some_and(|timeout| timeout <= now.uptime);
        if is_due {
            self.protocol.handle_timeout(&mut self.out);
        }
        is_due
    }

    fn observe(&mut self, input: P::Input<'static>, receipt: Option<Receipt>) {
        let before = self.out.gaps;
        if self.receipts.is_empty() {
            self.rows_before_receipts = self.out.rows.len();
        }
        self.protocol.handle_input(input, &mut self.out);
        let Some(receipt) = receipt else { return };
        if !self.fail_closed {
            self.receipts.push(receipt);
        } else if self.out.gaps.oversize_frames > before.oversize_frames {
            self.trouble.refuse("a frame is over --max-frame; raise that limit");
            receipt(false);
        } else if self.out.gaps.unparsed_client_frames > before.unparsed_client_frames {
            self.trouble.refuse(
                "a client frame is not JSON-RPC, or to a gateway not JSON; check what the client sends",
            );
            receipt(false);
        } else if self.out.gaps.unparsed_server_frames > before.unparsed_server_frames {
            // Only a gateway asks for a receipt for what a server sends.
            self.trouble.refuse("the model's response cannot be read; check --upstream");
            receipt(false);
        } else {
            self.receipts.push(receipt);
        }
    }

    fn store_payloads(&mut self) {
        let Err(unstored) = store_sealed(&mut self.out, self.recipients.as_ref(), &mut self.log) else {
            return;
        };
        if self.receipts.is_empty() || !self.fail_closed {
            return self.trouble.note_unstored(&unstored);
        }
        self.trouble.refuse(unstored);
        for receipt in self.receipts.drain(..) {
            receipt(false);
        }
    }

    fn take_rows(&mut self) {
        self.store_payloads();
        self.trouble.note_gaps(self.out.gaps, self.log.gaps());
        if self.log.is_full() && !self.out.rows.is_empty() {
            self.trouble.note_dropped_rows();
        }
        self.log.add_or_drop(&mut self.out.rows, self.out.gaps);
        self.note_read_position();
    }

    fn note_read_position(&mut self) {
        let Some(position) = self.protocol.read_position() else { return };
        self.log.set_read_position(position);
        // Recovery knows a request in the spool by its number, and the server's requests take numbers too but are not in the
        // spool. So a row of a request other than a call never reaches the ledger ahead of the mark.
        if std::mem::replace(&mut self.saved_requests, position.requests) != position.requests
            && !self.fail_closed
        {
            let _ = self.log.commit_later(self.protocol.open_rows(), false);
        }
    }

    /// Calls that are saved before they are forwarded, and that come back to back, would each wait for two files: the ledger,
    /// for the answer before, and the in-flight file. So answers wait in the in-flight file, until there is a pause or [`LONGEST_HOLD`] has passed.
    fn commit_batch(&mut self) {
        if !self.may_hold_answers() {
            return self.commit();
        }
        self.held_since.get_or_insert_with(Instant::now);
        self.take_rows();
        let saved = self.log.commit_later(self.protocol.open_rows(), !self.receipts.is_empty());
        if saved.is_err() || self.log.is_full() {
            // The kernel reports a lost write only once, so a second try could not vouch for these requests.
            if self.fail_closed && !self.receipts.is_empty() {
                self.trouble.refuse_unrecorded(&CommitResult { ledger: Ok(()), inflight: saved });
                self.receipts.drain(..).for_each(|receipt| receipt(false));
            }
            return self.commit();
        }
        self.receipts.drain(..).for_each(|receipt| receipt(true));
    }

    fn may_hold_answers(&self) -> bool {
        let has_answers = !self.out.rows.is_empty() || self.held_since.is_some();
        let is_row_awaited = !self.receipts.is_empty() && self.out.rows.len() > self.rows_before_receipts;
        let is_routine = !is_row_awaited && self.trouble.retry_delay().is_none();
        let has_time = self.held_since.is_none_or(|since| since.elapsed() < LONGEST_HOLD);
        (self.fail_closed || !self.receipts.is_empty()) && has_answers && is_routine && has_time
    }

    /// Puts the finished rows into the ledger, and the open ones into the in-flight file.
    fn commit(&mut self) {
        self.held_since = None;
        self.take_rows();
        let result = match self.fault {
            Some(Fault::NoInflight) => self.log.commit(&OpenRows::default()),
            _ => self.log.commit(self.protocol.open_rows()),
        };
        let is_recorded = result.inflight.is_ok() && !self.log.is_full();
        if !is_recorded && !self.receipts.is_empty() {
            if self.fail_closed {
                self.trouble.refuse_unrecorded(&result);
            } else {
                self.log.mark_unsaved(self.protocol.open_rows());
            }
        }
        for receipt in self.receipts.drain(..) {
            receipt(is_recorded || !self.fail_closed);
        }
        self.trouble.note(&result);
        self.syncer.request();
        if let Some(shipper) = &mut self.shipper {
            shipper.after_commit();
        }
        if let Some(rotator) = &self.rotator {
            rotator.nudge();
        }
        if let Some(pinner) = &mut self.pinner {
            pinner.rows_in_ledger(self.log.rows_in_ledger());
        }
    }

    /// Blocks until an input comes, a timeout falls due, or it is time to try the ledger again.
    fn wait(&mut self) {
        let timeout = self.protocol.next_timeout().map(|timeout| timeout.since(self.queue.now().uptime));
        self.queue.wait(timeout.into_iter().chain(self.trouble.retry_delay()).min());
    }

    fn finish(mut self, end: &End) {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        self.take_rows();
        self.protocol.finish(end.reason, &mut self.out);
        self.store_payloads();
        self.trouble.note_gaps(self.out.gaps, self.log.gaps());
        self.log.add(&mut self.out.rows, self.out.gaps);
        self.note_read_position();
        let nothing_open = OpenRows::default();
        // A kill often follows the request to stop, so this session's rows go before those of dead recorders.
        if self.log.rows_waiting() > 0 {
            self.log.commit(&nothing_open);
        }
        self.recovery.finish(deadline);
        self.log.end(end);
        let result = self.log.commit_until(&nothing_open, || Instant::now() >= deadline);
        let rows_left = self.log.rows_waiting();
        if result.inflight.is_err() {
            self.log.mark_unsaved(&nothing_open);
        }
        let synced = if self.syncer.has_failed() { self.log.release() } else { self.log.close() };
        self.trouble.note_end(result, rows_left, synced);
        if let Some(rotator) = self.rotator {
            rotator.finish();
        }
        if let Some(shipper) = self.shipper {
            shipper.finish();
        }
        if let Some(pinner) = self.pinner {
            pinner.finish();
        }
    }
}
