//! The tokens of a model's calls.

use crate::format::{Key, Row};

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
