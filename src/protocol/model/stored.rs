//! The responses that a provider stores, and that a client can fetch by their ids.
//!
//! A client may poll such a response, or resume its stream, any number of times and also while the first stream is open. Each
//! call, the end and the count of tokens are recorded by the exchange that shows them first.

use super::reply::{OpenCalls, Proposal};
use crate::format::Fields;
use crate::json::Digest;
use crate::protocol::Recent;
use crate::protocol::output::Fingerprint;

const RESPONSES: usize = 10_000;
/// How many [`Fact`]s of all responses are remembered.
const FACTS: usize = 50_000;
/// How many broken streams can be resumed in the middle of a call, and how many bytes each may hold of its calls.
const SUSPENDED: usize = 256;
const SUSPENDED_BYTES: usize = 512 << 10;

/// What a request says of the conversation that its response belongs to.
#[derive(Clone, Default)]
pub struct Context {
    pub conversation: Option<Digest>,
    /// The fields that each row of the request and its response has.
    pub fields: Fields,
    /// Where the response's proposals stand in the conversation, as `Awaiting` has it.
    pub results_before: usize,
    pub history_label: Option<Fingerprint>,
}

/// How one exchange names a stored response.
#[derive(Clone, Copy)]
pub struct Handle {
    /// Stands for the response's id and the exchange that made it, since some servers give every response the same id.
    response: Fingerprint,
    is_fetch: bool,
}

/// Something about a response that is recorded once.
#[derive(Clone, Copy)]
pub enum Fact<'a> {
    Call(&'a Proposal),
    End,
    Usage,
}

#[derive(Default)]
pub struct StoredResponses {
    by_id: Recent<Fingerprint, (Fingerprint, Context), RESPONSES>,
    /// The facts that have been recorded, and whether a fetch showed them.
    facts: Recent<Fingerprint, bool, FACTS>,
    suspended: Recent<Fingerprint, OpenCalls, SUSPENDED>,
}

impl StoredResponses {
    /// Notes the response that an exchange has asked a model for.
    pub fn insert(&mut self, id: &str, exchange: u64, context: &Context) -> Handle {
        let id = Fingerprint::of_bytes(id.as_bytes());
        let response = Fingerprint::of_all([Some(id), Some(Fingerprint::of_bytes(&exchange.to_be_bytes()))]);
        self.by_id.insert(id, (response, context.clone()));
        Handle { response, is_fetch: false }
    }

    /// Begins a fetch. There is a context if this gateway saw the request for the response.
    pub fn find(&self, id: &str) -> (Handle, Option<&Context>) {
        let id = Fingerprint::of_bytes(id.as_bytes());
        let known = self.by_id.get(&id);
        let response = known.map_or(id, |(response, _)| *response);
        (Handle { response, is_fetch: true }, known.map(|(_, context)| context))
    }

    /// Whether no other exchange has recorded a fact. The caller is to record it then.
    pub fn claim(&mut self, handle: Handle, fact: Fact) -> bool {
        let key = |word: &[u8]| {
            let call = if let Fact::Call(call) = fact { Some(call.identity()) } else { None };
            Fingerprint::of_all([Some(handle.response), Some(Fingerprint::of_bytes(word)), call])
        };
        let own = key(match fact {
            Fact::Call(call) if call.is_incomplete => b"part",
            Fact::Call(_) => b"call",
            Fact::End => b"end",
            Fact::Usage => b"usage",
        });
        // A part of a call is no news once the whole call has a row.
        let mut earlier = [own, key(b"call")].into_iter().filter_map(|key| self.facts.get(&key));
        if earlier.any(|by_fetch| *by_fetch || handle.is_fetch) {
            return false;
        }
        self.facts.insert(own, handle.is_fetch);
        true
    }

    /// Keeps the open calls of a stream that has broken off, for the stream that resumes it.
    pub fn suspend(&mut self, handle: Handle, calls: OpenCalls) {
        self.suspended.remove(&handle.response);
        if calls.size() <= SUSPENDED_BYTES {
            self.suspended.insert(handle.response, calls);
        }
    }

    pub fn suspended(&self, handle: Handle) -> OpenCalls {
        let mut calls = self.suspended.get(&handle.response).cloned().unwrap_or_default();
        calls.has_changed = false;
        calls
    }
}
