//! Watches over the server from the main thread, which outlives it.

use std::io;
use std::process::ExitStatus;
use std::sync::mpsc;
use std::thread::Builder;
use std::time::{Duration, Instant};

use super::relay::Relay;
use crate::os::process::{ProcessEvent, Server, Signals, Wire};
use crate::protocol::Side;

/// How long a grandchild that holds the server's stdout is waited for.
const GRACE: Duration = Duration::from_millis(500);
/// The end of the server's output usually means that it is exiting. The client learns of it no later than
/// this, and otherwise from our own exit, when the record is whole.
const EXIT_FOLLOWS: Duration = Duration::from_millis(30);
/// After a refused frame the server gets EOF, then this long, SIGTERM, this long again, and SIGKILL.
const ESCALATION: Duration = Duration::from_secs(1);
/// An exit this soon after a signal to stop is put down to that signal.
const OBEYS_WITHIN: Duration = Duration::from_secs(10);
/// Work that need not compete with the server's start waits this long.
const SETTLED: Duration = Duration::from_millis(20);

enum ServerEvent {
    Process(ProcessEvent),
    /// The server's output has all been delivered. Dropping the wire gives the client EOF.
    OutputEnded(Wire),
    Refused,
}

pub struct ServerExit {
    pub status: ExitStatus,
    /// The signal to stop that the server obeyed.
    pub signal: Option<i32>,
    pub refused: bool,
    server: Server,
    _output: Option<Wire>,
}

impl ServerExit {
    /// Ends as the server did, or returns the code to do that with.
    pub fn mirror(self) -> i32 {
        self.server.mirror(self.status)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Settle,
    CloseOutput,
    Terminate,
    Kill,
    EndOutput,
    GiveUp,
}

/// Starts the relays, and returns when the server has exited and its output is delivered.
pub fn supervise(
    mut server: Server,
    [mut input, mut output]: [Wire; 2],
    relay: Relay,
    signals: Signals,
) -> io::Result<ServerExit> {
    let (sender, events) = mpsc::channel();
    let (up, up_sender, down_sender) = (relay.clone(), sender.clone(), sender.clone());
    Builder::new().name("to-server".into()).spawn(move || {
        // The refusal must be known before the server can exit on its EOF.
        up.run(Side::Client, &mut input).or_else(|_| up_sender.send(ServerEvent::Refused))
    })?;
    Builder::new().name("to-client".into()).spawn(move || {
        let _ = relay.run(Side::Server, &mut output);
        output.close_source();
        down_sender.send(ServerEvent::OutputEnded(output))
    })?;
    server.report_to(signals, move |event| _ = sender.send(ServerEvent::Process(event)))?;

    let (mut status, mut signal, mut refused) = (None, None::<(i32, Instant)>, false);
    let (mut delivered, mut output) = (false, None);
    let after = |delay, timer| (Instant::now() + delay, timer);
    let mut timers = vec![after(SETTLED, Timer::Settle)];
    loop {
        if let Some(status) = status.filter(|_| delivered) {
            return Ok(ServerExit {
                status,
                signal: signal.map(|(number, _)| number),
                refused,
                server,
                _output: output,
            });
        }
        timers.sort_unstable_by(|a, b| b.cmp(a));
        let event = match timers.last() {
            Some((due, _)) => events.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
            None => Some(events.recv().map_err(io::Error::other)?),
        };
        match event {
            Some(ServerEvent::Process(ProcessEvent::ServerChanged)) if status.is_none() => {
                status = server.try_wait()?;
                if status.is_some() {
                    signal = signal.filter(|(_, at)| at.elapsed() < OBEYS_WITHIN);
                    timers.push(after(GRACE, Timer::EndOutput));
                    // A client that has asked for an end may never read the rest.
                    timers.extend(signal.map(|_| after(2 * GRACE, Timer::GiveUp)));
                }
            }
            Some(ServerEvent::Process(ProcessEvent::ServerChanged)) => {}
            Some(ServerEvent::Process(ProcessEvent::Signal { number, asks_to_stop: stops })) => {
                signal = stops.then(|| (number, Instant::now())).or(signal);
                match status {
                    None => server.forward(number),
                    Some(_) => timers.extend(stops.then(|| after(GRACE, Timer::GiveUp))),
                }
            }
            Some(ServerEvent::OutputEnded(wire)) => {
                (delivered, output) = (true, Some(wire));
                timers.push(after(EXIT_FOLLOWS, Timer::CloseOutput));
            }
            Some(ServerEvent::Refused) => {
                refused = true;
                timers.extend([after(ESCALATION, Timer::Terminate), after(2 * ESCALATION, Timer::Kill)]);
            }
            None => match timers.pop().map(|(_, timer)| timer) {
                Some(Timer::Settle) if status.is_none() => server.settle(),
                Some(Timer::CloseOutput) => output = None,
                Some(Timer::Terminate) if status.is_none() => server.terminate(),
                Some(Timer::Kill) if status.is_none() => server.kill(),
                Some(Timer::EndOutput) => server.end_output(),
                Some(Timer::GiveUp) => delivered = true,
                _ => {}
            },
        }
    }
}
