//! The harness-hook seam: one short process for each event.
//!
//! The processes of one harness session share an in-flight file. Each locks it, takes the session over as
//! recovery would, adds its event, and hands the session back.

use std::io;
use std::time::{Duration, Instant};

use crate::format::{EndReason, Fields, Key, Seam};
use crate::json::{Canon, Digest, ScanError, Scanner, strip_bom};
use crate::ledger::inflight;
use crate::ledger::write::Blocked;
use crate::ledger::write::recover::{self, Claim, ResumedSession};
use crate::os::clock;
use crate::protocol::harness::event::{HookEvent, MissingField, What};
use crate::protocol::mcp::Observer;
use crate::protocol::{Moment, Output, Side};
use crate::recorder::Settings;
use crate::recorder::begin::{Chosen, Unusable};

/// How long to wait for the other hooks of the session. The handler that `wrap` installs has ten seconds.
const TURN_PATIENCE: Duration = Duration::from_secs(8);
/// How long to wait for the ledger before the rows are left to the next event, and at the session's end.
const LEDGER_PATIENCE: Duration = Duration::from_millis(100);
const LAST_PATIENCE: Duration = Duration::from_millis(900);
/// How many finished calls are remembered, to know an event that a second copy of the handler reports again.
const RECENT_CALLS: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error(
        "the event on standard input is {0}; this command is for a harness's hooks, which `wrap --hooks` installs"
    )]
    NotJson(#[from] ScanError),
    #[error(transparent)]
    MissingField(#[from] MissingField),
    #[error("{0}; give --ledger a writable file")]
    Unusable(#[from] Unusable),
    #[error("the event was not recorded: {0}; check the ledger's folder and disk")]
    Io(#[from] io::Error),
    #[error("the event is over --max-frame, and was only counted; raise that limit")]
    Oversize,
}

/// Whether failing to record `input` lets a call run unrecorded. What cannot be read might.
pub fn announces_call(input: &[u8]) -> bool {
    let mut scanner = Scanner::default();
    let Ok(event) = scanner.scan(strip_bom(input)) else { return true };
    event.get("cursor_version").is_none()
        && event.get("hook_event_name").is_none_or(|name| name.is("PreToolUse"))
}

pub fn record(settings: &Settings, harness: &str, input: &[u8]) -> Result<(), HookError> {
    crate::os::signal::survive_size_limit();
    let mut scanner = Scanner::default();
    let Some(event) = HookEvent::of(scanner.scan(strip_bom(input))?)? else { return Ok(()) };
    let harness_session = Canon::default().digest(event.session);
    let name = inflight::hook_name(&Digest::of_bytes(format!("{harness} {harness_session}").as_bytes()));
    // An end with no session open must not so much as make the ledger.
    if matches!(event.what, What::End)
        && !settings.ledgers().any(|ledger| inflight::path(&ledger.path, &name).exists())
    {
        return Ok(());
    }
    let hook = Hook { settings, harness, harness_session, chosen: settings.choose_ledger()?, name };
    let is_oversize = input.len() > settings.max_frame;
    let (before, after) = hook.apply(event.what, is_oversize)?;

    let (location, deadline) = (&hook.chosen.location, Instant::now() + 3 * LEDGER_PATIENCE);
    let own_file = inflight::path(&location.path, &hook.name);
    for failure in recover::close_abandoned(location, &own_file, &|| Instant::now() >= deadline) {
        settings.diagnostics.emit(failure);
    }
    let is_due = |auto_pin: &crate::recorder::AutoPin| {
        matches!(event.what, What::End | What::Start { restarts: true }) || auto_pin.is_due(before, after)
    };
    if let Some(pinner) = settings
        .auto_pin_for(location)
        .filter(is_due)
        .and_then(|auto_pin| auto_pin.start(location.path.clone(), settings.diagnostics))
    {
        pinner.finish();
    }
    if is_oversize { Err(HookError::Oversize) } else { Ok(()) }
}

struct Hook<'a> {
    settings: &'a Settings,
    harness: &'a str,
    harness_session: Digest,
    chosen: Chosen,
    name: String,
}

impl Hook<'_> {
    /// Returns the number of the session's rows in the ledger before the event, and after it.
    fn apply(&self, what: What, is_oversize: bool) -> io::Result<(u64, u64)> {
        let mut is_restart = matches!(what, What::Start { restarts: true });
        loop {
            let Some((mut session, is_new)) = self.take(!matches!(what, What::End))? else {
                return Ok((0, 0));
            };
            let before = session.log.rows_written();
            if matches!(what, What::End) {
                return finish(session, EndReason::HarnessEnd).map(|after| (before, after));
            }
            if session.log.is_ended() || (std::mem::take(&mut is_restart) && !is_new) {
                finish(session, EndReason::HarnessRestart)?;
                continue;
            }
            session.log.shed();
            let (mut log, now) = (session.log, clock::now());
            let mut observer = Observer::resume(self.settings.observe, log.finished_calls(), session.open);
            let is_repeat = match what {
                What::Before(id, ..) | What::After(id, ..) => {
                    remember(log.recent(), Canon::default().digest(id), matches!(what, What::After(..)))
                }
                _ => false,
            };
            let out = &mut Output::new(Moment::at(now), log.outbox());
            match what {
                _ if is_repeat => {}
                What::Before(..) if is_oversize => observer.oversize(Side::Client, out),
                What::After(..) if is_oversize => observer.oversize(Side::Server, out),
                What::Before(id, call) => observer.begin_call(id, call, out),
                What::After(id, call, ending, took) => observer.end_call(id, call, ending, took, out),
                What::Start { .. } | What::End => {}
            }
            let deadline = Instant::now() + LEDGER_PATIENCE;
            let reach = log.commit_until(&observer, || Instant::now() >= deadline);
            let (after, is_full) = (log.rows_written(), log.is_full());
            reach.inflight.and_then(|()| log.close())?;
            return match reach.ledger {
                _ if is_full => Err(io::Error::other("too many rows are waiting for the ledger")),
                Err(Blocked::Io(error)) if self.settings.fail_closed => Err(error),
                _ => Ok((before, after)),
            };
        }
    }

    /// Takes the session over, beginning one if there is none and `begin`. Also says whether it is new.
    fn take(&self, begin: bool) -> io::Result<Option<(ResumedSession, bool)>> {
        let location = &self.chosen.location;
        let path = inflight::path(&location.path, &self.name);
        let Some(claim) = Claim::take(location, &path, begin, TURN_PATIENCE)? else {
            return if path.exists() {
                Err(io::Error::other("another hook holds the session's lock"))
            } else {
                Ok(None)
            };
        };
        let is_new = claim.is_empty();
        let mut session =
            claim.session(|| begin.then(|| self.settings.header(Seam::Hook, self.harness.into())));
        if let Some(session) = session.as_mut().filter(|_| is_new) {
            let mut subject = Fields::default();
            subject.digest(Key::HarnessSessionDigest, &self.harness_session);
            self.settings.push_begin(&mut session.log, &subject, self.chosen.fell_back);
        }
        Ok(session.map(|session| (session, is_new)))
    }
}

/// Whether the call has finished already. If not, and `finishes`, it is remembered.
fn remember(recent: &mut Vec<String>, id: Digest, finishes: bool) -> bool {
    let id = hex::encode(&id.hash()[..8]);
    let is_known = recent.contains(&id);
    if finishes && !is_known {
        recent.insert(0, id);
        recent.truncate(RECENT_CALLS);
    }
    is_known
}

/// Ends a session, and returns the number of its rows in the ledger.
fn finish(mut session: ResumedSession, reason: EndReason) -> io::Result<u64> {
    session.end(reason);
    let deadline = Instant::now() + LAST_PATIENCE;
    let reach = session.log.commit_until(&session.open, || Instant::now() >= deadline);
    let rows = session.log.rows_written();
    if reach.ledger.is_err() {
        // Under the session's own id, the file is anybody's to recover, and its name is free for the next run.
        let own = inflight::path(&session.log.location().path, session.log.header.common.id());
        reach.inflight.and_then(|()| std::fs::rename(session.log.inflight_path(), own))?;
    }
    session.log.close().map(|()| rows)
}
