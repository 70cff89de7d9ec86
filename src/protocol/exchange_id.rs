//! The name of an HTTP exchange while it lasts.

use std::num::NonZeroU64;

/// Numbers the exchanges of one process. An exchange is one HTTP request with its response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExchangeId(NonZeroU64);

impl ExchangeId {
    pub fn new(index: u64) -> Self {
        Self(NonZeroU64::MIN.saturating_add(index))
    }
}
