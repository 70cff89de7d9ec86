//! The proxy's own port: choosing it, and accepting no more connections on it than leave the ledger its descriptors.

use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::connection::{Connection, Io};
use super::dialect::Dialect;
use super::forward::Proxy;
use super::upstream::Upstream;
use crate::diagnostics::Diagnostics;
use crate::json::Digest;
use crate::net::pool::{BUFFER, MOST_HEADERS, MOST_IDLE};
use crate::os::files;

const MOST_CONNECTIONS: usize = 2048;
/// Descriptors for all but the clients and their calls: the ledger, pins, name lookups and idle connections upstream.
const RESERVED: usize = 48 + MOST_IDLE;
/// A connection that has waited less than this is not closed for a newer one. Its request may be on the way.
const GRACE: Duration = Duration::from_millis(100);
const BUSY: &str = "arcaeon-adapter: too many calls and streams are open; try again\n";

/// Listens on a loopback port that depends on the upstream, so that a client's config survives a restart. If that
/// port is taken, any other will do.
pub fn bind_usual_port(upstream: &Upstream, diagnostics: Diagnostics) -> io::Result<TcpListener> {
    let hash = *Digest::of_bytes(upstream.lasting_name().as_bytes()).hash();
    let usual =
        SocketAddr::from((Ipv4Addr::LOCALHOST, 20_000 + u16::from_be_bytes([hash[0], hash[1]]) % 10_000));
    TcpListener::bind(usual).or_else(|_| {
        diagnostics
            .emit(format_args!("{usual} is taken, so the port is another this time; --listen fixes one"));
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
    })
}

pub async fn accept<D: Dialect>(
    listener: tokio::net::TcpListener,
    proxy: Arc<Proxy<D>>,
    diagnostics: Diagnostics,
) {
    // A connection with a call takes two descriptors: its own, and one to the upstream.
    let descriptors = files::allow_open_files(2 * MOST_CONNECTIONS + RESERVED);
    let limit = (descriptors.saturating_sub(RESERVED) / 2).max(4);
    let mut clients = Clients { limit, open: Vec::new() };
    let mut has_refused = false;
    crate::net::lengthen_backlog(&listener, MOST_CONNECTIONS);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The system has most likely run out of descriptors, and gets one back when a connection closes.
            sleep(Duration::from_millis(20)).await;
            continue;
        };
        if clients.make_room().await {
            let _ = stream.set_nodelay(true);
            clients.serve(stream, proxy.clone());
            continue;
        }
        if !std::mem::replace(&mut has_refused, true) {
            diagnostics.emit(format_args!(
                "all {limit} connections are busy, so new ones get 503 until one is free"
            ));
        }
        let _ = timeout(GRACE, refuse(stream)).await;
    }
}

struct Clients {
    limit: usize,
    open: Vec<(Weak<Connection>, JoinHandle<()>)>,
}

impl Clients {
    fn serve<D: Dialect>(&mut self, stream: TcpStream, proxy: Arc<Proxy<D>>) {
        let local = stream.local_addr().ok().map(|address| address.ip());
        let connection = Connection::new(stream);
        let own = connection.clone();
        let service = hyper::service::service_fn(move |request| {
            proxy.clone().serve(request, local, own.clone().begin_exchange())
        });
        let mut server = http1::Builder::new();
        server.auto_date_header(false).preserve_header_case(true).half_close(true);
        server.max_buf_size(BUFFER).max_headers(MOST_HEADERS);
        let serving = server.serve_connection(TokioIo::new(Io(connection.clone())), service);
        let weak = Arc::downgrade(&connection);
        let task = tokio::spawn(async move {
            let mut serving = pin!(serving);
            let mut timer = pin!(sleep(Duration::ZERO));
            poll_fn(|context| match serving.as_mut().poll(context) {
                Poll::Ready(_) => Poll::Ready(()),
                Poll::Pending => connection.poll_gone(context, timer.as_mut()),
            })
            .await;
        });
        self.open.push((weak, task));
    }

    /// At the limit, closes the connection that has waited longest for its client. False if every one has a call.
    async fn make_room(&mut self) -> bool {
        if self.is_full() && self.longest_waiting().is_some_and(|(since, _)| since.elapsed() < GRACE) {
            sleep(GRACE).await;
        }
        if !self.is_full() {
            return true;
        }
        let Some((_, index)) = self.longest_waiting() else { return false };
        let (_, task) = self.open.swap_remove(index);
        task.abort();
        // The connection's descriptor is free only once the task has been dropped.
        let _ = task.await;
        true
    }

    fn is_full(&mut self) -> bool {
        if self.open.len() >= self.limit {
            self.open.retain(|(_, task)| !task.is_finished());
        }
        self.open.len() >= self.limit
    }

    fn longest_waiting(&self) -> Option<(Instant, usize)> {
        let waiting = |(index, (connection, _)): (usize, &(Weak<Connection>, _))| {
            Some((connection.upgrade()?.waiting_since()?, index))
        };
        self.open.iter().enumerate().filter_map(waiting).min()
    }
}

/// Answers 503, and then reads on until the client closes. Closing with unread bytes would reset the connection.
async fn refuse(stream: TcpStream) -> io::Result<()> {
    let head =
        "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Type: text/plain";
    stream.readable().await?;
    stream.writable().await?;
    stream.try_write(format!("{head}\r\nContent-Length: {}\r\n\r\n{BUSY}", BUSY.len()).as_bytes())?;
    let mut unread = vec![0; BUFFER];
    loop {
        stream.readable().await?;
        match stream.try_read(&mut unread) {
            Ok(0) => return Ok(()),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
    }
}
