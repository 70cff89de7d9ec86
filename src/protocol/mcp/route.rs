//! The way that a frame came, which decides the requests that it can answer.

use std::num::NonZeroU64;

use crate::json::Digest;
use crate::protocol::{ExchangeId, Side};

/// Stands for the `Mcp-Session-Id` of one HTTP client. The id itself is a secret, and is not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct McpSessionId(NonZeroU64);

impl McpSessionId {
    pub fn of_header(value: &[u8]) -> Self {
        let number = Digest::of_bytes(value).hash().first_chunk().copied().map_or(0, u64::from_le_bytes);
        Self(NonZeroU64::MIN | number)
    }

    /// For a URL that names a session in its query, or else at the end of its path. It may be relative or absolute.
    pub fn of_url(url: &[u8]) -> Self {
        let after = |at: usize| &url[at + 1..];
        let query = memchr::memchr(b'?', url).map(after);
        Self::of_header(query.or_else(|| memchr::memrchr(b'/', url).map(after)).unwrap_or(url))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub from: Side,
    /// `None` on stdio, and for an HTTP client that has no session.
    pub mcp_session: Option<McpSessionId>,
    /// The exchange that the frame was sent in or answers. `None` on stdio, and on a GET stream that resumes
    /// no known exchange.
    pub exchange: Option<ExchangeId>,
}

impl Route {
    pub fn stdio(from: Side) -> Self {
        Self { from, mcp_session: None, exchange: None }
    }
}
