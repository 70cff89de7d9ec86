//! What a request says of the conversation so far, in the same terms for every API.

use super::json;
use crate::json::Value;

/// Calls are no further back than this from their results, and a longer search could take quadratic time.
const MOST_CALLS_BACK: usize = 1024;

#[derive(Default)]
pub struct History<'a> {
    pub model: Option<String>,
    /// The definitions of the tools that the model may call.
    pub tools: Option<Value<'a>>,
    /// The harness's ids for the conversation and the turn, where the body has them.
    pub session_id: Option<String>,
    pub turn_id: Option<String>,
    /// The response that it continues, if the provider keeps the history and only new items are sent.
    pub continues: Option<String>,
    /// The harness's version of the model's earlier calls.
    pub calls: Vec<ResentCall<'a>>,
    pub results: Vec<FedBack<'a>>,
    /// The index of the first result that follows the model's last words.
    pub first_latest: usize,
    /// What the user says after the model's last words.
    pub prompts: Vec<Value<'a>>,
    /// How many items of the history are the model's.
    pub model_items: usize,
}

pub struct ResentCall<'a> {
    pub id: Option<String>,
    pub name: Option<String>,
    /// Only where the API has them as an object.
    pub arguments: Option<Value<'a>>,
}

/// A tool's result on its way to the model.
#[derive(Default)]
pub struct FedBack<'a> {
    pub id: Option<String>,
    pub name: Option<String>,
    pub content: Option<Value<'a>>,
    /// `None` if the API has no way to say.
    pub is_error: Option<bool>,
    /// The tool is still running, and another result will follow.
    pub is_interim: bool,
}

impl<'a> History<'a> {
    /// Begins with the members that most APIs name alike.
    pub fn new(request: Value<'a>) -> Self {
        Self {
            model: json::name(request, &["model"]),
            tools: json::at(request, &["tools"]),
            ..Self::default()
        }
    }

    /// Notes an item that the model made. All before it is old.
    pub fn add_model_item(&mut self) {
        self.first_latest = self.results.len();
        self.prompts.clear();
        self.model_items += 1;
    }

    /// The call that one of the latest results answers: the one with its id, or else the one in its place.
    pub fn call_of(&self, index: usize) -> Option<&ResentCall<'a>> {
        let result = &self.results[index];
        let mut recent = self.calls.iter().rev().take(MOST_CALLS_BACK);
        let by_id = recent.find(|call| call.id.is_some() && call.id == result.id);
        let in_place = || self.calls.get(self.calls.len().checked_sub(self.results.len() - index)?);
        by_id.or_else(|| in_place().filter(|call| result.name.is_none() || call.name == result.name))
    }
}
