//! What a request says of the conversation so far, in the same terms for every API.

use super::json;
use crate::json::{Digest, Value};
use crate::protocol::output::Fingerprint;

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
    /// If the provider keeps the history and only new items are sent: the id of the response that they follow, or of the
    /// conversation that they are added to.
    pub continues: Option<Fingerprint>,
    pub stored_in: Option<Fingerprint>,
    /// The harness's version of the model's earlier calls.
    pub calls: Vec<ResentCall<'a>>,
    pub results: Vec<FedBack<'a>>,
    /// The index of the first result that follows the model's last words.
    pub first_latest: usize,
    /// What the user says after the model's last words.
    pub prompts: Vec<Value<'a>>,
    /// The request has the model go on with a response, and its prompt is that of the request before.
    pub repeats_prompt: bool,
    /// How many items of the history are the model's.
    pub model_items: usize,
    /// Where the model's last words began.
    last_words: Point,
}

/// A place in a history, by what stands before it. A harness may shorten old results, so only their number counts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Point {
    /// Stands for all that the user has said.
    pub prompts: Option<Fingerprint>,
    pub results: usize,
}

pub fn label(text: &Option<String>) -> Option<Fingerprint> {
    text.as_ref().map(|text| Fingerprint::of_bytes(text.as_bytes()))
}

pub struct ResentCall<'a> {
    pub id: Option<String>,
    pub name: Option<String>,
    /// Only where the API has them as an object.
    pub arguments: Option<Value<'a>>,
}

impl<'a> ResentCall<'a> {
    /// A call with an `id`, a `name`, and its arguments under this key.
    pub fn of(call: Value<'a>, arguments: &str) -> Self {
        let [id, name] = ["id", "name"].map(|key| json::name(call, &[key]));
        Self { id, name, arguments: json::at(call, &[arguments]) }
    }
}

/// A tool's result on its way to the model.
#[derive(Default)]
pub struct FedBack<'a> {
    pub id: Option<String>,
    pub name: Option<String>,
    pub content: Option<Value<'a>>,
    /// `None` if the API has no way to say.
    pub is_error: Option<bool>,
    /// The exit code of a command which ran, if the harness's own words tell it.
    pub exit_code: Option<i64>,
    /// The client refuses a call that the provider asked it to approve.
    pub is_denial: bool,
    /// The tool is still running, and another result will follow.
    pub is_interim: bool,
    /// Where the model's last words before it began.
    pub called_at: Point,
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
        self.last_words = self.end();
        self.first_latest = self.results.len();
        self.prompts.clear();
        self.model_items += 1;
    }

    pub fn add_result(&mut self, result: FedBack<'a>) {
        self.results.push(FedBack { called_at: self.last_words, ..result });
    }

    /// The place after all the items so far, where the model's answer will stand.
    pub fn end(&self) -> Point {
        let add = |earlier, prompt: &Value| {
            Some(Fingerprint::of_all([earlier, Some(Fingerprint::of_bytes(prompt.raw()))]))
        };
        Point { prompts: self.prompts.iter().fold(self.last_words.prompts, add), results: self.results.len() }
    }

    pub fn is_kept_by_provider(&self) -> bool {
        self.continues.or(self.stored_in).is_some()
    }

    /// One label for a point of this history, which is the same in each request of the conversation.
    pub fn origin_of(&self, point: Point, conversation: Option<Digest>) -> Fingerprint {
        self.continues.or(self.stored_in).unwrap_or_else(|| {
            let conversation = conversation.map(|digest| Fingerprint::of_bytes(digest.hash()));
            let results = Fingerprint::of_bytes(&point.results.to_be_bytes());
            Fingerprint::of_all([conversation, point.prompts, Some(results)])
        })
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
