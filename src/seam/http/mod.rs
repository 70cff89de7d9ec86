//! The Streamable HTTP seam: a reverse proxy for one upstream. The async runtime lives here and nowhere else.
//!
//! The runtime only forwards. Decompressing, parsing and pairing happen on the observer thread, which is
//! sent each request before the upstream is, so cause comes before effect here too.

mod body;
mod forward;
mod guard;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use forward::Proxy;
use hyper::Uri;
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc;
use upstream::Upstream;

use super::EXIT_RECORDER_FAILED;
use crate::diagnostics::Diagnostics;
use crate::format::{EndReason, Fields, Key, Seam};
use crate::ledger::write::End;
use crate::protocol::mcp::http::McpHttp;
use crate::recorder::{NewSession, Recorder, Settings};

/// Lets the answer to a refused request reach its client before the exit.
const LAST_WORDS: Duration = Duration::from_millis(100);

/// The most that each connection buffers in each direction, and so also the largest head of a message.
const BUFFER: usize = 64 << 10;

pub struct Options {
    pub upstream: Uri,
    pub listen: Option<SocketAddr>,
    /// Names by which clients may reach the proxy, beside its own address.
    pub hosts: Vec<String>,
}

/// Why the proxy stops.
enum Shutdown {
    Signal(i32),
    Refused,
}

/// Records until it is told to stop, and returns the exit code. `on_ready` gets the URL to give the client.
pub fn record(settings: &Settings, options: Options, on_ready: impl FnOnce(&str)) -> i32 {
    run(settings, options, on_ready).unwrap_or_else(|error| {
        settings.diagnostics.emit(error);
        EXIT_RECORDER_FAILED
    })
}

fn run(settings: &Settings, options: Options, on_ready: impl FnOnce(&str)) -> io::Result<i32> {
    crate::os::signal::survive_size_limit();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _context = runtime.enter();
    let (stop, mut stops) = mpsc::unbounded_channel();
    listen_for_signals(&stop)?;
    let upstream = Upstream::new(&options.upstream)?;
    let listener = bind(options.listen, &upstream, settings.diagnostics)?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        settings.diagnostics.emit(format_args!(
            "warning: {address} is not loopback. Whoever reaches it reaches the upstream, in plain HTTP and with any secret in --upstream"
        ));
    }

    let mut subject = Fields::default();
    subject.text(Key::Upstream, &upstream.shown());
    let log = NewSession { seam: Seam::Http, label: upstream.label(), subject }
        .open(settings)
        .map_err(|unusable| io::Error::other(format!("{unusable}; give --ledger a writable file")))?;
    let recorder = Recorder::start(log, settings, McpHttp::new(settings.max_frame))?;
    on_ready(&format!("http://{address}{}", options.upstream.path()));

    let proxy = Proxy::new(upstream, options.hosts, recorder.queue.clone(), stop, settings);
    runtime.spawn(accept(tokio::net::TcpListener::from_std(listener)?, Arc::new(proxy)));
    let (end, code) = match runtime.block_on(stops.recv()) {
        Some(Shutdown::Signal(number)) => (End { signal: Some(number), ..End::new(EndReason::Signal) }, 0),
        _ => {
            runtime.block_on(tokio::time::sleep(LAST_WORDS));
            (End::new(EndReason::FailClosed), EXIT_RECORDER_FAILED)
        }
    };
    // Nothing runs the runtime from here on, so nothing more crosses.
    recorder.finish(end);
    drop(_context);
    runtime.shutdown_background();
    Ok(code)
}

/// Without an address, a port that depends on the upstream, so that a client's config survives a restart.
fn bind(
    address: Option<SocketAddr>,
    upstream: &Upstream,
    diagnostics: Diagnostics,
) -> io::Result<TcpListener> {
    let hash = *crate::json::Digest::of_bytes(upstream.shown().as_bytes()).hash();
    let usual =
        SocketAddr::from((Ipv4Addr::LOCALHOST, 20_000 + u16::from_be_bytes([hash[0], hash[1]]) % 10_000));
    let listener = match address {
        Some(address) => TcpListener::bind(address).map_err(|error| {
            io::Error::other(format!("cannot listen on {address}: {error}; give --listen another address"))
        })?,
        None => TcpListener::bind(usual).or_else(|_| {
            diagnostics
                .emit(format_args!("{usual} is taken, so the port is another this time; --listen fixes one"));
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        })?,
    };
    listener.set_nonblocking(true).map(|()| listener)
}

fn listen_for_signals(stop: &mpsc::UnboundedSender<Shutdown>) -> io::Result<()> {
    #[cfg(unix)]
    let sources = [crate::os::signal::SIGINT, crate::os::signal::SIGTERM]
        .map(|number| (number, tokio::signal::unix::signal(number.into())));
    #[cfg(windows)]
    let sources = [(crate::os::signal::SIGINT, tokio::signal::windows::ctrl_c())];
    for (number, source) in sources {
        let (mut source, stop) = (source?, stop.clone());
        tokio::spawn(async move { source.recv().await.map(|()| stop.send(Shutdown::Signal(number))) });
    }
    Ok(())
}

async fn accept(listener: tokio::net::TcpListener, proxy: Arc<Proxy>) {
    let mut server = hyper::server::conn::http1::Builder::new();
    server.auto_date_header(false).preserve_header_case(true).max_buf_size(BUFFER);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely, until a stream ends.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (proxy, local) = (proxy.clone(), stream.local_addr().ok().map(|address| address.ip()));
        let service = hyper::service::service_fn(move |request| proxy.clone().serve(request, local));
        tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
    }
}
