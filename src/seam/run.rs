//! `run`: an agent as a child process, with a gateway for each of its base URLs.
//!
//! The agent keeps the terminal and the standard streams. This process passes signals on, and ends as the agent does.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::EXIT_RECORDER_FAILED;
use super::child::{OBEYS_WITHIN, end_of, spawn_failure};
use super::http::{Dialect, Gateway, Options, Port};
use crate::command::redact;
use crate::diagnostics::Diagnostics;
use crate::format::{EndReason, Key};
use crate::ledger::write::End;
use crate::os::process::{Invocation, ProcessEvent, Server, Signals};
use crate::recorder::{AfterKill, Recorder, Settings};
use crate::seam::RecorderError;

/// After `--fail-closed` has held something back, the agent gets SIGTERM, this long, and SIGKILL.
const ESCALATION: Duration = Duration::from_secs(2);

enum Event {
    Process(ProcessEvent),
    Refused,
}

/// Records an agent, and returns the exit code to end with. `invocation` gets the URL of each gateway.
pub fn record(
    settings: &Settings,
    label: String,
    gateways: Vec<Options>,
    invocation: impl FnOnce(&[String]) -> io::Result<Invocation>,
) -> Result<i32, RecorderError> {
    // From here on a signal waits to be passed on, and cannot cut the record short.
    let signals = Signals::hold();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let context = runtime.enter();
    let bind = |options| Port::bind(options, Gateway::SCOPE, settings.diagnostics);
    let ports = gateways.into_iter().map(bind).collect::<Result<Vec<_>, _>>()?;
    let Invocation { command, variables, temporary_file } =
        invocation(&ports.iter().map(|port| port.url.clone()).collect::<Vec<_>>())?;
    let program = command.first().map(|program| program.to_string_lossy()).unwrap_or_default();

    let mut session = Port::session(&ports, Gateway::SEAM);
    session.label = label;
    // The agent's arguments often hold a prompt, which is a payload.
    session.subject.json(Key::Command, &redact::command(&[&program]).words.into(), false);
    let protocol = Gateway::protocol(settings.max_frame);
    let model_calls = protocol.counter();
    let recorder = Recorder::start(session.open(settings, AfterKill::MayLoseCalls)?, settings, protocol)?;
    // The agent is started before any port is served, since serving raises the limit on open files that it inherits.
    let mut agent = match Server::spawn_attached(&command, &variables, &signals) {
        Ok(agent) => agent,
        Err(error) => return Ok(spawn_failure(&program, &error, Some(recorder), settings.diagnostics)),
    };
    agent.settle();
    let (sender, events) = mpsc::unbounded_channel();
    for port in ports {
        let sender = sender.clone();
        let on_refusal = Arc::new(move || _ = sender.send(Event::Refused));
        port.serve::<Gateway>(recorder.queue.clone(), on_refusal, settings)?;
    }
    agent.report_to(signals, move |event| _ = sender.send(Event::Process(event)))?;

    let (status, end) = runtime.block_on(supervise(&mut agent, events))?;
    let was_refused = end.reason == EndReason::FailClosed;
    recorder.finish(end);
    drop(temporary_file);
    drop(context);
    runtime.shutdown_background();
    if model_calls.load(Relaxed) == 0 {
        settings.diagnostics.emit(
            "warning: no model traffic came through the gateway. If the agent did ask a model, it has another base URL; \
             give that to `gateway --upstream`",
        );
    }
    Ok(if was_refused { EXIT_RECORDER_FAILED } else { agent.mirror(status) })
}

/// Runs a command without a gateway or a session, and returns the exit code to end with.
pub fn pass_on(command: &[OsString], diagnostics: Diagnostics) -> Result<i32, RecorderError> {
    let signals = Signals::hold();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let program = command.first().map(|program| program.to_string_lossy()).unwrap_or_default();
    let mut agent = match Server::spawn_attached(command, &[], &signals) {
        Ok(agent) => agent,
        Err(error) => return Ok(spawn_failure::<()>(&program, &error, None, diagnostics)),
    };
    let (sender, events) = mpsc::unbounded_channel();
    agent.report_to(signals, move |event| _ = sender.send(Event::Process(event)))?;
    let (status, _) = runtime.block_on(supervise(&mut agent, events))?;
    Ok(agent.mirror(status))
}

async fn supervise(
    agent: &mut Server,
    mut events: UnboundedReceiver<Event>,
) -> io::Result<(ExitStatus, End)> {
    let mut stop_signal = None;
    let mut kill_at = None;
    let mut was_refused = false;
    let status = loop {
        let event = match kill_at {
            Some(deadline) => tokio::time::timeout_at(deadline, events.recv()).await.ok().flatten(),
            None => Some(events.recv().await.ok_or(io::ErrorKind::BrokenPipe)?),
        };
        match event {
            Some(Event::Process(ProcessEvent::ServerChanged)) => match agent.try_wait()? {
                Some(status) => break status,
                None => agent.stop_with_it(),
            },
            Some(Event::Process(ProcessEvent::Signal { number, asks_to_stop })) => {
                stop_signal = asks_to_stop.then(|| (number, Instant::now())).or(stop_signal);
                agent.forward(number);
            }
            Some(Event::Refused) if was_refused => {}
            Some(Event::Refused) => {
                was_refused = true;
                kill_at = Some(tokio::time::Instant::now() + ESCALATION);
                agent.terminate();
            }
            None => {
                kill_at = None;
                agent.kill();
            }
        }
    };
    let signal = stop_signal.filter(|(_, at)| at.elapsed() < OBEYS_WITHIN).map(|(number, _)| number);
    Ok((status, end_of(status, signal, was_refused)))
}
