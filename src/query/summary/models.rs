//! Sums up the calls to each model for `report`, by conversation.

use std::collections::BTreeMap;

use crate::format::time::UnixMs;
use crate::format::{Key, Row, Status};
use crate::query::tokens::Tokens;

const LISTED: usize = 500;

#[derive(Clone, Copy, Default)]
pub struct ModelUse {
    pub calls: u64,
    pub failed: u64,
    pub tokens: Tokens,
    /// When the first of the calls began.
    pub first: Option<UnixMs>,
}

impl ModelUse {
    fn add(&mut self, row: Row, time: UnixMs) {
        // A fetch shows more of a call that has its own row, and a client may leave a response that goes on.
        let [is_fetch, goes_on] = [Key::Fetched, Key::InProgress].map(|key| row.flag(key) == Some(true));
        self.calls += u64::from(!is_fetch);
        self.failed += u64::from(row.status() != Some(Status::Ok) && !goes_on);
        self.tokens = self.tokens.plus(Tokens::of(row));
        self.first = Some(self.first.map_or(time, |first| first.min(time)));
    }
}

/// Who made some calls to a model.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Asker {
    /// The digest of the harness's session id.
    pub conversation: Option<String>,
    /// The gateway's session, where the harness names no conversation.
    pub session: Option<String>,
}

#[derive(Default)]
pub struct Models {
    pub by_model: BTreeMap<String, ModelUse>,
    by_asker: BTreeMap<Asker, ModelUse>,
}

impl Models {
    /// Takes a `model_call` row that began at `time`.
    pub fn add(&mut self, row: Row, time: UnixMs) {
        let text = |key| row.text(key).map(String::from);
        let conversation = text(Key::HarnessSessionDigest);
        let asker = Asker { session: text(Key::Session).filter(|_| conversation.is_none()), conversation };
        self.by_model.entry(row.model().unwrap_or_default().into()).or_default().add(row, time);
        self.by_asker.entry(asker).or_default().add(row, time);
    }

    /// The latest conversations, newest first.
    pub fn by_conversation(&self) -> Vec<(&Asker, &ModelUse)> {
        let mut latest: Vec<_> = self.by_asker.iter().collect();
        latest.sort_by_key(|(_, used)| std::cmp::Reverse(used.first));
        latest.truncate(LISTED);
        latest
    }

    pub fn conversation_count(&self) -> usize {
        self.by_asker.len()
    }
}
