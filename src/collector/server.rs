//! The collector's HTTP side. One thread serves all connections, and a pool of others does all that touches the disk.
//!
//! A body is read only once its sender has shown a credential, and within a budget of memory.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::connections::{Connections, IdleSince};
use super::error::{CollectorError, Refusal};
use super::hub::Hub;
use super::upkeep::Cosigner;
use crate::format::shipment::{ENROL_ROUTE, LARGEST_BODY, Malformed, PART_HEADER, Part, Reply, SHIP_ROUTE};
use crate::os::files;
use crate::seam::signals::report_stop_signals;

const MOST_CONNECTIONS: usize = 8192;
const DISK_THREADS: usize = 32;
/// Descriptors for all but the connections.
const RESERVED_DESCRIPTORS: usize = 16 + 6 * DISK_THREADS;
/// How long a TLS handshake, a request's head, and the pause between two requests may take.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
const LARGEST_HEAD: usize = 16 << 10;
/// A body of up to this size never waits for memory, so large ones cannot hold up a call's start.
const SMALL_BODY: usize = 16 << 10;
const MEMORY_FOR_BODIES: usize = 64 << 20;
/// One enrolment's requests that may be under way at once. All but one of them wait.
const MOST_REQUESTS_OF_ONE: usize = 8;
const ROUND: Duration = Duration::from_secs(1);

struct Server {
    hub: Arc<Hub>,
    tls: Option<TlsAcceptor>,
    memory: Arc<Semaphore>,
}

/// Serves until a signal asks it to stop, and then signs all that has come. `on_ready` is called once a signal would be heeded.
pub fn run(
    hub: Hub,
    (listener, tls): (TcpListener, Option<rustls::ServerConfig>),
    policy: Option<PathBuf>,
    on_ready: impl FnOnce(),
) -> Result<(), CollectorError> {
    let hub = Arc::new(hub);
    let cosigner = policy.map(|policy| Cosigner::new(&hub, policy)).transpose();
    let mut cosigner = cosigner.map_err(|error| CollectorError::Serve(error.to_string()))?;
    let tls = tls.map(|config| TlsAcceptor::from(Arc::new(config)));
    let server = Arc::new(Server { hub: hub.clone(), tls, memory: Semaphore::new(MEMORY_FOR_BODIES).into() });
    let served = std::thread::scope(|scope| {
        let (_keeps_up, upkeep_ends) = mpsc::channel::<()>();
        let (_cosigns, cosigning_ends) = mpsc::channel::<()>();
        let hub = &*hub;
        scope.spawn(move || {
            hub.open_unclosed_logs();
            each_round(&upkeep_ends, || hub.keep_up());
        });
        if let Some(cosigner) = &mut cosigner {
            scope.spawn(move || each_round(&cosigning_ends, || cosigner.keep_up(hub)));
        }
        // Dropping the runtime waits for the requests that are writing to the disk.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(DISK_THREADS)
            .enable_all()
            .build()?;
        runtime.block_on(server.accept(listener, on_ready))
    });
    hub.finish();
    cosigner.iter_mut().for_each(|cosigner| cosigner.keep_up(&hub));
    served.map_err(|error| CollectorError::Serve(error.to_string()))
}

/// Works once a round, until the other end of `ends` is dropped.
fn each_round(ends: &mpsc::Receiver<()>, mut work: impl FnMut()) {
    while ends.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
        work();
    }
}

