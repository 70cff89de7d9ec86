//! How requests are sent, as the `OTEL_EXPORTER_OTLP_*` variables say.

use std::io::{self, Write};
use std::time::Duration;

use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};

use super::protobuf;
use crate::delivery::otel_variables::Variable;
use crate::diagnostics::Diagnostics;

pub const PROTOBUF: &str = "application/x-protobuf";
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
/// Stands for a timeout of 0, which means none.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

pub struct Options {
    headers: HeaderMap,
    pub is_protobuf: bool,
    is_gzipped: bool,
    pub timeout: Duration,
}

impl Options {
    pub fn from_environment(diagnostics: Diagnostics) -> Self {
        let header =
            |name: String, value: String| Some((HeaderName::try_from(name).ok()?, value.try_into().ok()?));
        let headers = Variable::of_exporter("HEADERS").map(|listed| listed.entries(diagnostics, header));
        let timeout =
            option("TIMEOUT", "a number of milliseconds", diagnostics, |text| match text.parse().ok()? {
                0 => Some(LONGEST_TIMEOUT),
                milliseconds => Some(Duration::from_millis(milliseconds).min(LONGEST_TIMEOUT)),
            });
        let is_second = |name, [first, second]: [&str; 2]| {
            let parse = |text: &str| (text == first || text == second).then_some(text == second);
            option(name, &format!("{first} or {second}"), diagnostics, parse).unwrap_or(false)
        };
        Self {
            headers: headers.into_iter().flatten().collect(),
            is_protobuf: is_second("PROTOCOL", ["http/json", "http/protobuf"]),
            is_gzipped: is_second("COMPRESSION", ["none", "gzip"]),
            timeout: timeout.unwrap_or(USUAL_TIMEOUT),
        }
    }

    /// The POST of a request that is given as OTLP/JSON.
    pub fn post(&self, url: &Uri, json: &str) -> io::Result<Request<Vec<u8>>> {
        let mut headers = self.headers.clone();
        let (media_type, mut body) = match self.is_protobuf {
            true => (PROTOBUF, protobuf::encode(&serde_json::from_str(json)?)),
            false => ("application/json", json.into()),
        };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        if self.is_gzipped {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let mut post = Request::post(url).body(body).map_err(io::Error::other)?;
        *post.headers_mut() = headers;
        Ok(post)
    }
}

fn option<T>(
    name: &str,
    expected: &str,
    diagnostics: Diagnostics,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<T> {
    let Variable { name, value } = Variable::of_exporter(name)?;
    let parsed = parse(&value.to_ascii_lowercase());
    if parsed.is_none() {
        diagnostics
            .emit(format_args!("warning: {name} is not used, since it is {value:.40} and not {expected}"));
    }
    parsed
}
