//! What a gateway's row says beyond that which all rows have.

use crate::format::{Api, Key, Row};

#[derive(Clone, Debug, Default)]
pub struct ModelSide {
    /// The numbers of its exchange and of its proposal, in its session.
    pub exchange: Option<u64>,
    pub proposal: Option<u64>,
    /// The group that a proposal's tool belongs to.
    pub namespace: Option<String>,
    /// The provider runs the call. A result has this if the provider reported it.
    pub is_hosted: bool,
    pub needs_approval: bool,
    /// The row is from Codex's automatic reviewer of approvals, which runs with no hooks and no MCP servers.
    pub is_reviewers: bool,
    /// A result with an exit code is that of a command which ran.
    pub has_exit_code: bool,

    // Only a `model_call` has the rest.
    pub api: Option<Api>,
    /// How many proposals it had. Unknown if the recorder was killed.
    pub proposals: Option<u64>,
    pub is_unread: bool,
    /// The provider was still at work on the response when the exchange ended.
    pub is_in_progress: bool,
    pub tokens: Tokens,
    pub upstream: Option<String>,
    pub response_id: Option<String>,
    pub response_model: Option<String>,
    pub stop_reason: Option<String>,
    pub error: Option<String>,
}

/// As the provider reported them. The input includes what was read from the cache or written to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
}

impl Tokens {
    pub fn of(row: Row) -> Self {
        Self {
            input: row.number(Key::InputTokens),
            output: row.number(Key::OutputTokens),
            cache_read: row.number(Key::CacheReadTokens),
            cache_write: row.number(Key::CacheWriteTokens),
        }
    }

    pub fn plus(self, more: Self) -> Self {
        let sum = |one: Option<u64>, other| one.into_iter().chain(other).reduce(u64::saturating_add);
        Self {
            input: sum(self.input, more.input),
            output: sum(self.output, more.output),
            cache_read: sum(self.cache_read, more.cache_read),
            cache_write: sum(self.cache_write, more.cache_write),
        }
    }
}

impl ModelSide {
    pub fn of(row: Row) -> Self {
        let text = |key| row.text(key).map(String::from);
        Self {
            exchange: row.number(Key::Exchange),
            proposal: row.number(Key::Proposal),
            namespace: text(Key::Namespace),
            is_hosted: row.flag(Key::Hosted) == Some(true),
            needs_approval: row.flag(Key::NeedsApproval) == Some(true),
            is_reviewers: row.word(Key::AgentType) == Some(b"guardian"),
            has_exit_code: row.raw(Key::ExitCode).is_some(),
            api: row.word(Key::Api).and_then(Api::from_word),
            proposals: row.number(Key::Proposals),
            is_unread: row.flag(Key::Unread) == Some(true),
            is_in_progress: row.flag(Key::InProgress) == Some(true),
            tokens: Tokens::of(row),
            upstream: text(Key::Upstream),
            response_id: text(Key::ResponseId),
            response_model: text(Key::ResponseModel),
            stop_reason: text(Key::StopReason),
            error: text(Key::Error),
        }
    }
}
