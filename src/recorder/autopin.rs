//! `--auto-pin`: pins a ledger as it grows, off the traffic path.
//!
//! The pin thread signs, and the cosign thread talks to the witnesses. So a slow witness delays neither
//! traffic nor pins.

use std::collections::HashSet;
use std::fmt::Display;
use std::iter::repeat_with;
use std::mem::{Discriminant, discriminant};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crate::diagnostics::Diagnostics;
use crate::evidence::{Depth, PinError, Pinning, SignedHead};

/// A row is pinned within a minute. This leaves ten seconds of it for the pin itself.
const LONGEST_UNPINNED: Duration = Duration::from_secs(50);
/// How long the exit waits for the witnesses, and for another process that is pinning.
pub const PIN_TIMEOUT: Duration = Duration::from_millis(800);

#[derive(Clone, Debug)]
pub struct AutoPin {
    /// The number of rows from one pin to the next.
    pub every: u64,
    pub pinning: Pinning,
}

impl AutoPin {
    /// Whether a pin is due when a session's count of rows goes from `before` to `after`.
    pub fn is_due(&self, before: u64, after: u64) -> bool {
        after / self.every != before / self.every
    }

    /// Starts the pin thread. `None`, with a message, if that fails.
    pub fn start(self, ledger: PathBuf, diagnostics: Diagnostics) -> Option<Pinner> {
        let (requests, receiver) = mpsc::channel();
        let pinning = self.pinning.clone();
        let warnings = Warnings { given: Arc::default(), diagnostics };
        let run = move || pin_until_end(&pinning, &ledger, &receiver, &warnings);
        let thread = Builder::new().name("pin".into()).spawn(run);
        let thread =
            thread.inspect_err(|error| diagnostics.emit(format_args!("--auto-pin cannot start: {error}")));
        Some(Pinner { auto_pin: self, rows: 0, requests, thread: thread.ok()? })
    }
}

enum PinRequest {
    /// There are new rows, but fewer than `every`.
    Soon,
    Now,
}

/// The handle of a running pin thread.
pub struct Pinner {
    auto_pin: AutoPin,
    rows: u64,
    requests: mpsc::Sender<PinRequest>,
    thread: JoinHandle<()>,
}

impl Pinner {
    /// Tells the thread how many rows the session now has in the ledger.
    pub fn rows_in_ledger(&mut self, rows: u64) {
        let before = std::mem::replace(&mut self.rows, rows);
        if rows > before {
            let request = if self.auto_pin.is_due(before, rows) { PinRequest::Now } else { PinRequest::Soon };
            let _ = self.requests.send(request);
        }
    }

    /// Pins once more, and waits for that.
    pub fn finish(self) {
        drop(self.requests);
        let _ = self.thread.join();
    }
}

fn pin_until_end(
    pinning: &Pinning,
    ledger: &Path,
    requests: &mpsc::Receiver<PinRequest>,
    warnings: &Warnings,
) {
    let cosigner = Cosigner::start(pinning, warnings);
    let mut due: Option<Instant> = None;
    loop {
        let request = match due {
            Some(due) => requests.recv_timeout(due.saturating_duration_since(Instant::now())),
            None => requests.recv().map_err(RecvTimeoutError::from),
        };
        let next_due = Instant::now() + LONGEST_UNPINNED;
        if matches!(request, Ok(PinRequest::Soon)) && due.is_none_or(|due| due > Instant::now()) {
            due.get_or_insert(next_due);
            continue;
        }
        // The pin below covers every row written by now, so it answers the waiting requests too.
        let has_ended =
            repeat_with(|| requests.try_recv()).find_map(Result::err) == Some(TryRecvError::Disconnected);
        match pinning.pin_alone(ledger, Depth::NewRows) {
            Ok(head) => {
                due = None;
                if let Some(cosigner) = &cosigner {
                    let _ = cosigner.heads.send(head);
                }
            }
            Err(error) => {
                due = Some(next_due);
                warnings.pin_failed(&error);
            }
        }
        if has_ended {
            break;
        }
    }
    if let Some(cosigner) = cosigner {
        cosigner.finish(warnings);
    }
}

/// The handle of a running cosign thread.
struct Cosigner {
    heads: mpsc::Sender<SignedHead>,
    /// Gets a message when the thread is done. Unlike a join, this can be waited for with a timeout.
    done: mpsc::Receiver<()>,
}

impl Cosigner {
    /// `None` if there are no witnesses to ask.
    fn start(pinning: &Pinning, warnings: &Warnings) -> Option<Self> {
        pinning.policy.as_ref()?;
        // The pin thread appends to the pin file. This thread only adds signatures to the checkpoint.
        let pinning = Pinning { pin_file: None, ..pinning.clone() };
        let warnings = warnings.clone();
        let (heads, receiver) = mpsc::channel();
        let (done_sender, done) = mpsc::channel();
        let run = move || {
            while let Ok(head) = receiver.recv() {
                cosign(&pinning, receiver.try_iter().last().unwrap_or(head), &warnings);
            }
            done_sender.send(())
        };
        Builder::new().name("cosign".into()).spawn(run).ok()?;
        Some(Self { heads, done })
    }

    fn finish(self, warnings: &Warnings) {
        drop(self.heads);
        if self.done.recv_timeout(PIN_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            let message = "--auto-pin: a witness did not answer before the exit; the next pin asks it again";
            warnings.diagnostics.emit(message);
        }
    }
}

fn cosign(pinning: &Pinning, mut head: SignedHead, warnings: &Warnings) {
    let cosigned =
        match pinning.cosign(&mut head).and_then(|cosigned| pinning.publish(&head).map(|()| cosigned)) {
            Ok(cosigned) => cosigned.unwrap_or_default(),
            Err(error) => return warnings.pin_failed(&error),
        };
    for (name, why) in cosigned.missed {
        let message = format!("witness {name} did not cosign: {why}; the next pin asks it again");
        warnings.once(Topic::WitnessMissed(name), message);
    }
    for (name, divergence) in cosigned.refused {
        let message = format!("witness {name} refuses: the ledger was {divergence}; run verify --trust");
        warnings.once(Topic::WitnessRefused(name), message);
    }
}

/// Gives one warning on each topic, however many pins run into it.
#[derive(Clone)]
struct Warnings {
    given: Arc<Mutex<HashSet<Topic>>>,
    diagnostics: Diagnostics,
}

#[derive(PartialEq, Eq, Hash)]
enum Topic {
    PinFailed(Discriminant<PinError>),
    WitnessMissed(String),
    WitnessRefused(String),
}

impl Warnings {
    fn once(&self, topic: Topic, message: impl Display) {
        if self.given.lock().unwrap_or_else(PoisonError::into_inner).insert(topic) {
            self.diagnostics.emit(format_args!("--auto-pin: {message}"));
        }
    }

    fn pin_failed(&self, error: &PinError) {
        self.once(Topic::PinFailed(discriminant(error)), error);
    }
}
