//! What a `model_call` adds to its span, by the semantic conventions for generative AI.

use serde_json::{Value, json};

use super::attribute::{integer, text};
use crate::format::Api;
use crate::query::model_side::ModelSide;

pub fn operation(side: &ModelSide) -> &'static str {
    if side.api == Some(Api::Gemini) { "generate_content" } else { "chat" }
}

/// The conventions name the provider whose format is spoken. `server.address` tells who really answered.
fn provider(api: Api) -> &'static str {
    match api {
        Api::Anthropic => "anthropic",
        Api::Responses | Api::Chat => "openai",
        Api::Gemini => "gcp.gemini",
    }
}

pub fn attributes(side: &ModelSide) -> impl Iterator<Item = Option<Value>> {
    let upstream = side.upstream.as_deref();
    let with_port = upstream
        .and_then(|upstream| upstream.rsplit_once(':'))
        .and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let finish_reasons = |reason| json!({"key": "gen_ai.response.finish_reasons", "value": {"arrayValue": {"values": [{"stringValue": reason}]}}});
    [
        text("gen_ai.operation.name", Some(operation(side))),
        text("gen_ai.provider.name", side.api.map(provider)),
        text("server.address", with_port.map(|(host, _)| host).or(upstream)),
        integer("server.port", with_port.map(|(_, port)| port)),
        text("gen_ai.response.id", side.response_id.as_deref()),
        text("gen_ai.response.model", side.response_model.as_deref()),
        side.stop_reason.as_ref().map(finish_reasons),
        integer("gen_ai.usage.input_tokens", side.tokens.input),
        integer("gen_ai.usage.output_tokens", side.tokens.output),
        integer("gen_ai.usage.cache_read.input_tokens", side.tokens.cache_read),
        integer("gen_ai.usage.cache_creation.input_tokens", side.tokens.cache_write),
    ]
    .into_iter()
}
