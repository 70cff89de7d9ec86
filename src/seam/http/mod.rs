//! The HTTP seams: a reverse proxy before an MCP server or a model API.
//!
//! The runtime forwards, and notes the headers that matter. Decompressing, parsing and pairing happen on the observer thread, which is
//! sent each request before its response, so cause comes before effect here too.

mod budget;
mod connection;
mod dialect;
mod endpoint;
mod forward;
mod gateway;
mod guard;
mod headers;
mod listen;
mod mcp;
mod port;
mod request;
mod response;
mod target;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

pub use dialect::Dialect;
pub use gateway::Gateway;
pub use mcp::Mcp;
pub use port::{Options, Port};
use tokio::sync::mpsc;
pub use upstream::{PathScope, Upstream};

use super::EXIT_RECORDER_FAILED;
use super::signals::report_stop_signals;
use crate::format::{EndReason, Seam};
use crate::ledger::write::End;
use crate::recorder::{AfterKill, Recorder, Settings};
use crate::remote::proxies::KnownProxy;
use crate::seam::RecorderError;

/// Lets the answer to a refused request reach its client before the exit.
const REFUSAL_DELIVERY: Duration = Duration::from_millis(100);

/// Why the proxy stops.
enum Shutdown {
    Signal(i32),
    /// `--fail-closed` held something back.
    Refused,
}

/// Records until it is told to stop, and returns the exit code. `on_ready` gets the URL to give the client.
pub fn record<D: Dialect>(
    settings: &Settings,
    options: Options,
    on_ready: impl FnOnce(&str),
) -> Result<i32, RecorderError> {
    crate::os::signal::survive_size_limit();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let context = runtime.enter();
    let (stop, mut stops) = mpsc::unbounded_channel();
    report_stop_signals(&stop, Shutdown::Signal)?;
    let port = Port::bind(options, D::SCOPE, settings.diagnostics)?;
    let session = Port::session(std::slice::from_ref(&port), D::SEAM);
    let label = settings.server.clone().unwrap_or_else(|| session.label.clone());
    let after_kill = if D::RESPONSES_HOLD_CALLS { AfterKill::MayLoseCalls } else { AfterKill::SavesFirst };
    let log = session.open(settings, after_kill)?;
    let _announced =
        (D::SEAM == Seam::Http).then(|| KnownProxy::announce(&port.url, log.location().path.clone(), label));
    let recorder = Recorder::start(log, settings, D::protocol(settings.max_frame))?;
    on_ready(&port.url);

    port.serve::<D>(recorder.queue.clone(), Arc::new(move || _ = stop.send(Shutdown::Refused)), settings)?;
    let (end, code) = match runtime.block_on(stops.recv()) {
        Some(Shutdown::Signal(number)) => (End { signal: Some(number), ..End::new(EndReason::Signal) }, 0),
        _ => {
            runtime.block_on(tokio::time::sleep(REFUSAL_DELIVERY));
            (End::new(EndReason::FailClosed), EXIT_RECORDER_FAILED)
        }
    };
    // The runtime has one thread, which is this one. So no traffic crosses while the session is being ended.
    recorder.finish(end);
    drop(context);
    runtime.shutdown_background();
    Ok(code)
}
