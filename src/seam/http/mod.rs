//! The HTTP seam: a reverse proxy for one upstream. The async runtime lives here and nowhere else.
//!
//! The runtime forwards, and notes the headers that matter. Decompressing, parsing and pairing happen on the observer thread, which is
//! sent each request before the upstream is, so cause comes before effect here too.

mod budget;
mod connection;
mod endpoint;
mod forward;
mod guard;
mod headers;
mod listen;
mod pool;
mod request;
mod response;
mod upstream;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use forward::{Proxy, Shutdown};
use hyper::Uri;
use pool::Pool;
use tokio::sync::mpsc;
use upstream::Upstream;

use super::EXIT_RECORDER_FAILED;
use crate::format::{EndReason, Fields, Key, Seam};
use crate::ledger::write::End;
use crate::protocol::mcp::http::McpHttp;
use crate::recorder::{NewSession, Recorder, Settings, UnusableLedger};

/// Lets the answer to a refused request reach its client before the exit.
const REFUSAL_DELIVERY: Duration = Duration::from_millis(100);

pub struct Options {
    pub upstream: Uri,
    pub listen: Option<SocketAddr>,
    /// Names by which clients may reach the proxy, beside its own address.
    pub hosts: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("cannot listen on {address}: {cause}; give --listen another address")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("{0}; give --ledger a writable file")]
    Ledger(#[from] UnusableLedger),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Records until it is told to stop, and returns the exit code. `on_ready` gets the URL to give the client.
pub fn record(settings: &Settings, options: Options, on_ready: impl FnOnce(&str)) -> i32 {
    run(settings, options, on_ready).unwrap_or_else(|error| {
        settings.diagnostics.emit(error);
        EXIT_RECORDER_FAILED
    })
}

fn run(settings: &Settings, options: Options, on_ready: impl FnOnce(&str)) -> Result<i32, StartError> {
    crate::os::signal::survive_size_limit();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let context = runtime.enter();
    let (stop, mut stops) = mpsc::unbounded_channel();
    listen_for_signals(&stop)?;
    let upstream = Upstream::new(&options.upstream, settings.diagnostics)?;
    let pool = Pool::new(&options.upstream, settings.diagnostics)?;
    let listener = match options.listen {
        Some(address) => TcpListener::bind(address).map_err(|cause| StartError::Listen { address, cause })?,
        None => listen::bind_usual_port(&upstream, settings.diagnostics)?,
    };
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        settings.diagnostics.emit(format_args!(
            "warning: {address} is not loopback. Whoever reaches it reaches the upstream, in plain HTTP and with any secret in --upstream"
        ));
    }

    let mut subject = Fields::default();
    subject.text(Key::Upstream, &upstream.shown());
    let log = NewSession { seam: Seam::Http, label: upstream.label(), subject }.open(settings)?;
    let recorder = Recorder::start(log, settings, McpHttp::new(settings.max_frame))?;
    on_ready(&format!("http://{address}{}", options.upstream.path()));

    let proxy = Proxy::new(upstream, pool, options.hosts, recorder.queue.clone(), stop, settings);
    runtime.spawn(listen::accept(
        tokio::net::TcpListener::from_std(listener)?,
        Arc::new(proxy),
        settings.diagnostics,
    ));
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

fn listen_for_signals(stop: &mpsc::UnboundedSender<Shutdown>) -> io::Result<()> {
    #[cfg(unix)]
    let sources =
        crate::os::signal::stopping().map(|number| (number, tokio::signal::unix::signal(number.into())));
    #[cfg(windows)]
    let sources = [(crate::os::signal::SIGINT, tokio::signal::windows::ctrl_c())];
    for (number, source) in sources {
        let mut source = source?;
        let stop = stop.clone();
        tokio::spawn(async move { source.recv().await.map(|()| stop.send(Shutdown::Signal(number))) });
    }
    Ok(())
}
