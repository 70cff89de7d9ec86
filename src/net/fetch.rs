//! Requests whose responses are small, and are read whole. No redirect is followed, and no status is an error.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use http::header::{HeaderValue, USER_AGENT};
use http::{Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use tokio::runtime::{Builder, Runtime};

use super::destination::Destination;
use super::pool::{Pool, certificate_advice, root_cause};
use super::resolver::AddressFilter;
use super::url::basic_login;
use crate::diagnostics::Diagnostics;

pub const OUR_USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("arcaeon-adapter/", env!("CARGO_PKG_VERSION")));
const LONGEST_BODY: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// Trying again will not help.
    #[error("{0}; {1}")]
    Certificate(String, &'static str),
    #[error("a reply that cannot be read ({1})")]
    Body(StatusCode, String),
    #[error("no answer in {} s", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("{0}")]
    Other(String),
}

impl FetchError {
    fn unreachable(cause: String) -> Self {
        match certificate_advice(&cause) {
            Some(advice) => Self::Certificate(cause, advice),
            None => Self::Other(cause),
        }
    }
}

impl From<io::Error> for FetchError {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

pub struct Fetcher {
    pool: Pool<Full<Bytes>>,
    pub timeout: Duration,
}

impl Fetcher {
    /// For requests to the server of `url`.
    pub fn new(url: &Uri, timeout: Duration) -> io::Result<Self> {
        Self::limited(url, timeout, None)
    }

    /// For requests to a URL whose name may lead only to the addresses that `filter` allows.
    pub fn limited(url: &Uri, timeout: Duration, filter: Option<AddressFilter>) -> io::Result<Self> {
        Self::to(&Destination::by_environment(url.clone()), timeout, filter)
    }

    pub fn to(
        destination: &Destination,
        timeout: Duration,
        filter: Option<AddressFilter>,
    ) -> io::Result<Self> {
        Ok(Self { pool: Pool::new(destination, filter, Diagnostics::default())?, timeout })
    }

    pub async fn fetch(&self, mut request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, FetchError> {
        if let Some(login) = basic_login(request.uri()) {
            request.headers_mut().entry(http::header::AUTHORIZATION).or_insert(login);
        }
        request.headers_mut().entry(USER_AGENT).or_insert(OUR_USER_AGENT);
        let exchange = async {
            let response = self.pool.send(request.map(Full::from)).await;
            let (head, body) =
                response.map_err(|error| FetchError::unreachable(root_cause(&error)))?.into_parts();
            let body = Limited::new(body, LONGEST_BODY).collect().await;
            let body = body.map_err(|error| FetchError::Body(head.status, root_cause(&*error)))?;
            Ok(Response::from_parts(head, body.to_bytes().into()))
        };
        tokio::time::timeout(self.timeout, exchange).await.map_err(|_| FetchError::TimedOut(self.timeout))?
    }
}

/// Runs async code on the calling thread.
pub struct Blocking(Option<Runtime>);

impl Blocking {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Some(Builder::new_current_thread().enable_all().build()?)))
    }

    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("only `drop` takes the runtime").block_on(work)
    }
}

impl Drop for Blocking {
    /// A runtime that is simply dropped waits for a name lookup that was given up on.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
