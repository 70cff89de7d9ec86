//! Tells the model APIs apart, by a request's path.

use super::history::History;
use super::reply::ReplyReader;
use super::{anthropic, chat, gemini, interactions, responses};
use crate::format::Api;
use crate::json::Value;

/// The form of the requests and responses of an API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Anthropic,
    Responses,
    Chat,
    Gemini,
    /// The second form of Google's Gemini API.
    Interactions,
}

/// What a request is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The request asks a model for its next turn. Some APIs name the model in the path.
    Turn { wire: Wire, model: Option<String> },
    /// The request gets or cancels the stored response with this id, and is answered with that response.
    Fetch { wire: Wire, id: String },
    /// A POST that may ask for a turn, in an API that is not understood here.
    Unknown,
    /// No model is asked for anything: it lists models, counts tokens or the like.
    NoTurn,
}

impl Purpose {
    /// The purpose of a POST or a GET. No other method has one.
    pub fn of(is_post: bool, path: &str) -> Self {
        let path = path.trim_end_matches('/');
        let stored = if is_post { path.strip_suffix("/cancel") } else { Some(path) };
        if let Some(fetch) = stored.and_then(Self::fetch) {
            return fetch;
        }
        let last = path.rsplit('/').next().unwrap_or_default();
        let (resource, method) = last.rsplit_once(':').unwrap_or(("", last));
        let wire = match method {
            _ if !is_post || resource == "count-tokens" => return Self::NoTurn,
            "count_tokens" | "countTokens" | "input_tokens" | "embeddings" | "embedContent" => {
                return Self::NoTurn;
            }
            "messages" if !path.contains("/threads/") => Wire::Anthropic,
            "rawPredict" | "streamRawPredict" if path.contains("/anthropic/") => Wire::Anthropic,
            "responses" => Wire::Responses,
            "compact" if path.ends_with("/responses/compact") => Wire::Responses,
            "completions" if path.ends_with("/chat/completions") => Wire::Chat,
            "generateContent" | "streamGenerateContent" => Wire::Gemini,
            "interactions" => Wire::Interactions,
            // Code Assist's other methods are about the account.
            _ if resource == "v1internal" => return Self::NoTurn,
            _ => return Self::Unknown,
        };
        let names_model = !resource.is_empty() && path.contains("/models/");
        Self::Turn { wire, model: names_model.then(|| resource.into()) }
    }

    fn fetch(path: &str) -> Option<Self> {
        let (collection, id) = path.rsplit_once('/')?;
        let wire = match collection.rsplit('/').next()? {
            "responses" => Wire::Responses,
            "interactions" => Wire::Interactions,
            _ => return None,
        };
        Some(Self::Fetch { wire, id: id.into() })
    }

    pub fn wire(&self) -> Option<Wire> {
        match self {
            Self::Turn { wire, .. } | Self::Fetch { wire, .. } => Some(*wire),
            Self::Unknown | Self::NoTurn => None,
        }
    }
}

impl Wire {
    pub fn api(self) -> Api {
        match self {
            Self::Anthropic => Api::Anthropic,
            Self::Responses => Api::Responses,
            Self::Chat => Api::Chat,
            Self::Gemini | Self::Interactions => Api::Gemini,
        }
    }

    /// Whether a response can be fetched later by its id.
    pub fn stores_responses(self) -> bool {
        matches!(self, Self::Responses | Self::Interactions)
    }

    pub fn history(self, request: Value) -> History {
        match self {
            Self::Anthropic => anthropic::history(request),
            Self::Responses => responses::history(request),
            Self::Chat => chat::history(request),
            Self::Gemini => gemini::history(request),
            Self::Interactions => interactions::history(request),
        }
    }

    pub fn reader(self) -> Box<dyn ReplyReader> {
        match self {
            Self::Anthropic => Box::new(anthropic::AnthropicReader::default()),
            Self::Responses => Box::new(responses::ResponsesReader::default()),
            Self::Chat => Box::new(chat::ChatReader::default()),
            Self::Gemini => Box::new(gemini::GeminiReader::default()),
            Self::Interactions => Box::new(interactions::InteractionsReader::default()),
        }
    }
}
