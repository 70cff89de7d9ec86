//! The one HTTP client: the connections to one server.
//!
//! A request that fails on a connection may have run, so it is never sent again. A connection is therefore reused only
//! while no server or firewall is likely to have dropped it.

use std::error::Error;
use std::io;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::header::{HeaderMap, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Response, Uri};
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::Proxy;
use super::connector::{BoxError, Connector, is_https};
use super::destination::Destination;
use super::resolver::AddressFilter;
use crate::diagnostics::Diagnostics;

/// Node and uvicorn close an idle connection after five seconds.
const IDLE_SECONDS: u64 = 4;
pub const MOST_IDLE: usize = 32;
/// What a connection buffers at most, and so the limit of a message's head.
pub const BUFFER: usize = 64 << 10;
/// The most headers in a request or a response. hyper's own limit of 100 is lower than that of most peers.
pub const MOST_HEADERS: usize = 1024;

/// `B` is the type of the requests' bodies.
pub struct Pool<B> {
    client: Client<Connector, B>,
    /// The proxy's URL, without any login.
    proxy: Option<Uri>,
    proxy_login: Option<HeaderValue>,
}

impl<B> Pool<B>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    pub fn new(
        destination: &Destination,
        filter: Option<AddressFilter>,
        diagnostics: Diagnostics,
    ) -> io::Result<Self> {
        let connector = Connector::new(destination, filter, diagnostics)?;
        let proxy = destination.proxy.as_ref();
        // Only a request in plain HTTP carries the proxy's login itself.
        let proxy_login = proxy.filter(|_| !is_https(&destination.url)).and_then(Proxy::basic_auth).cloned();
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(IDLE_SECONDS))
            .pool_max_idle_per_host(MOST_IDLE)
            .http1_preserve_header_case(true)
            .http1_max_buf_size(BUFFER)
            .http1_max_headers(MOST_HEADERS)
            // RFC 9112 has a proxy repair these two forms of a response's header.
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .build(connector);
        Ok(Self { client, proxy: proxy.map(Proxy::uri).cloned(), proxy_login })
    }

    pub async fn send(&self, mut request: Request<B>) -> Result<Response<Incoming>, legacy::Error> {
        if let Some(login) = &self.proxy_login {
            request.headers_mut().insert(PROXY_AUTHORIZATION, login.clone());
        }
        let connection = capture_connection(&mut request);
        let response = self.client.request(request).await?;
        if keep_alive_seconds(response.headers()).is_some_and(|seconds| seconds <= IDLE_SECONDS)
            && let Some(connection) = &*connection.connection_metadata()
        {
            connection.poison();
        }
        Ok(response)
    }

    /// The cause of a failure, and what to do about it. `url_name` is how the user knows the server's URL.
    pub fn explain(&self, error: &legacy::Error, url_name: &str) -> String {
        let cause = root_cause(error);
        let advice = match (certificate_advice(&cause), &self.proxy) {
            (Some(advice), _) => advice.into(),
            (_, Some(proxy)) if error.is_connect() => {
                format!("check {url_name}, and the proxy {proxy} that the environment names")
            }
            _ if error.is_connect() => format!("check {url_name}"),
            _ => "the request may have run, so it was not sent again".into(),
        };
        format!("{cause}; {advice}")
    }
}

pub fn root_cause(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| Error::source(*error));
    causes.last().map(ToString::to_string).unwrap_or_default()
}

pub(super) fn certificate_advice(cause: &str) -> Option<&'static str> {
    if cause.contains("CaUsedAsEndEntity") {
        Some("the server's own certificate is marked as a CA; give it one with CA:FALSE")
    } else if cause.contains("UnknownIssuer") {
        Some("name its root certificate in NODE_EXTRA_CA_CERTS or SSL_CERT_FILE")
    } else {
        None
    }
}

/// The `timeout` of a `Keep-Alive` header.
fn keep_alive_seconds(headers: &HeaderMap) -> Option<u64> {
    let mut parameters = headers.get("keep-alive")?.to_str().ok()?.split(',');
    parameters.find_map(|parameter| parameter.trim().strip_prefix("timeout=")?.parse().ok())
}
