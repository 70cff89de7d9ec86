//! Links the retry of an `input_required` request to the round before it.
//!
//! Nothing on the wire names that round. It is recognized by its subject and its `requestState`. Without
//! state it is recognized by its arguments and the keys that it asked for, and the link is called `inferred`.

use std::collections::BTreeMap;

use super::message::Invocation;
use super::request::{Request, Subject};
use super::route::McpSessionId;
use crate::format::{Key, RowBuilder, RowId};
use crate::json::Value;
use crate::protocol::limits;
use crate::protocol::output::{Fingerprint, Output, Payload};

/// What a retry has in common with the round before it, whatever its arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Series {
    mcp_session: Option<McpSessionId>,
    fingerprint: Fingerprint,
}

impl Series {
    /// `inputs` is the `inputRequests` of an answer, or the `inputResponses` of a retry. They have the same keys.
    fn new(
        mcp_session: Option<McpSessionId>,
        subject: &Subject,
        state: Option<Fingerprint>,
        inputs: Option<Value>,
        out: &mut Output,
    ) -> Self {
        let inputs = inputs.filter(|_| state.is_none()).into_iter().flat_map(Value::members);
        let mut keys: Vec<_> = inputs.map(|(key, _)| Some(out.fingerprint(key))).collect();
        keys.sort_unstable();
        let tool = subject.tool.as_deref().map(Fingerprint::of_bytes);
        Self {
            mcp_session,
            fingerprint: Fingerprint::of_all([tool, subject.target, state].into_iter().chain(keys)),
        }
    }
}

/// Sorts the rounds of one series together, and among them those with the same arguments, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RoundKey {
    series: Series,
    arguments: Option<Fingerprint>,
    arrival: u64,
}

struct Round {
    row_id: RowId,
    number: u64,
}

/// The rounds that wait for a retry.
#[derive(Default)]
pub struct Rounds {
    waiting: BTreeMap<RoundKey, Round>,
    by_arrival: BTreeMap<u64, RoundKey>,
    arrivals: u64,
}

impl Rounds {
    /// Remembers a request that was answered with this `input_required` result.
    pub fn expect_retry(
        &mut self,
        mcp_session: Option<McpSessionId>,
        request: &Request,
        result: Value,
        out: &mut Output,
    ) {
        let Some(row_id) = request.row_id() else { return };
        let state = result.get("requestState").and_then(Value::non_null).map(|state| out.fingerprint(state));
        let series = Series::new(mcp_session, &request.subject, state, result.get("inputRequests"), out);
        self.arrivals += 1;
        let key = RoundKey { series, arguments: request.subject.arguments, arrival: self.arrivals };
        self.waiting.insert(key, Round { row_id, number: request.round });
        self.by_arrival.insert(key.arrival, key);
        if self.by_arrival.len() > limits::REMEMBERED
            && let Some((_, oldest)) = self.by_arrival.pop_first()
        {
            self.waiting.remove(&oldest);
            out.gaps.forgotten += 1;
        }
    }

    /// If a request is a retry, adds to its row what it brought, and the link to the round before.
    pub fn link(
        &mut self,
        mcp_session: Option<McpSessionId>,
        request: &mut Request,
        invocation: Invocation,
        row: &mut RowBuilder,
        out: &mut Output,
    ) {
        let responses = invocation.param("inputResponses");
        if let Some(responses) = responses {
            out.payload(Payload::InputResponses, responses, row);
        }
        let state =
            invocation.param("requestState").map(|state| out.payload(Payload::RequestState, state, row));
        if state.is_none() && responses.is_none() {
            return;
        }
        let series = Series::new(mcp_session, &request.subject, state, responses, out);
        let arguments = request.subject.arguments;
        let mut candidates = self.first_two(series, arguments, |key| key.arguments == arguments);
        if candidates.is_empty() && state.is_some() {
            // The state names the round well enough, even if the client has changed its arguments.
            candidates = self.first_two(series, None, |_| true);
        }
        let Some(key) = candidates.first() else { return };
        self.by_arrival.remove(&key.arrival);
        let Some(previous) = self.waiting.remove(key) else { return };

        request.round = previous.number + 1;
        row.details.number(Key::Round, request.round);
        match previous.row_id {
            RowId::Request(number) | RowId::Exchange(number) => {
                row.details.number(Key::PreviousRequest, number)
            }
            RowId::Call(number) | RowId::Outcome(number) => row.details.number(Key::PreviousCall, number),
        };
        row.details
            .text(Key::Link, if state.is_some() && candidates.len() == 1 { "state" } else { "inferred" });
    }

    /// Up to two rounds of a series, from those with `arguments` on, for as long as they `fit`. Two are
    /// enough to tell whether the first is the only one.
    fn first_two(
        &self,
        series: Series,
        arguments: Option<Fingerprint>,
        fits: impl Fn(&RoundKey) -> bool,
    ) -> Vec<RoundKey> {
        let keys = self.waiting.range(RoundKey { series, arguments, arrival: 0 }..).map(|(key, _)| *key);
        keys.take_while(|key| key.series == series && fits(key)).take(2).collect()
    }
}
