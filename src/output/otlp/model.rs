//! What a `model_call` adds to its span, by the semantic conventions for generative AI.

use serde_json::{Value, json};

use super::attribute::{integer, text};
use crate::format::{Api, Key, Row};
use crate::query::tokens::Tokens;

fn api(call: Row) -> Option<Api> {
    Api::from_word(call.word(Key::Api)?)
}

pub fn operation(call: Row) -> &'static str {
    if api(call) == Some(Api::Gemini) { "generate_content" } else { "chat" }
}

/// The conventions name the provider whose format is spoken. `server.address` tells who really answered.
fn provider(api: Api) -> &'static str {
    match api {
        Api::Anthropic => "anthropic",
        Api::Responses | Api::Chat => "openai",
        Api::Gemini => "gcp.gemini",
    }
}

pub fn attributes(call: Row) -> impl Iterator<Item = Option<Value>> + use<> {
    let (upstream, tokens) = (call.text(Key::Upstream), Tokens::of(call));
    let upstream = upstream.as_deref();
    let with_port = upstream
        .and_then(|upstream| upstream.rsplit_once(':'))
        .and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let finish_reasons = |reason| json!({"key": "gen_ai.response.finish_reasons", "value": {"arrayValue": {"values": [{"stringValue": reason}]}}});
    [
        text("gen_ai.operation.name", Some(operation(call))),
        text("gen_ai.provider.name", api(call).map(provider)),
        text("server.address", with_port.map(|(host, _)| host).or(upstream)),
        integer("server.port", with_port.map(|(_, port)| port)),
        text("gen_ai.response.id", call.text(Key::ResponseId).as_deref()),
        text("gen_ai.response.model", call.text(Key::ResponseModel).as_deref()),
        call.text(Key::StopReason).map(finish_reasons),
        integer("gen_ai.usage.input_tokens", tokens.input),
        integer("gen_ai.usage.output_tokens", tokens.output),
        integer("gen_ai.usage.cache_read.input_tokens", tokens.cache_read),
        integer("gen_ai.usage.cache_creation.input_tokens", tokens.cache_write),
    ]
    .into_iter()
}
