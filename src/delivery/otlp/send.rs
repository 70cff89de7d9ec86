//! Posts one request to an OTLP/HTTP receiver, and retries only what the protocol allows.

use std::io;
use std::time::Duration;

use http::{Response, StatusCode, Uri};

use super::options::Options;
use super::reply::{self, Receipt};
use crate::diagnostics::Diagnostics;
use crate::net::fetch::{Blocking, FetchError, Fetcher};
use crate::os::clock;

const ATTEMPTS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A lost connection is put down to a request's size only if the request has more bytes than this.
const SMALL_REQUEST: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error(
        "the receiver is out of reach ({0}); check --endpoint and export again. Spans that did arrive are then sent twice, with the same ids"
    )]
    Unreachable(String),
    #[error(
        "the receiver answered {0}: {1}; check --endpoint, OTEL_EXPORTER_OTLP_HEADERS and OTEL_EXPORTER_OTLP_PROTOCOL"
    )]
    Refused(u16, String),
    #[error("the receiver {0}; raise its limit on a request's size")]
    TooLarge(String),
    #[error("the receiver answered {0} with {1}, so the spans may not have arrived; check --endpoint")]
    NotOtlp(u16, String),
}

impl SendError {
    /// The cause, if it may pass without anybody changing the command.
    pub fn outage(&self) -> Option<String> {
        match self {
            Self::Unreachable(cause) | Self::NotOtlp(_, cause) => Some(cause.clone()),
            Self::Refused(status @ (408 | 500..), message) => Some(format!("{status}: {message}")),
            Self::Refused(..) | Self::TooLarge(..) => None,
        }
    }
}

pub struct Endpoint {
    fetcher: Fetcher,
    runtime: Blocking,
    url: Uri,
    options: Options,
}

impl Endpoint {
    /// A URL without a path gets `/v1/traces`.
    pub fn new(url: &Uri, diagnostics: Diagnostics) -> io::Result<Self> {
        let options = Options::from_environment(diagnostics);
        let path = if url.path() == "/" && url.query().is_none() { "v1/traces" } else { "" };
        Ok(Self {
            fetcher: Fetcher::new(url, options.timeout)?,
            runtime: Blocking::new()?,
            url: format!("{url}{path}").parse().map_err(io::Error::other)?,
            options,
        })
    }

    /// Posts a request that is given as OTLP/JSON. A receiver that refuses its encoding gets the other one from then on.
    pub fn send(&mut self, request: &str) -> Result<Receipt, SendError> {
        let mut response = self.post(request)?;
        if response.status() == StatusCode::UNSUPPORTED_MEDIA_TYPE {
            self.options.is_protobuf = !self.options.is_protobuf;
            response = self.post(request)?;
        }
        conclude(&response)
    }

    fn post(&self, request: &str) -> Result<Response<Vec<u8>>, SendError> {
        let post = self
            .options
            .post(&self.url, request)
            .map_err(|error| SendError::Unreachable(error.to_string()))?;
        let (mut attempt, mut cut_while_up) = (1, 0);
        loop {
            let (cause, asked) = match self.runtime.run(self.fetcher.fetch(post.clone())) {
                Ok(response) if matches!(response.status().as_u16(), 429 | 502 | 503 | 504) => {
                    (response.status().to_string(), retry_after(&response))
                }
                Ok(response) => return Ok(response),
                Err(error @ FetchError::Certificate(..)) => {
                    return Err(SendError::Unreachable(error.to_string()));
                }
                Err(error @ FetchError::Body(status, _)) if status.is_success() => {
                    return Err(SendError::NotOtlp(status.as_u16(), error.to_string()));
                }
                // A receiver that refuses a body unread resets the connection, and its 413 is lost with that.
                Err(FetchError::Other(cause))
                    if attempt > 1 && request.len() > SMALL_REQUEST && self.is_up() =>
                {
                    cut_while_up += 1;
                    if cut_while_up == 2 {
                        return Err(SendError::TooLarge(format!(
                            "takes an empty request, and cuts this one off ({cause})"
                        )));
                    }
                    (cause, None)
                }
                Err(error) => (error.to_string(), None),
            };
            let jitter = 0.75 + f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 512.0;
            let pause = asked.unwrap_or_else(|| (FIRST_PAUSE * (1 << (attempt - 1))).mul_f64(jitter));
            if attempt == ATTEMPTS || pause > LONGEST_PAUSE {
                return Err(SendError::Unreachable(cause));
            }
            std::thread::sleep(pause);
            attempt += 1;
        }
    }

    /// Whether the receiver takes a request without spans.
    fn is_up(&self) -> bool {
        let taken =
            |post| self.runtime.run(self.fetcher.fetch(post)).is_ok_and(|reply| reply.status().is_success());
        self.options.post(&self.url, "{}").is_ok_and(taken)
    }
}

fn conclude(response: &Response<Vec<u8>>) -> Result<Receipt, SendError> {
    let status = response.status().as_u16();
    if response.status().is_success() {
        let other = || format!("something that is no OTLP reply ({:.100})", reply::media_type(response));
        return Receipt::of(response).ok_or_else(|| SendError::NotOtlp(status, other()));
    }
    let message = format!("{:.300}", reply::refusal(response));
    // The OpenTelemetry Collector answers 400, with the words of Go's HTTP server.
    if status == 413 || (status == 400 && message.contains("too large")) {
        Err(SendError::TooLarge(format!("answered {status}: {message}")))
    } else {
        Err(SendError::Refused(status, message))
    }
}

/// `Retry-After`, in seconds or as a date.
fn retry_after<T>(response: &Response<T>) -> Option<Duration> {
    let value = response.headers().get("retry-after")?.to_str().ok()?.trim();
    let until = |date: chrono::DateTime<_>| {
        Duration::from_millis((date.timestamp_millis() - clock::now()).max(0) as u64)
    };
    value
        .parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(|| chrono::DateTime::parse_from_rfc2822(value).ok().map(until))
}
