//! The bridge's main thread, from `session_begin` to `session_end`.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc::{self, Receiver, UnboundedReceiver};
use tokio::sync::oneshot;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::timeout;

use super::client::{FromClient, LineReader, ToClient};
use super::failure::Failure;
use super::state::Bridge;
use crate::format::{EndReason, Fields, Key, Reason, Seam};
use crate::ledger::write::End;
use crate::protocol::limits;
use crate::protocol::mcp::bridge::{McpBridge, Purpose, own_error};
use crate::recorder::{AfterKill, NewSession, Recorder, Settings};
use crate::remote::RemoteServer;
use crate::seam::http::{PathScope, Upstream};
use crate::seam::signals::report_stop_signals;
use crate::seam::{EXIT_RECORDER_FAILED, RecorderError};

/// No further line is read while this many have yet to be seen through.
const MOST_OPEN_LINES: usize = 10_000;
/// No further line is read while open lines have more bytes than this, and the client is behind with its answers.
const MOST_OPEN_BYTES: usize = 16 << 20;
/// After the client's last line, open requests are given up once none has ended for this long.
const LAST_ANSWERS: Duration = Duration::from_secs(5);
/// For the DELETE that ends the session.
const FAREWELL: Duration = Duration::from_secs(1);
/// For that and the last lines, after a signal. Claude Code kills a server 500 ms after its first one.
const FAREWELL_WHEN_STOPPING: Duration = Duration::from_millis(200);

/// Bridges stdin and stdout to the server until the client is done, and returns the exit code.
pub fn record(settings: &Settings, server: RemoteServer) -> Result<i32, RecorderError> {
    crate::os::signal::survive_size_limit();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let context = runtime.enter();
    let (stop, signals) = mpsc::unbounded_channel();
    report_stop_signals(&stop, |number| number)?;

    let upstream = Upstream::new(&server.url, PathScope::OnePath, settings.diagnostics)?;
    let mut session = NewSession::new(Seam::Stdio, upstream.label(), Fields::default());
    session.subject.text(Key::Upstream, &upstream.shown()).flag(Key::Bridge, true);
    let log = session.open(settings, AfterKill::SavesFirst);
    let log = log.map_err(|error| RecorderError::ServerHeldBack(error, "contacted"))?;
    let recorder = Recorder::start(log, settings, McpBridge::new(settings.max_frame))?;
    let longest = settings.max_frame.max(limits::BRIDGED_FRAME);
    let lines =
        LineReader { queue: recorder.queue.clone(), longest, fail_closed: settings.fail_closed }.start()?;
    let (client, client_gone) = ToClient::start(recorder.queue.clone())?;
    let logins = server.logins();
    let bridge = Bridge::new(server, logins, Some(client), longest, settings.diagnostics)?;
    let stop = Stop { signals, client_gone: Some(client_gone) };
    let mut serving = Serving { bridge, lines, tasks: JoinSet::new(), stop };

    let tasks = LocalSet::new();
    let end = tasks.block_on(&runtime, serving.until_end());
    let code = if end.reason == EndReason::FailClosed { EXIT_RECORDER_FAILED } else { 0 };
    let is_stopping = end.signal.is_some();
    // A kill may follow, so the record is finished before the server is told.
    recorder.finish(end);
    tasks.block_on(&runtime, serving.take_leave(is_stopping));
    drop((serving, tasks, context));
    runtime.shutdown_background();
    Ok(code)
}

/// What ends the session at once.
struct Stop {
    signals: UnboundedReceiver<i32>,
    /// `None` once it has closed.
    client_gone: Option<oneshot::Receiver<()>>,
}

impl Stop {
    async fn comes(&mut self) -> End {
        if let Some(client_gone) = &mut self.client_gone {
            tokio::select! {
                Some(number) = self.signals.recv() => return End { signal: Some(number), ..End::new(EndReason::Signal) },
                _ = client_gone => self.client_gone = None,
            }
        }
        End::new(EndReason::ClientClosed)
    }
}

