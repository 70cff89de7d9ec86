//! Watches over the server from the main thread, until it has exited and its output is delivered.
//!
//! The relay threads and the thread that waits for signals send [`Event`]s here. The [`Supervisor`] handles those and
//! its own [`Timer`]s.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use super::relay::Relay;
use crate::os::process::{ProcessEvent, Server, Signals, Wire};
use crate::protocol::Side;
use crate::seam::child::OBEYS_WITHIN;

/// Set-up that would compete with the server's own start waits this long.
const SETTLE_DELAY: Duration = Duration::from_millis(20);
/// The longest that the server's EOF is kept from the client.
const EOF_DELAY: Duration = Duration::from_millis(30);
/// After the server's exit, how long to wait for a grandchild that holds its stdout, or for a client to read the rest.
const GRACE: Duration = Duration::from_millis(500);
/// The wait for a grandchild once the client has asked us to stop. Claude Code kills a server 400 ms after its SIGTERM,
/// and `session_end` must be written by then.
const GRACE_WHEN_STOPPING: Duration = Duration::from_millis(50);
/// After a refused frame the server gets EOF, then this long, SIGTERM, this long again, and SIGKILL.
const ESCALATION: Duration = Duration::from_secs(1);

pub struct ServerExit {
    pub status: ExitStatus,
    /// The signal to stop that the server obeyed.
    pub signal: Option<i32>,
    /// `--fail-closed` refused a frame, and that ended the session.
    pub refused: bool,
    pub server: Server,
    /// Keeps the client's EOF back while the session's last rows are written.
    _output: Option<Wire>,
}

enum Event {
    Process(ProcessEvent),
    /// The server's output has all been delivered. Dropping the wire gives the client EOF.
    OutputEnded(Wire),
    /// With `--fail-closed`, a client's frame could not be recorded.
    Refused,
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
pub fn supervise(server: Server, wires: [Wire; 2], relay: Relay, signals: Signals) -> io::Result<ServerExit> {
    let (sender, events) = mpsc::channel();
    start_relays(wires, relay, &sender)?;
    server.report_to(signals, move |event| _ = sender.send(Event::Process(event)))?;
    Supervisor::default().run(server, &events)
}

fn start_relays([mut input, mut output]: [Wire; 2], relay: Relay, events: &Sender<Event>) -> io::Result<()> {
    let to_server = relay.clone();
    let sender = events.clone();
    Builder::new().name("to-server".into()).spawn(move || {
        if to_server.run(Side::Client, &mut input).is_err() {
            let _ = sender.send(Event::Refused);
        }
        // Only now does the server get EOF. Any earlier, its exit could be handled before the refusal, and the
        // session would seem to have ended well.
        drop(input);
    })?;
    let sender = events.clone();
    Builder::new().name("to-client".into()).spawn(move || {
        let _ = relay.run(Side::Server, &mut output);
        // If the client has gone, the server's next write must fail as it would have without us.
        output.close_source();
        let _ = sender.send(Event::OutputEnded(output));
    })?;
    Ok(())
}

#[derive(Default)]
struct Supervisor {
    /// Set once the server has been reaped. It must get no signal after that, as its id may have been reused.
    status: Option<ExitStatus>,
    /// The last signal that asked this process to stop, and when it came.
    stop_signal: Option<(i32, Instant)>,
    refused: bool,
    /// The server's output has been delivered, or given up on.
    output_done: bool,
    /// The wire to the client after the server's EOF, while that EOF is kept back.
    held_output: Option<Wire>,
    /// The earliest is on top.
    timers: BinaryHeap<Reverse<(Instant, Timer)>>,
}

impl Supervisor {
    fn run(mut self, mut server: Server, events: &Receiver<Event>) -> io::Result<ServerExit> {
        self.set_timer(SETTLE_DELAY, Timer::Settle);
        loop {
            if let Some(status) = self.status
                && self.output_done
            {
                return Ok(ServerExit {
                    status,
                    signal: self.stop_signal.map(|(number, _)| number),
                    refused: self.refused,
                    server,
                    _output: self.held_output,
                });
            }
            let Some(&Reverse((due, timer))) = self.timers.peek() else {
                self.handle_event(events.recv().map_err(io::Error::other)?, &mut server)?;
                continue;
            };
            if let Ok(event) = events.recv_timeout(due.saturating_duration_since(Instant::now())) {
                self.handle_event(event, &mut server)?;
            } else {
                self.timers.pop();
                self.handle_timer(timer, &mut server);
            }
        }
    }

    fn set_timer(&mut self, delay: Duration, timer: Timer) {
        self.timers.push(Reverse((Instant::now() + delay, timer)));
    }

    fn handle_event(&mut self, event: Event, server: &mut Server) -> io::Result<()> {
        match event {
            Event::Process(ProcessEvent::ServerChanged) if self.status.is_some() => {}
            Event::Process(ProcessEvent::ServerChanged) => self.on_server_changed(server)?,
            Event::Process(ProcessEvent::Signal { number, asks_to_stop }) => {
                self.on_signal(number, asks_to_stop, server)
            }
            Event::OutputEnded(wire) => self.on_output_ended(wire),
            Event::Refused => {
                self.refused = true;
                self.set_timer(ESCALATION, Timer::Terminate);
                self.set_timer(2 * ESCALATION, Timer::Kill);
            }
        }
        Ok(())
    }

    fn on_server_changed(&mut self, server: &mut Server) -> io::Result<()> {
        let Some(status) = server.try_wait()? else { return Ok(()) };
        self.status = Some(status);
        self.stop_signal = self.stop_signal.filter(|(_, at)| at.elapsed() < OBEYS_WITHIN);
        if self.stop_signal.is_some() {
            self.set_timer(GRACE_WHEN_STOPPING, Timer::EndOutput);
            self.set_timer(2 * GRACE, Timer::GiveUp);
        } else {
            self.set_timer(GRACE, Timer::EndOutput);
        }
        Ok(())
    }

    fn on_signal(&mut self, number: i32, asks_to_stop: bool, server: &mut Server) {
        if asks_to_stop {
            self.stop_signal = Some((number, Instant::now()));
        }
        if self.status.is_none() {
            server.forward(number);
        } else if asks_to_stop {
            self.set_timer(GRACE_WHEN_STOPPING, Timer::EndOutput);
            self.set_timer(GRACE, Timer::GiveUp);
        }
    }

    /// EOF from a server usually means that it is exiting. A client that sees EOF may kill us at once, before the last
    /// rows are written. So the EOF is kept back for a moment, in the hope that our own exit delivers it.
    fn on_output_ended(&mut self, wire: Wire) {
        self.output_done = true;
        self.held_output = Some(wire);
        self.set_timer(EOF_DELAY, Timer::CloseOutput);
    }

    fn handle_timer(&mut self, timer: Timer, server: &mut Server) {
        match timer {
            Timer::Settle | Timer::Terminate | Timer::Kill if self.status.is_some() => {}
            // The server has had time to start.
            Timer::Settle => server.settle(),
            // The server closed its output and lives on, so the client gets its EOF now.
            Timer::CloseOutput => self.held_output = None,
            // The server did not exit on the EOF that followed a refused frame, and then not on SIGTERM either.
            Timer::Terminate => server.terminate(),
            Timer::Kill => server.kill(),
            // The server has exited, but its output has not ended: a grandchild may hold it open for ever.
            Timer::EndOutput => server.end_output(),
            // The client asked us to stop and is not reading. The relay's last write could block for ever.
            Timer::GiveUp => self.output_done = true,
        }
    }
}
