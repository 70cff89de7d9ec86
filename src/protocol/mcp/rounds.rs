//! Links the retry of an `input_required` request to the round before it.
//!
//! Nothing on the wire names that round. It is known by its method, its name and its `requestState`; without
//! state, by its arguments and the keys that it asked for, and the row then calls the link `inferred`.

use std::collections::BTreeMap;

use sha2::{Digest as _, Sha256};

use super::message::Ask;
use super::request::Request;
use super::scribe::Scribe;
use crate::format::{Key, RowId};
use crate::json::{Canon, Value};
use crate::protocol::limits;

type Hash = [u8; 32];
/// What a retry must repeat, the digest of its arguments, and its age.
type Mark = (Hash, Hash, u64);

#[derive(Default)]
pub struct Rounds {
    waiting: BTreeMap<Mark, (RowId, u64)>,
    by_age: BTreeMap<u64, Mark>,
    count: u64,
}

impl Rounds {
    /// Remembers a request that was answered with `input_required`. Returns whether another had to be forgotten.
    pub fn expect_retry(
        &mut self,
        conversation: u64,
        request: &Request,
        result: Value,
        canon: &mut Canon,
    ) -> bool {
        let Some(row_id) = request.row_id else { return false };
        let state = result.get("requestState").and_then(Value::non_null);
        let (subject, arguments) = marks(conversation, request, (state, result.get("inputRequests")), canon);
        self.count += 1;
        self.waiting.insert((subject, arguments, self.count), (row_id, request.round));
        self.by_age.insert(self.count, (subject, arguments, self.count));
        let full = self.by_age.len() > limits::REMEMBERED;
        full && self.by_age.pop_first().is_some_and(|(_, oldest)| self.waiting.remove(&oldest).is_some())
    }

    /// If `ask` is a retry, adds the digest of its answers and the link to its last round.
    pub fn link(&mut self, conversation: u64, request: &mut Request, ask: Ask, scribe: &mut Scribe) {
        let (state, responses) = (ask.param("requestState"), ask.param("inputResponses"));
        if state.is_none() && responses.is_none() {
            return;
        }
        scribe.digest(Key::InputResponsesDigest, responses, &mut request.fields);
        scribe.digest(Key::RequestStateDigest, state, &mut request.fields);
        let (subject, arguments) = marks(conversation, request, (state, responses), &mut scribe.canon);
        let first_two = |from: Hash, to: Hash| -> Vec<Mark> {
            self.waiting
                .range((subject, from, 0)..=(subject, to, u64::MAX))
                .take(2)
                .map(|(mark, _)| *mark)
                .collect()
        };
        let mut found = first_two(arguments, arguments);
        if found.is_empty() && state.is_some() {
            found = first_two([0; 32], [0xff; 32]);
        }
        let Some((row_id, round)) = found.first().and_then(|mark| self.waiting.remove(mark)) else { return };
        self.by_age.remove(&found[0].2);
        request.round = round + 1;
        let fields = request.fields.number(Key::Round, request.round);
        match row_id {
            RowId::Request(number) => fields.number(Key::PreviousRequest, number),
            RowId::Call(number) | RowId::Outcome(number) => fields.number(Key::PreviousCall, number),
        };
        fields.text(Key::Link, if state.is_some() && found.len() == 1 { "state" } else { "inferred" });
    }
}

fn marks(
    conversation: u64,
    request: &Request,
    (state, keyed): (Option<Value>, Option<Value>),
    canon: &mut Canon,
) -> (Hash, Hash) {
    let field = |key| request.fields.all().get(key).unwrap_or_default();
    let mut subject = Sha256::new_with_prefix(conversation.to_le_bytes());
    for key in [Key::Tool, Key::Method, Key::Name, Key::UriDigest] {
        subject.update(field(key));
        subject.update(b"\n");
    }
    match state {
        Some(state) => subject.update(canon.digest(state).hash()),
        None => {
            let mut keys: Vec<_> =
                keyed.into_iter().flat_map(Value::members).map(|(key, _)| canon.digest(key)).collect();
            keys.sort_unstable();
            subject.update(b"keys");
            keys.iter().for_each(|key| subject.update(key.hash()));
        }
    }
    (subject.finalize().into(), Sha256::digest(field(Key::ArgsDigest)).into())
}
