//! Makes connections to one server: directly, or through a proxy.

use std::error::Error;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use rustls::ClientConfig;
use tower_service::Service;

use super::destination::{Destination, Proxy};
use super::resolver::{AddressFilter, Resolver};
use super::tls;
use crate::diagnostics::Diagnostics;

/// For the TCP connection, and for all of the set-up with a proxy and TLS.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SET_UP_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps a quiet stream alive in firewalls that forget idle connections.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

pub type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub struct Connector {
    tcp: HttpConnector<Resolver>,
    tls: ClientConfig,
    proxy: Option<Proxy>,
}

impl Connector {
    /// A name's addresses must pass `filter`, unless a proxy looks them up.
    pub fn new(
        destination: &Destination,
        filter: Option<AddressFilter>,
        diagnostics: Diagnostics,
    ) -> io::Result<Self> {
        let proxy = destination.proxy.clone();
        let has_tls = is_https(&destination.url) || proxy.as_ref().is_some_and(|proxy| is_https(proxy.uri()));
        let tls = tls::config(has_tls.then_some(&destination.roots), diagnostics)?;
        let mut tcp = HttpConnector::new_with_resolver(Resolver(filter.filter(|_| proxy.is_none())));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Ok(Self { tcp, tls, proxy })
    }

    fn with_tls<C>(&self, connector: C) -> HttpsConnector<C> {
        let builder = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone());
        builder.https_or_http().enable_http1().wrap_connector(connector)
    }

    async fn connect(self, url: Uri) -> Result<Stream, BoxError> {
        let direct = self.with_tls(self.tcp.clone());
        let Some(proxy) = &self.proxy else { return open(direct, url).await };
        let proxy_url = proxy.uri().clone();
        match proxy_url.scheme_str() {
            Some("socks4" | "socks4a") => {
                let socks = SocksV4::new(proxy_url.clone(), self.tcp.clone());
                open(self.with_tls(socks.local_dns(proxy_url.scheme_str() == Some("socks4"))), url).await
            }
            Some("socks5" | "socks5h") => {
                let mut socks = SocksV5::new(proxy_url, self.tcp.clone());
                if let Some((user, password)) = proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                open(self.with_tls(socks), url).await
            }
            _ if is_https(&url) => {
                let mut tunnel = Tunnel::new(proxy_url, direct);
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                open(self.with_tls(tunnel), url).await
            }
            _ => Ok(Stream { is_to_proxy: true, ..open(direct, proxy_url).await? }),
        }
    }
}

pub fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

async fn open<C>(mut connector: C, url: Uri) -> Result<Stream, BoxError>
where
    C: Service<Uri, Error = BoxError, Response: Io + 'static>,
{
    poll_fn(|context| connector.poll_ready(context)).await?;
    Ok(Stream { io: Box::new(connector.call(url).await?), is_to_proxy: false })
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Stream, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let connecting = self.clone().connect(url);
        Box::pin(async { tokio::time::timeout(SET_UP_TIMEOUT, connecting).await? })
    }
}

trait Io: Read + Write + Send + Unpin {}

impl<T: Read + Write + Send + Unpin> Io for T {}

pub struct Stream {
    io: Box<dyn Io>,
    /// Requests on it go to a proxy, and so must name the whole URL.
    is_to_proxy: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_to_proxy)
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
