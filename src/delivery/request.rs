//! Spans as OTLP/JSON texts, and the requests that carry them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::otel_variables::Variable;
use crate::diagnostics::Diagnostics;

/// The attributes of a span that hold payloads, and the one that says how they were kept.
pub const ARGUMENTS: &str = "gen_ai.tool.call.arguments";
pub const RESULT: &str = "gen_ai.tool.call.result";
pub const CHANGES: &str = "arcaeon.changes";
pub const PAYLOADS: &str = "arcaeon.payloads";

const OUR_NAME: &str = "arcaeon-adapter";
const SERVICE_NAME: &str = "service.name";
const MAX_SPANS: usize = 1000;
const MAX_BYTES: usize = 2 << 20;

/// The spans of the next request.
#[derive(Default)]
pub struct Batch {
    pub spans: Vec<String>,
    bytes: usize,
}

impl Batch {
    pub fn push(&mut self, span: String) {
        self.bytes += span.len();
        self.spans.push(span);
    }

    pub fn is_full(&self) -> bool {
        self.spans.len() >= MAX_SPANS || self.bytes >= MAX_BYTES
    }
}

/// What the spans are said to come from.
pub struct Resource(Value);

impl Resource {
    pub fn from_environment(diagnostics: Diagnostics) -> Self {
        let mut attributes = BTreeMap::from([(SERVICE_NAME.to_owned(), OUR_NAME.to_owned())]);
        if let Some(listed) = Variable::read("OTEL_RESOURCE_ATTRIBUTES") {
            attributes.extend(listed.entries(diagnostics, |key, value| Some((key, value))));
        }
        attributes.extend(Variable::read("OTEL_SERVICE_NAME").map(|name| (SERVICE_NAME.into(), name.value)));
        let attributes: Vec<_> = attributes.iter().map(|(key, value)| text(key, value)).collect();
        Self(json!({"attributes": attributes}))
    }

    /// An `ExportTraceServiceRequest`.
    pub fn request(&self, spans: &[String]) -> String {
        let (resource, spans) = (&self.0, spans.join(","));
        let scope = json!({"name": OUR_NAME, "version": env!("CARGO_PKG_VERSION")});
        format!(
            r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"scope":{scope},"spans":[{spans}]}}]}}]}}"#
        )
    }
}

fn text(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

/// Takes a span's arguments and result out, and notes that in the span. Returns whether it had any.
#[cfg(feature = "network")]
pub fn remove_payloads(span: &mut Value) -> bool {
    let Some(attributes) = span["attributes"].as_array_mut() else { return false };
    let has_key = |attribute: &Value, keys: &[&str]| keys.iter().any(|&key| attribute["key"] == key);
    let has_payloads = attributes.iter().any(|attribute| has_key(attribute, &[ARGUMENTS, RESULT, CHANGES]));
    if has_payloads {
        attributes.retain(|attribute| !has_key(attribute, &[ARGUMENTS, RESULT, CHANGES, PAYLOADS]));
        attributes.push(text(PAYLOADS, "too_large_to_send"));
    }
    has_payloads
}
