//! Spans as OTLP/JSON texts, and the requests that carry them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::attribute::text;
use crate::delivery::otel_variables::Variable;
use crate::diagnostics::Diagnostics;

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
    pub fn push(&mut self, span: &Value) {
        let text = span.to_string();
        self.bytes += text.len();
        self.spans.push(text);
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
        let attributes: Vec<_> = attributes.iter().map(|(key, value)| text(key, Some(value))).collect();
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
