//! Posts batches to an OTLP/HTTP receiver, and retries only what the protocol allows.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{Request, Response, Uri};
use serde_json::Value;

use crate::net::fetch::{Blocking, FetchError, Fetcher};
use crate::os::clock;

const TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error(
        "the receiver is out of reach ({0}); check --endpoint and export again, which adds no duplicates"
    )]
    Unreachable(String),
    #[error("the receiver answered {0}: {1}; check --endpoint and OTEL_EXPORTER_OTLP_HEADERS")]
    Refused(u16, String),
    #[error("the receiver answered {0} with {1}, so the spans may not have arrived; check --endpoint")]
    NotOtlp(u16, String),
}

impl SendError {
    /// The cause, if it may pass without anybody changing the command.
    pub fn outage(&self) -> Option<String> {
        match self {
            Self::Unreachable(cause) | Self::NotOtlp(_, cause) => Some(cause.clone()),
            Self::Refused(status @ (408 | 500..), message) => Some(format!("{status}: {message}")),
            Self::Refused(..) => None,
        }
    }
}

pub struct Endpoint {
    fetcher: Fetcher,
    runtime: Blocking,
    url: String,
    headers: Vec<(String, String)>,
    /// Spans that the receiver said it dropped.
    pub rejected: u64,
}

impl Endpoint {
    /// A URL without a path gets `/v1/traces`.
    pub fn new(url: &Uri) -> std::io::Result<Self> {
        let listed = std::env::var("OTEL_EXPORTER_OTLP_HEADERS").unwrap_or_default();
        let decode =
            |text: &str| percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let headers = listed
            .split(',')
            .filter_map(|pair| pair.split_once('='))
            .map(|(name, value)| (decode(name), decode(value)));
        let path = if url.path() == "/" && url.query().is_none() { "v1/traces" } else { "" };
        Ok(Self {
            fetcher: Fetcher::new(url, TIMEOUT)?,
            runtime: Blocking::new()?,
            url: format!("{url}{path}"),
            headers: headers.collect(),
            rejected: 0,
        })
    }

    /// Posts one request. Returns the receiver's remark about it, if it made one.
    pub fn send(&mut self, request: &str) -> Result<Option<String>, SendError> {
        let mut attempt = 1;
        loop {
            let post = self
                .headers
                .iter()
                .fold(Request::post(&self.url), |post, (name, value)| post.header(name, value));
            let post = post.header(CONTENT_TYPE, "application/json").body(request.into());
            let post = post.map_err(|error| SendError::Unreachable(error.to_string()))?;
            let (cause, asked) = match self.runtime.run(self.fetcher.fetch(post)) {
                Ok(response) if matches!(response.status().as_u16(), 429 | 502 | 503 | 504) => {
                    (response.status().to_string(), retry_after(&response))
                }
                Ok(response) => return self.conclude(&response),
                Err(error @ FetchError::Certificate(..)) => {
                    return Err(SendError::Unreachable(error.to_string()));
                }
                Err(error @ FetchError::Body(status, _)) if status.is_success() => {
                    return Err(SendError::NotOtlp(status.as_u16(), error.to_string()));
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

    fn conclude(&mut self, response: &Response<Vec<u8>>) -> Result<Option<String>, SendError> {
        let status = response.status();
        let body = response.body();
        let reply: Value = serde_json::from_slice(body).unwrap_or_default();
        if !status.is_success() {
            let message = reply["message"].as_str().or(status.canonical_reason()).unwrap_or_default();
            return Err(SendError::Refused(status.as_u16(), format!("{message:.300}")));
        }
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type =
            content_type.and_then(|value| value.split(';').next()).map_or("no media type", str::trim);
        // Some receivers answer in protobuf whatever they were sent, and some with nothing.
        let is_acknowledged = reply.is_object()
            || media_type == "application/x-protobuf"
            || (body.trim_ascii().is_empty() && media_type != "text/html");
        if !is_acknowledged {
            return Err(SendError::NotOtlp(
                status.as_u16(),
                format!("something that is no OTLP reply ({media_type:.100})"),
            ));
        }
        let partial = &reply["partialSuccess"];
        // OTLP/JSON may spell a 64-bit number as a string.
        let rejected = &partial["rejectedSpans"];
        let rejected = rejected.as_u64().or_else(|| rejected.as_str()?.parse().ok()).unwrap_or(0);
        self.rejected = self.rejected.saturating_add(rejected);
        let remark = partial["errorMessage"].as_str().filter(|remark| !remark.is_empty());
        Ok(remark.map(|remark| format!("{remark:.300}")))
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
