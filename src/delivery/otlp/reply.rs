//! What a receiver's reply says, in either encoding. Some receivers answer in protobuf whatever they were sent.

use http::Response;
use http::header::CONTENT_TYPE;
use serde_json::Value;

use super::options::PROTOBUF;
use super::protobuf::Fields;

/// An `ExportTraceServiceResponse`.
#[derive(Default)]
pub struct Receipt {
    /// Spans that the receiver says it has dropped.
    pub rejected: u64,
    /// Empty if the receiver made none.
    pub remark: String,
}

impl Receipt {
    /// `None` if the body is no OTLP reply. Some receivers answer with nothing.
    pub fn of(response: &Response<Vec<u8>>) -> Option<Self> {
        let body = response.body();
        if let Ok(reply @ Value::Object(_)) = serde_json::from_slice(body) {
            let partial = &reply["partialSuccess"];
            // OTLP/JSON may spell a 64-bit number as a string.
            let rejected = &partial["rejectedSpans"];
            return Some(Self {
                rejected: rejected.as_u64().or_else(|| rejected.as_str()?.parse().ok()).unwrap_or(0),
                remark: partial["errorMessage"].as_str().unwrap_or_default().into(),
            });
        }
        if media_type(response) == PROTOBUF {
            let partial = Fields::read(Fields::read(body)?.bytes(1))?;
            return Some(Self {
                rejected: partial.integer(1),
                remark: String::from_utf8_lossy(partial.bytes(2)).into(),
            });
        }
        (body.trim_ascii().is_empty() && media_type(response) != "text/html").then(Self::default)
    }
}

/// The message of a refusal's `Status`, or its plain text, or else the words of its status code.
pub fn refusal(response: &Response<Vec<u8>>) -> String {
    let body = response.body();
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = match (json["message"].as_str(), media_type(response)) {
        (Some(message), _) => message.as_bytes(),
        (None, PROTOBUF) => Fields::read(body).unwrap_or_default().bytes(2),
        (None, "text/plain") => body.trim_ascii(),
        _ => &[],
    };
    match message {
        [] => response.status().canonical_reason().unwrap_or_default().into(),
        _ => String::from_utf8_lossy(message).into(),
    }
}

pub fn media_type(response: &Response<Vec<u8>>) -> &str {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.and_then(|value| value.split(';').next()).map_or("no media type", str::trim)
}
