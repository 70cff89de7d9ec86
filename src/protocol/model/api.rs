//! Tells the model APIs apart, by a request's path.

use super::history::History;
use super::reply::ReplyReader;
use super::{anthropic, chat, gemini, responses};
use crate::format::Api;
use crate::json::Value;

/// What a request is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It asks a model for its next turn. Some APIs name the model in the path.
    Turn { api: Api, model: Option<String> },
    /// A POST that may ask for a turn, in an API that is not understood here.
    Unknown,
    /// No model is asked for anything: it lists models, counts tokens or the like.
    NoTurn,
}

impl Purpose {
    pub fn of(is_post: bool, path: &str) -> Self {
        let path = path.trim_end_matches('/');
        let last = path.rsplit('/').next().unwrap_or_default();
        let (resource, method) = last.rsplit_once(':').unwrap_or(("", last));
        let api = match method {
            _ if !is_post || resource == "count-tokens" => return Self::NoTurn,
            "count_tokens" | "countTokens" | "input_tokens" | "embeddings" | "embedContent" => {
                return Self::NoTurn;
            }
            "messages" if !path.contains("/threads/") => Api::Anthropic,
            "rawPredict" | "streamRawPredict" if path.contains("/anthropic/") => Api::Anthropic,
            "responses" => Api::Responses,
            "compact" if path.ends_with("/responses/compact") => Api::Responses,
            "completions" if path.ends_with("/chat/completions") => Api::Chat,
            "generateContent" | "streamGenerateContent" => Api::Gemini,
            // Code Assist's other methods are about the account.
            _ if resource == "v1internal" => return Self::NoTurn,
            _ => return Self::Unknown,
        };
        let names_model = !resource.is_empty() && path.contains("/models/");
        Self::Turn { api, model: names_model.then(|| resource.into()) }
    }
}

pub fn history(api: Api, request: Value) -> History {
    match api {
        Api::Anthropic => anthropic::history(request),
        Api::Responses => responses::history(request),
        Api::Chat => chat::history(request),
        Api::Gemini => gemini::history(request),
    }
}

pub fn reader(api: Api) -> Box<dyn ReplyReader> {
    match api {
        Api::Anthropic => Box::new(anthropic::Reader::default()),
        Api::Responses => Box::new(responses::Reader::default()),
        Api::Chat => Box::new(chat::Reader::default()),
        Api::Gemini => Box::new(gemini::Reader::default()),
    }
}