struct Serving {
    bridge: Rc<Bridge>,
    lines: Receiver<FromClient>,
    /// One for each line that has yet to be seen through. Each returns its line's length.
    tasks: JoinSet<usize>,
    stop: Stop,
}

impl Serving {
    async fn until_end(&mut self) -> End {
        let Self { bridge, lines, tasks, stop } = self;
        let serve = async {
            let reason = take_lines(bridge, lines, tasks).await;
            await_last_answers(bridge, tasks, reason).await;
            End::new(reason)
        };
        let end = tokio::select! {
            end = serve => end,
            end = stop.comes() => end,
        };
        tasks.abort_all();
        fail_open(bridge, end.reason, |_| true);
        end
    }

    /// Ends the MCP session, and lets the client have its last lines.
    async fn take_leave(&mut self, is_stopping: bool) {
        if let Some(client) = &self.bridge.client {
            client.close();
        }
        let leave = timeout(FAREWELL, self.bridge.leave());
        let all_done = async { tokio::join!(leave, self.stop.comes()) };
        if is_stopping {
            let _ = timeout(FAREWELL_WHEN_STOPPING, all_done).await;
        } else {
            let _ = all_done.await;
        }
        // A rotated refresh token that is not saved is lost.
        if let Err(loss) = self.bridge.signed_in.finish().await {
            self.bridge.warn(loss);
        }
    }
}

/// Starts a task for each line, until there are no more. Returns why that is.
async fn take_lines(
    bridge: &Rc<Bridge>,
    lines: &mut Receiver<FromClient>,
    tasks: &mut JoinSet<usize>,
) -> EndReason {
    let mut open_bytes = 0;
    loop {
        let needs_room = open_bytes > MOST_OPEN_BYTES;
        let next_line = async {
            if needs_room {
                bridge.room().await;
            }
            lines.recv().await
        };
        let line = tokio::select! {
            Some(ended) = tasks.join_next() => {
                open_bytes -= ended.unwrap_or_default();
                continue;
            }
            line = next_line, if tasks.len() < MOST_OPEN_LINES => line,
        };
        match line {
            Some(FromClient::Line(line)) => {
                let (len, sent) = (line.len(), bridge.accept(line));
                open_bytes += len;
                tasks.spawn_local(async move {
                    sent.await;
                    len
                });
            }
            Some(FromClient::TooLong) => {
                let longest = bridge.longest;
                let message = format!(
                    "a line of over {longest} bytes was not sent; only --max-frame raises that limit"
                );
                if let Some(client) = &bridge.client {
                    client.fail(None, &own_error(&message, false));
                }
            }
            Some(FromClient::Refused(line)) => {
                bridge.refuse(line);
                return EndReason::FailClosed;
            }
            None => return EndReason::ClientClosed,
        }
    }
}

/// A local server would answer what it has been asked before it exits, and so does the bridge.
async fn await_last_answers(bridge: &Bridge, tasks: &mut JoinSet<usize>, reason: EndReason) {
    let waits_for_client = || bridge.client.as_ref().is_some_and(ToClient::is_behind);
    fail_open(bridge, reason, |purpose| *purpose == Purpose::Listen);
    loop {
        match timeout(LAST_ANSWERS, tasks.join_next()).await {
            Ok(Some(_)) => {}
            Err(_) if waits_for_client() => {}
            Ok(None) | Err(_) => return,
        }
    }
}

fn fail_open(bridge: &Bridge, reason: EndReason, is_meant: impl Fn(&Purpose) -> bool) {
    let failure =
        Failure::may_have_run(Reason::SessionEnded(reason), "the session ended before the answer came");
    for exchange in bridge.open.all().iter().filter(|exchange| is_meant(&exchange.message.purpose)) {
        bridge.fail(exchange, &failure);
    }
}
