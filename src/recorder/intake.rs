//! The half of the observer thread that reads: traffic in, finished rows out. It touches no file.

use std::time::Instant;

use super::queue::{Item, QueueReceiver, Receipt};
use crate::diagnostics::Diagnostics;
use crate::format::{Gaps, Rows};
use crate::ledger::write::End;
use crate::protocol::mcp::Observer;
use crate::protocol::{Moment, Output};

/// Under load, this many bytes of new rows are committed without waiting for the queue to empty.
const BATCH_BYTES: usize = 1 << 20;

/// What a seam's traffic means.
pub trait Tap: Send + 'static {
    type Traffic: Send + 'static;

    fn apply(&mut self, traffic: Self::Traffic, observer: &mut Observer, out: &mut Output);

    /// The time, in `Moment::micros`, by which [`Tap::idle`] is to be called.
    fn next_due(&self) -> Option<u64> {
        None
    }

    /// Called when traffic has paused.
    fn idle(&mut self, _: &mut Observer, _: &mut Output) {}

    /// Takes whatever is still held, at the end of the session.
    fn finish(&mut self, observer: &mut Observer, out: &mut Output);
}

pub struct Intake<T: Tap> {
    pub outlet: QueueReceiver<T::Traffic>,
    pub tap: T,
    pub observer: Observer,
    /// Senders that wait for the next commit.
    pub receipts: Vec<Receipt>,
    /// How many items have been read since this was last reset.
    pub items: usize,
    diagnostics: Diagnostics,
}

/// Why reading stopped.
pub enum Stop {
    Empty,
    /// There is a batch of new rows, or the time is up.
    Batch,
    Finish(Moment, End),
}

impl<T: Tap> Intake<T> {
    pub fn new(
        outlet: QueueReceiver<T::Traffic>,
        tap: T,
        observer: Observer,
        diagnostics: Diagnostics,
    ) -> Self {
        Self { outlet, tap, observer, receipts: Vec::new(), items: 0, diagnostics }
    }

    /// Reads what is queued, without waiting for more.
    pub fn read(&mut self, (rows, gaps): (&mut Rows, &mut Gaps), until: Instant) -> Stop {
        let backlog = rows.size();
        while let Some(stamped) = self.outlet.poll() {
            self.items += 1;
            match stamped.item {
                Item::Traffic(traffic, receipt) => {
                    self.apply(traffic, receipt, &mut Output::new(stamped.at, (rows, gaps)))
                }
                Item::Finish(end) => return Stop::Finish(stamped.at, end),
            }
            if rows.size() >= backlog + BATCH_BYTES || Instant::now() > until {
                return Stop::Batch;
            }
        }
        Stop::Empty
    }

    fn apply(&mut self, traffic: T::Traffic, receipt: Option<Receipt>, out: &mut Output) {
        let before = *out.gaps;
        self.tap.apply(traffic, &mut self.observer, out);
        let Some(receipt) = receipt else { return };
        let cause = match *out.gaps {
            gaps if gaps.oversize_frames > before.oversize_frames => "is over --max-frame; raise that limit",
            gaps if gaps.unparsed_client_frames > before.unparsed_client_frames => {
                "is not JSON-RPC; check what the client sends"
            }
            _ => return self.receipts.push(receipt),
        };
        self.diagnostics.emit(format_args!("--fail-closed ends the session: a client frame {cause}"));
        receipt(false);
    }
}
