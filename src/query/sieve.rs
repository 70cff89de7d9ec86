//! Spares a filtered reading the cost of making an entry for each call that it will not show.
//!
//! A call is passed over only if no other row can change its fields, and it can change no other entry but by being the
//! proxy's row of a hook's call. The timeline is still told enough to find that out.

use super::filter::Filter;
use super::join::{Links, ProxiedCall};
use crate::format::{Event, Key, Row, Seam, Status};

/// What is left of a call that the filter rules out.
pub struct PassedOver(pub Option<ProxiedCall>);

pub struct Sieve {
    /// `None` once every row is needed.
    filter: Option<Filter>,
}

impl Sieve {
    pub fn new(filter: &Filter) -> Self {
        // A filter on conversations also shows a hook's row whose proxy's row has gone by.
        Self { filter: filter.conversations.is_empty().then(|| filter.clone()) }
    }

    #[inline]
    pub fn pass_over(&mut self, row: Row) -> Option<PassedOver> {
        let filter = self.filter.as_ref()?;
        if row.word(Key::Seam).and_then(Seam::from_word) == Some(Seam::Gateway) {
            // From here on, each call is compared with what the model proposed.
            self.filter = None;
            return None;
        }
        let is_whole = row.evt() == Some(Event::ToolCall)
            && matches!(row.status(), Some(Status::Ok | Status::Error | Status::Unknown))
            && row.raw(Key::PreviousCall).is_none();
        if !is_whole || !filter.rules_out_call(row) {
            return None;
        }
        match Links::of(row, Event::ToolCall)? {
            Links::Call { awaits: None, proxied } => Some(PassedOver(proxied)),
            _ => None,
        }
    }
}
