//! `--auto-pin`: pins a ledger as it grows, off the traffic path.
//!
//! One thread signs and another talks to the witnesses, so a slow witness delays neither traffic nor pins.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crate::evidence::{Depth, PinError, Pinning, SignedHead};
use crate::terminal::warn;

/// Leaves time, within the minute, for the pin itself.
const LONGEST_UNPINNED: Duration = Duration::from_secs(50);
/// How long the exit waits for the witnesses, and for another process that is pinning.
pub const PATIENCE: Duration = Duration::from_millis(800);

#[derive(Clone, Debug)]
pub struct AutoPin {
    pub every: u64,
    pub pinning: Pinning,
}

enum Cue {
    /// There are unpinned rows.
    Soon,
    Now,
}

pub struct Pinner {
    every: u64,
    rows: u64,
    cues: mpsc::Sender<Cue>,
    thread: JoinHandle<()>,
}

/// Says each kind of thing once.
#[derive(Clone, Default)]
struct Complaints(Arc<Mutex<HashSet<String>>>);

impl Complaints {
    fn once(&self, kind: String, message: impl std::fmt::Display) {
        if self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(kind) {
            warn(format_args!("--auto-pin: {message}"));
        }
    }

    fn of(&self, error: &PinError) {
        self.once(format!("{:?}", std::mem::discriminant(error)), error);
    }
}

impl AutoPin {
    pub fn start(&self, ledger: PathBuf) -> Option<Pinner> {
        let ((cues, receiver), pinning) = (mpsc::channel(), self.pinning.clone());
        let thread = Builder::new().name("pin".into()).spawn(move || sign(&pinning, &ledger, &receiver));
        let thread =
            thread.inspect_err(|error| warn(format_args!("--auto-pin cannot start: {error}"))).ok()?;
        Some(Pinner { every: self.every, rows: 0, cues, thread })
    }
}

impl Pinner {
    /// Notes how many rows the session has in the ledger.
    pub fn written(&mut self, rows: u64) {
        let before = std::mem::replace(&mut self.rows, rows);
        if rows > before {
            let _ =
                self.cues.send(if rows / self.every > before / self.every { Cue::Now } else { Cue::Soon });
        }
    }

    /// Pins once more, and waits for that.
    pub fn finish(self) {
        drop(self.cues);
        let _ = self.thread.join();
    }
}

fn sign(pinning: &Pinning, ledger: &std::path::Path, cues: &mpsc::Receiver<Cue>) {
    let (complaints, mut due) = (Complaints::default(), None::<Instant>);
    let ((to_witnesses, head), (running, stopped)) = (mpsc::channel(), mpsc::channel::<()>());
    if pinning.policy.is_some() {
        // The pin itself is in the file by the time that the witnesses have answered.
        let (pinning, complaints) = (Pinning { pin_file: None, ..pinning.clone() }, complaints.clone());
        let _ =
            Builder::new().name("cosign".into()).spawn(move || cosign(&pinning, &head, &complaints, running));
    } else {
        drop((head, running));
    }
    loop {
        let cue = match due {
            Some(due) => cues.recv_timeout(due.saturating_duration_since(Instant::now())),
            None => cues.recv().map_err(RecvTimeoutError::from),
        };
        let later = Instant::now() + LONGEST_UNPINNED;
        if matches!(cue, Ok(Cue::Soon)) && due.is_none_or(|due| due > Instant::now()) {
            due.get_or_insert(later);
            continue;
        }
        // This pin covers all that has been written by now. If the session has ended, it is the last.
        let is_last = std::iter::repeat_with(|| cues.try_recv()).find_map(Result::err)
            == Some(mpsc::TryRecvError::Disconnected);
        let pinned = pinning
            .check_and_sign(ledger, Depth::NewRows)
            .and_then(|head| pinning.publish(&head).map(|()| head));
        due = pinned.as_ref().err().map(|_| later);
        match pinned {
            Ok(head) => drop(to_witnesses.send(head)),
            Err(error) => complaints.of(&error),
        }
        if is_last {
            break;
        }
    }
    drop(to_witnesses);
    if stopped.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
        warn("--auto-pin: a witness did not answer before the exit; the next pin asks it again");
    }
}

fn cosign(
    pinning: &Pinning,
    head: &mpsc::Receiver<SignedHead>,
    complaints: &Complaints,
    _running: mpsc::Sender<()>,
) {
    while let Ok(first) = head.recv() {
        let mut newest = head.try_iter().last().unwrap_or(first);
        let outcome =
            pinning.cosign(&mut newest).and_then(|cosigned| pinning.publish(&newest).map(|()| cosigned));
        let cosigned = outcome.inspect_err(|error| complaints.of(error)).ok().flatten().unwrap_or_default();
        for (name, why) in cosigned.missed {
            complaints.once(
                format!("missed {name}"),
                format_args!("witness {name} did not cosign: {why}; the next pin asks it again"),
            );
        }
        for (name, divergence) in cosigned.refused {
            complaints.once(
                format!("refused {name}"),
                format_args!("witness {name} refuses: the ledger was {divergence}; run verify --trust"),
            );
        }
    }
}