impl Server {
    async fn accept(self: Arc<Self>, listener: TcpListener, on_ready: impl FnOnce()) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        crate::net::lengthen_backlog(&listener, MOST_CONNECTIONS);
        let descriptors = files::allow_open_files(MOST_CONNECTIONS + RESERVED_DESCRIPTORS);
        let mut connections = Connections::new(descriptors.saturating_sub(RESERVED_DESCRIPTORS).max(8));
        let (stop, mut stopped) = tokio::sync::mpsc::unbounded_channel();
        report_stop_signals(&stop, drop)?;
        on_ready();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                _ = stopped.recv() => return Ok(()),
            };
            match accepted {
                Ok((stream, _)) if connections.make_room().await => {
                    let idle_since = IdleSince::now();
                    connections.add(idle_since.clone(), tokio::spawn(self.clone().serve(stream, idle_since)));
                }
                Ok(_) => {}
                // The system has most likely run out of descriptors, and gets one back when a connection closes.
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, idle_since: IdleSince) {
        let _ = stream.set_nodelay(true);
        let _counted = self.hub.store.metrics.count_connection();
        match &self.tls {
            None => self.serve_http(stream, &idle_since).await,
            Some(tls) => {
                if let Ok(Ok(stream)) = timeout(HEAD_TIMEOUT, tls.accept(stream)).await {
                    Box::pin(self.serve_http(stream, &idle_since)).await;
                }
            }
        }
    }

    async fn serve_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin, idle_since: &IdleSince) {
        let service = hyper::service::service_fn(|request| async {
            Ok::<_, Infallible>(self.answer(request, idle_since).await)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(LARGEST_HEAD);
        let _ = http.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn answer(&self, request: Request<Incoming>, idle_since: &IdleSince) -> Response<Full<Bytes>> {
        let store = &self.hub.store;
        let outcome = match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/health") if store.is_healthy() => return text(200, "ok\n"),
            (&Method::GET | &Method::HEAD, "/health") => {
                return text(503, "the last write to the disk has failed\n");
            }
            (&Method::GET, "/metrics") => {
                return text(200, store.with_roster(|roster| store.metrics.text(roster)));
            }
            (&Method::POST, ENROL_ROUTE) => self.enrol(request).await,
            (&Method::POST, SHIP_ROUTE) => self.ship(request, idle_since).await,
            _ => return text(404, "this is an arcaeon-adapter collector; it has /health and /metrics\n"),
        };
        store.metrics.requests.fetch_add(1, Relaxed);
        let refusal = match outcome {
            Ok(reply) => {
                return response(200, "application/json", serde_json::to_vec(&reply).unwrap_or_default());
            }
            Err(refusal) => refusal,
        };
        store.metrics.refused.fetch_add(1, Relaxed);
        if let Refusal::Storage(error) = &refusal {
            store.note_trouble(format_args!("cannot store what a machine has sent: {error}; check the disk"));
        }
        let mut response = text(refusal.status(), refusal.to_string());
        response
            .headers_mut()
            .extend(refusal.retry_after().map(|wait| (header::RETRY_AFTER, (wait.as_secs() + 1).into())));
        response
    }

    async fn enrol(&self, request: Request<Incoming>) -> Result<Reply, Refusal> {
        self.hub.check_token(bearer(&request))?;
        let body = read(request.into_body(), SMALL_BODY).await?;
        self.on_disk_thread(move |hub| hub.enrol(&body)).await
    }

    async fn ship(&self, request: Request<Incoming>, idle_since: &IdleSince) -> Result<Reply, Refusal> {
        let peer = self.hub.authenticate(bearer(&request))?;
        let part = request.headers().get(PART_HEADER).map(|text| Part::parse(text.to_str().ok()?));
        let part = part
            .map(|part| {
                part.ok_or(Malformed("a message has at most 256 MiB, in parts that say where they stand"))
            })
            .transpose()?;
        let size = request.body().size_hint().exact().unwrap_or(LARGEST_BODY as u64);
        if size > LARGEST_BODY as u64 {
            return Err(Refusal::TooLarge);
        }
        // Each request that is under way holds the peer, and so do the hub and at times its upkeep.
        if Arc::strong_count(&peer) > MOST_REQUESTS_OF_ONE + 2 {
            return Err(Refusal::Busy(Duration::ZERO));
        }
        let _in_use = idle_since.begin_use();
        let turn = peer.turn.clone().acquire_owned().await;
        let memory = self.memory.clone().acquire_many_owned(size as u32);
        let memory = if size > SMALL_BODY as u64 { Some(memory.await) } else { None };
        let body = read(request.into_body(), LARGEST_BODY).await?;
        // The permits go with the work, which goes on even if the machine hangs up.
        self.on_disk_thread(move |hub| {
            let _permits = (turn, memory);
            hub.receive(&peer, part, &body)
        })
        .await
    }

    async fn on_disk_thread(
        &self,
        work: impl FnOnce(&Hub) -> Result<Reply, Refusal> + Send + 'static,
    ) -> Result<Reply, Refusal> {
        let hub = self.hub.clone();
        tokio::task::spawn_blocking(move || work(&hub)).await.map_err(io::Error::other)?
    }
}

fn bearer(request: &Request<Incoming>) -> &str {
    let header = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    header.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default()
}

async fn read(body: Incoming, limit: usize) -> Result<Bytes, Refusal> {
    match timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Refusal::TooLarge),
        _ => Err(Refusal::Busy(Duration::ZERO)),
    }
}

fn text(status: u16, text: impl Into<Bytes>) -> Response<Full<Bytes>> {
    response(status, "text/plain; version=0.0.4; charset=utf-8", text)
}

fn response(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let response = Response::builder().status(status).header(header::CONTENT_TYPE, content_type);
    response.body(Full::new(body.into())).expect("the status and the header are valid")
}
