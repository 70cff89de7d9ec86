//! Which entries a query wants. Several values of one filter are alternatives; different filters all apply.

use super::entry::Entry;
use super::payloads::{Needle, PayloadReader};
use super::status;
use super::who::ConversationName;
use crate::format::time::Period;
use crate::format::{Key, Row, Status};
use crate::json::Digest;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub period: Period,
    pub servers: Vec<String>,
    pub tools: Vec<String>,
    pub statuses: Vec<Status>,
    /// Whole ids, or their beginnings.
    pub sessions: Vec<String>,
    pub conversations: Vec<ConversationName>,
    pub principals: Vec<String>,
    /// The plain digest of a payload.
    pub payload: Option<Digest>,
    pub grep: Option<Needle>,
}

/// A UUID may be given by its first eight digits or more, as `log` shows it. Any other id must match whole.
fn names(given: &str, id: &str) -> bool {
    id == given || (given.len() >= 8 && id.starts_with(given) && uuid::Uuid::try_parse(id).is_ok())
}

fn any<T>(wanted: &[T], test: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(test)
}

impl Filter {
    /// Payloads are read only if a filter asks about them, and all the others accept the entry.
    pub fn accepts(&self, entry: &Entry, payloads: &mut PayloadReader) -> bool {
        self.accepts_fields(entry)
            && self.payload.is_none_or(|digest| payloads.has_digest(entry, digest))
            && self.grep.as_ref().is_none_or(|needle| payloads.has_text(entry, needle))
    }

    pub fn reads_payloads(&self) -> bool {
        self.grep.is_some() || self.payload.is_some()
    }

    /// The text to look for, if nothing else narrows the search.
    pub fn only_grep(&self) -> Option<&Needle> {
        self.grep.as_ref().filter(|_| *self == Self { grep: self.grep.clone(), ..Self::default() })
    }

    /// Whether [`Self::accepts_fields`] is sure to refuse the entry of this `tool_call` row, if no later row changes its status.
    #[inline]
    pub fn rules_out_call(&self, row: Row) -> bool {
        let text = |key| row.text(key).unwrap_or_default();
        let began = || row.time(Key::Started).or_else(|| row.time(Key::Ts)).unwrap_or(0);
        !(any(&self.servers, |server| *server == text(Key::Server))
            && any(&self.tools, |tool| *tool == text(Key::Tool))
            && any(&self.statuses, |wanted| status::of(row) == Some(*wanted))
            && any(&self.sessions, |id| names(id, &text(Key::Session)) || names(id, &text(Key::Run)))
            && (self.period == Period::ALL || self.period.contains(began())))
    }

    pub fn accepts_fields(&self, entry: &Entry) -> bool {
        let conversation = entry.who.conversation.as_ref();
        // The line that was shown for it named no conversation, so only a filter on that has missed it.
        (!entry.is_repeat || !self.conversations.is_empty())
            && any(&self.conversations, |name| conversation.is_some_and(|digest| name.names(digest)))
            && any(&self.principals, |name| entry.who.principal.as_ref() == Some(name))
            && self.period.contains(entry.time)
            && any(&self.servers, |server| *server == entry.server)
            && any(&self.tools, |tool| entry.is_tool() && entry.name.as_ref() == Some(tool))
            && any(&self.statuses, |status| {
                entry.status == Some(*status) && (entry.is_traffic() || *status != Status::Ok)
            })
            && any(&self.sessions, |session| {
                names(session, &entry.session) || names(session, &entry.session_key)
            })
    }
}
