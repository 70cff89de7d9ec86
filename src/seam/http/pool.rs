//! The connections to the upstream.
//!
//! A request that fails on a connection may have run, so it is never sent again. A connection is therefore reused only
//! while no server or firewall is likely to have dropped it.

use std::error::Error;
use std::io;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{HeaderMap, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Response, Uri};
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::connection::BUFFER;
use super::request::RequestBody;
use crate::diagnostics::Diagnostics;
use crate::net::Connector;

/// Node and uvicorn close an idle connection after five seconds.
const IDLE_SECONDS: u64 = 4;
pub const MOST_IDLE: usize = 32;

pub struct Pool {
    client: Client<Connector, RequestBody>,
    proxy: Option<Uri>,
    proxy_login: Option<HeaderValue>,
}

impl Pool {
    pub fn new(url: &Uri, diagnostics: Diagnostics) -> io::Result<Self> {
        let connector = Connector::new(url, diagnostics)?;
        let proxy = connector.proxy().cloned();
        let proxy_login = connector.proxy_login(url).cloned();
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(IDLE_SECONDS))
            .pool_max_idle_per_host(MOST_IDLE)
            .http1_preserve_header_case(true)
            .http1_max_buf_size(BUFFER)
            .build(connector);
        Ok(Self { client, proxy, proxy_login })
    }

    pub async fn send(&self, mut request: Request<RequestBody>) -> Result<Response<Incoming>, legacy::Error> {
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

    /// The cause of a failure, and what to do about it.
    pub fn explain(&self, error: &legacy::Error) -> String {
        let causes = std::iter::successors(Some(error as &dyn Error), |error| Error::source(*error));
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let advice = match &self.proxy {
            _ if cause.contains("CaUsedAsEndEntity") => {
                "the server's own certificate is marked as a CA; give it one with CA:FALSE".into()
            }
            _ if cause.contains("UnknownIssuer") => {
                "name its root certificate in NODE_EXTRA_CA_CERTS or SSL_CERT_FILE".into()
            }
            Some(proxy) if error.is_connect() => {
                format!("check --upstream, and the proxy {proxy} that the environment names")
            }
            _ if error.is_connect() => "check --upstream".to_owned(),
            _ => "the request may have run, so it was not sent again".into(),
        };
        format!("{cause}; {advice}")
    }
}

/// The `timeout` of a `Keep-Alive` header.
fn keep_alive_seconds(headers: &HeaderMap) -> Option<u64> {
    let mut parameters = headers.get("keep-alive")?.to_str().ok()?.split(',');
    parameters.find_map(|parameter| parameter.trim().strip_prefix("timeout=")?.parse().ok())
}
