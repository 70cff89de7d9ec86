//! The harness-hook seam: one short process for each event.
//!
//! The processes of one harness session share an in-flight file. Each locks it, resumes the session as
//! recovery would, adds its event, commits, and unlocks it for the next. There is no observer thread.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::hook_changes::{Comparer, Intent};
use crate::changes::{self, WatchedTrees};
use crate::format::{EndReason, Fields, Key, OpenRows, Seam};
use crate::json::{Canon, Digest, Value};
use crate::ledger::inflight::{self, ReplayError, SaveError, SessionOwner};
use crate::ledger::missed::{MarkerId, MarkerOrigin, Missed};
use crate::ledger::names;
use crate::ledger::write::recover::{Claim, Recovery};
use crate::ledger::write::{Blocked, End, SessionLog};
use crate::os::clock;
use crate::protocol::harness::{
    Harness, HookEvent, HookEventKind, HookInput, HookMemory, HookSession, Step, is_name, spelled,
};
use crate::protocol::{Moment, Output, Protocol};
use crate::recorder::{
    ChosenLedger, NewSession, Settings, Unstored, UnusableLedger, observe_unread, place, start_shipper,
    store_sealed,
};

/// How long to wait for the other hooks of the session. `wrap` has the harness wait ten seconds for most events.
const SESSION_TIMEOUT: Duration = Duration::from_secs(8);
/// How long to wait for other hooks at an interrupt or the session's end, where the harness allows three seconds.
const BRIEF_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long to wait for the ledger before the rows are left to the next event.
const LEDGER_TIMEOUT: Duration = Duration::from_millis(100);
/// How long to wait for the ledger at the session's end, when no event follows.
const LAST_TIMEOUT: Duration = Duration::from_millis(900);
/// How long to spend on closing the sessions of dead recorders.
const RECOVERY_TIME: Duration = Duration::from_millis(300);
/// How long to spend on reading a file that is due for rotation: at a session's start or end, and at any other event.
const ROTATION_TIME: Duration = Duration::from_millis(300);
const BRIEF_ROTATION_TIME: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error(
        "the event on standard input has no session_id; this command is for a harness's hooks, which `wrap --hooks` installs"
    )]
    NoSession,
    #[error("{0}; give --ledger a writable file")]
    UnusableLedger(#[from] UnusableLedger),
    #[error("the event was not recorded: {0}; check the ledger's folder and disk")]
    NotRecorded(#[from] NotRecorded),
    #[error("the event waits beside the ledger, which cannot be written: {0}; check its folder and disk")]
    Waiting(io::Error),
    #[error("the event is over --max-frame, and was only counted; raise that limit")]
    Oversize,
    #[error("{0}. The event was recorded without them")]
    Unstored(#[from] Unstored),
}

impl HookError {
    fn leaves_no_trace(&self) -> bool {
        matches!(self, Self::NoSession | Self::UnusableLedger(_) | Self::NotRecorded(_))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum NotRecorded {
    #[error("another hook holds the session's lock")]
    SessionLocked,
    #[error(transparent)]
    Replay(#[from] ReplayError),
    #[error(transparent)]
    Save(#[from] SaveError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// One event, and how it came.
pub struct Delivery<'a> {
    pub event: HookEvent<'a>,
    pub harness: &'a dyn Harness,
    /// Stands for the handler that the harness ran. Two handlers that get the same events differ in it.
    pub handler: &'a str,
    /// The event is over `--max-frame`, and may have only its outline.
    pub is_oversize: bool,
}

/// Records an event. If a message or a call is lost instead, a marker says so.
pub fn record(settings: &Settings, delivery: Delivery) -> Result<(), HookError> {
    let source = source_of(settings, delivery.harness, &delivery.event);
    let id = marker_id(&delivery.event);
    let recorded = source
        .conversation
        .ok_or(HookError::NoSession)
        .and_then(|conversation| try_record(settings, delivery, conversation, &source));
    if let (Err(error), Some(id)) = (&recorded, id)
        && error.leaves_no_trace()
    {
        declare_lost(settings, &source, id);
    }
    recorded
}

fn source_of(settings: &Settings, harness: &dyn Harness, event: &HookEvent) -> MarkerOrigin {
    settings.source(Seam::Hook, harness.name(), event.session_id.map(|id| Canon::default().digest(id)))
}

/// `None` for an event that would have had no row of its own. Both events of a call have the same, if the call has an id.
fn marker_id(event: &HookEvent) -> Option<MarkerId> {
    let HookEventKind::Step(step) = &event.kind else { return None };
    let call_id = match step {
        Step::Before(call) | Step::After { call, .. } => call.id,
        _ if step.only_settles() && !step.has_payload() => return None,
        _ => None,
    };
    let of_call =
        |id: Value| Some(MarkerId::from_be_bytes(*Digest::of_bytes(id.raw()).hash().first_chunk()?));
    Some(call_id.and_then(of_call).unwrap_or_else(rand::random))
}

/// Declares an event that the caller will not try to record.
pub fn declare_unrecorded(settings: &Settings, harness: &dyn Harness, event: &HookEvent) {
    if let Some(id) = marker_id(event) {
        declare_lost(settings, &source_of(settings, harness, event), id);
    }
}

/// Declares an event of which nothing is known but its harness.
pub fn declare_unread(settings: &Settings, harness: &dyn Harness) {
    declare_lost(settings, &settings.source(Seam::Hook, harness.name(), None), rand::random());
}

/// Leaves a marker of one lost event, which the next recovery declares in the ledger.
fn declare_lost(settings: &Settings, source: &MarkerOrigin, id: MarkerId) {
    if let Some(ledger) = settings.requested_ledger() {
        source.leave_marker(&ledger.path, Missed::Rows(1), id);
    }
}

fn try_record(
    settings: &Settings,
    Delivery { event, harness, handler, is_oversize }: Delivery,
    conversation: Digest,
    source: &MarkerOrigin,
) -> Result<(), HookError> {
    let name =
        inflight::hook_name(&Digest::of_bytes(format!("{} {conversation}", harness.name()).as_bytes()));
    let only_settles = match &event.kind {
        HookEventKind::SessionStart | HookEventKind::SessionRestart => false,
        HookEventKind::SessionEnd => true,
        HookEventKind::Step(step) => step.only_settles(),
    };
    // Choosing a ledger makes it, and the end of a session that never began must leave no trace.
    if only_settles
        && !settings.possible_ledgers().any(|ledger| names::inflight(&ledger.path, &name).exists())
    {
        return Ok(());
    }
    let ledger = settings.choose_ledger(source)?;
    let mut subject = Fields::default();
    subject.digest(Key::HarnessSessionDigest, &conversation);
    let place = spelled(event.origin.directory).and_then(|directory| place::locate(directory.as_ref()));
    place.iter().for_each(|place| place.add_to(&mut subject));
    // A harness may name the model only when its session starts.
    if matches!(event.kind, HookEventKind::SessionStart | HookEventKind::SessionRestart) {
        subject.string(Key::Model, event.origin.model.filter(|model| is_name(*model)));
    }
    let is_brief =
        matches!(event.kind, HookEventKind::SessionEnd | HookEventKind::Step(Step::Interrupt { .. }));
    let hook = Hook {
        settings,
        harness,
        comparer: Comparer {
            settings,
            ledger: ledger.location.path.clone(),
            conversation,
            place: place.clone(),
            time: clock::now(),
            began: Instant::now(),
            is_brief,
        },
        inflight_path: names::inflight(&ledger.location.path, &name),
        ledger,
        new_session: NewSession::new(Seam::Hook, harness.name().into(), subject),
        lock_timeout: if is_brief { BRIEF_TIMEOUT } else { SESSION_TIMEOUT },
    };
    let recorded = match event.kind {
        HookEventKind::SessionStart => hook.on_start(false),
        HookEventKind::SessionRestart => hook.on_start(true),
        HookEventKind::SessionEnd => hook.on_end(),
        HookEventKind::Step(step) => {
            let is_oversize = is_oversize && step.has_payload();
            let HookEvent { session_id, origin, .. } = event;
            hook.on_step(HookInput {
                step,
                origin,
                harness,
                session_id,
                conversation,
                place,
                handler,
                is_oversize,
            })
        }
    };
    if settings.ships {
        start_shipper(&hook.ledger.location.path);
    }
    recorded
}

struct Hook<'a> {
    settings: &'a Settings,
    harness: &'a dyn Harness,
    comparer: Comparer<'a>,
    ledger: ChosenLedger,
    inflight_path: PathBuf,
    /// What to begin if no session is open.
    new_session: NewSession,
    /// How long to wait for the session's lock.
    lock_timeout: Duration,
}

/// What a session keeps in its in-flight file from one event to the next.
#[derive(Serialize)]
struct SeamState<'a> {
    #[serde(flatten)]
    memory: &'a HookMemory,
    #[serde(flatten)]
    trees: WatchedTrees,
}

impl Hook<'_> {
    fn on_start(&self, is_restart: bool) -> Result<(), HookError> {
        if is_restart && let Some((log, open_rows)) = self.claim(true)?.and_then(Claim::resume) {
            self.end(log, open_rows, EndReason::HarnessRestart)?;
        }
        let is_pin_due = self.add(self.current_session()?, None)?;
        self.close_abandoned_sessions();
        self.rotate(ROTATION_TIME);
        self.pin(is_pin_due || is_restart);
        Ok(())
    }

    fn on_end(&self) -> Result<(), HookError> {
        if let Some((log, open_rows)) = self.claim(false)?.and_then(Claim::resume) {
            self.end(log, open_rows, EndReason::HarnessEnd)?;
        }
        self.close_abandoned_sessions();
        self.rotate(ROTATION_TIME);
        self.pin(true);
        Ok(())
    }

    fn on_step(&self, input: HookInput) -> Result<(), HookError> {
        let is_oversize = input.is_oversize;
        let holds_up_a_tool = matches!(input.step, Step::Before(_));
        let ends_turn = matches!(input.step, Step::TurnEnd(_));
        let session = if input.step.only_settles() {
            // The session may have ended since its file was seen, and this event must not begin another.
            let open = self.claim(false)?.and_then(Claim::resume).filter(|(log, _)| !log.is_ended());
            let Some(session) = open else { return Ok(()) };
            session
        } else {
            self.current_session()?
        };
        let is_pin_due = self.add(session, Some(input))?;
        if ends_turn {
            self.close_abandoned_sessions();
        }
        if !holds_up_a_tool {
            self.rotate(BRIEF_ROTATION_TIME);
        }
        self.pin(is_pin_due);
        if is_oversize { Err(HookError::Oversize) } else { Ok(()) }
    }

    /// Locks and reads the session's in-flight file. `None` if there is none, and `create` is false.
    fn claim(&self, create: bool) -> Result<Option<Claim>, NotRecorded> {
        match Claim::take(&self.ledger.location, &self.inflight_path, create, self.lock_timeout)? {
            None if create || self.inflight_path.exists() => Err(NotRecorded::SessionLocked),
            claim => Ok(claim),
        }
    }

    /// The open session, or else a new one.
    fn current_session(&self) -> Result<(SessionLog, OpenRows), NotRecorded> {
        loop {
            let claim = self.claim(true)?.ok_or(NotRecorded::SessionLocked)?;
            if !claim.has_session() {
                let mut log = claim.begin(self.new_session.header(self.settings, SessionOwner::Harness));
                self.new_session.add_begin_row(self.settings, &self.ledger, &mut log);
                log.set_between_turns(true);
                return Ok((log, OpenRows::default()));
            }
            match claim.resume() {
                // An earlier hook ended this session, and was stopped before it could remove the file.
                Some((log, open_rows)) if log.is_ended() => {
                    self.end(log, open_rows, EndReason::HarnessRestart)?
                }
                Some(session) => return Ok(session),
                None => {}
            }
        }
    }

    /// Adds a step, if there is one, and commits. Returns whether `--auto-pin` is due.
    fn add(
        &self,
        (mut log, open_rows): (SessionLog, OpenRows),
        input: Option<HookInput>,
    ) -> Result<bool, HookError> {
        let (mut protocol, mut trees, mut out) = self.resume_protocol(&log, open_rows);
        if let Some(input) = input {
            if !matches!(input.step, Step::ConfigChange { .. } | Step::Reply(_)) {
                log.set_between_turns(matches!(input.step, Step::TurnEnd(_) | Step::Interrupt { .. }));
            }
            let intent = self.settings.changes.then(|| Intent::of_step(&input, protocol.call_count() + 1));
            protocol.handle_input(input, &mut out);
            if let Some(intent) = intent {
                self.comparer.compare(intent, log.session_id(), &protocol, &mut trees, &mut out);
            }
        }
        let stored = store_sealed(&mut out, self.settings.recipients.as_ref(), &mut log);
        log.add(&mut out.rows, out.gaps);
        log.set_seam_state(&SeamState { memory: protocol.memory(), trees });

        let rows_before = log.rows_in_ledger();
        let deadline = Instant::now() + LEDGER_TIMEOUT;
        let result = log.commit_until(protocol.open_rows(), || Instant::now() >= deadline);
        if let (Err(Blocked::Unsaved), Err(error)) = (&result.ledger, result.inflight) {
            return Err(NotRecorded::Save(error).into());
        }
        let auto_pin = self.settings.auto_pin.as_ref();
        let is_pin_due = auto_pin.is_some_and(|auto_pin| auto_pin.is_due(rows_before, log.rows_in_ledger()));
        let is_full = log.is_full();
        log.close().map_err(HookError::Waiting)?;
        match result.ledger {
            _ if is_full => Err(HookError::Waiting(io::Error::other("too many rows are waiting for it"))),
            Err(Blocked::Io(error)) if self.settings.fail_closed => Err(HookError::Waiting(error)),
            _ => Ok(stored.map(|()| is_pin_due)?),
        }
    }

    /// Ends a session, and frees the name of its in-flight file for the next.
    fn end(&self, mut log: SessionLog, open_rows: OpenRows, reason: EndReason) -> Result<(), NotRecorded> {
        let (mut protocol, mut trees, mut out) = self.resume_protocol(&log, open_rows);
        if !log.is_ended() {
            protocol.finish(reason, &mut out);
            if !trees.is_empty() {
                let intent = Intent::of_session_end(reason, self.harness, !out.rows.is_empty());
                self.comparer.compare(intent, log.session_id(), &protocol, &mut trees, &mut out);
                // The session's end declares a list that could not be stored.
                let _ = store_sealed(&mut out, self.settings.recipients.as_ref(), &mut log);
            }
            log.add(&mut out.rows, out.gaps);
            log.end(&End::new(reason));
        }
        let deadline = Instant::now() + LAST_TIMEOUT;
        let result = log.commit_until(protocol.open_rows(), || Instant::now() >= deadline);
        if result.ledger.is_err() {
            result.inflight?;
            // Under the session's own id, the file looks like a dead recorder's, and anybody will recover it.
            let own_name = names::inflight(&self.ledger.location.path, log.session_id());
            std::fs::rename(&self.inflight_path, own_name)?;
        }
        Ok(log.close()?)
    }

    fn resume_protocol(&self, log: &SessionLog, open_rows: OpenRows) -> (HookSession, WatchedTrees, Output) {
        let mut out = Output::new(self.settings.payloads);
        out.now = Moment::from_wall_clock(clock::now());
        out.gaps = log.gaps();
        (HookSession::resume(open_rows, log.finished_calls(), log.seam_state()), log.seam_state(), out)
    }

    /// Only a session's start and end, and a turn's end, do this, so that a tool never waits for it.
    fn close_abandoned_sessions(&self) {
        let deadline = Instant::now() + RECOVERY_TIME;
        let is_late = || Instant::now() >= deadline;
        let (location, own_file) = (&self.ledger.location, &self.inflight_path);
        for failure in
            (Recovery { location, own_file, observe: observe_unread, give_up: &is_late }).run_if_due()
        {
            self.settings.diagnostics.emit(failure);
        }
        if self.settings.changes {
            changes::remove_abandoned();
        }
    }

    fn rotate(&self, time: Duration) {
        if let Some(when) = self.settings.rotate {
            let deadline = Instant::now() + time;
            let is_late = || Instant::now() >= deadline;
            when.rotate_if_due(&self.ledger.location, is_late, self.settings.diagnostics);
        }
    }

    fn pin(&self, is_due: bool) {
        let location = &self.ledger.location;
        if let Some(auto_pin) = self.settings.auto_pin_for(location)
            && is_due
            && let Some(pinner) = auto_pin.start(location.path.clone(), self.settings.diagnostics)
        {
            pinner.finish();
        }
    }
}
