//! The proxy's own port: choosing it, and accepting connections on it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;

use super::body::BUFFER;
use super::forward::Proxy;
use super::upstream::Upstream;
use crate::diagnostics::Diagnostics;
use crate::json::Digest;

/// Listens on a loopback port that depends on the upstream, so that a client's config survives a restart. If that
/// port is taken, any other will do.
pub fn bind_usual_port(upstream: &Upstream, diagnostics: Diagnostics) -> io::Result<TcpListener> {
    let hash = *Digest::of_bytes(upstream.shown().as_bytes()).hash();
    let usual =
        SocketAddr::from((Ipv4Addr::LOCALHOST, 20_000 + u16::from_be_bytes([hash[0], hash[1]]) % 10_000));
    TcpListener::bind(usual).or_else(|_| {
        diagnostics
            .emit(format_args!("{usual} is taken, so the port is another this time; --listen fixes one"));
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
    })
}

pub async fn accept(listener: tokio::net::TcpListener, proxy: Arc<Proxy>) {
    let mut server = hyper::server::conn::http1::Builder::new();
    server.auto_date_header(false).preserve_header_case(true).max_buf_size(BUFFER);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process has most likely run out of descriptors, and gets one back when a connection closes.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let proxy = proxy.clone();
        let local = stream.local_addr().ok().map(|address| address.ip());
        let service = hyper::service::service_fn(move |request| proxy.clone().serve(request, local));
        tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
    }
}
