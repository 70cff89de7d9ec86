//! The ids of the client's requests.

use crate::json::Value;
use crate::protocol::mcp::pairing::Id;

/// An id as an answer is matched with it. `1`, `"1"` and `1.0` are one key, as they are to some clients.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdKey(Id);

impl IdKey {
    pub(super) fn of(value: Value) -> Self {
        let id = Id::of(value);
        Self(id.whole_number().map_or(id, Id::Integer))
    }
}

#[derive(Clone, Debug)]
pub struct RequestId {
    pub key: IdKey,
    pub(super) exact: Id,
    /// As the client spelled it, for an answer that the bridge gives.
    pub(super) spelling: Box<[u8]>,
}

impl RequestId {
    pub(super) fn of(value: Value) -> Self {
        Self { key: IdKey::of(value), exact: Id::of(value), spelling: value.raw().into() }
    }
}
