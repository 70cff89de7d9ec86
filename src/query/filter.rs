//! Which actions a query wants. Several values of one filter are alternatives; different filters all apply.

use super::action::Action;
use super::changes::FileSubject;
use super::payloads::{Needle, PayloadReader};
use super::who::ConversationName;
use crate::correlate::Outline;
use crate::format::time::Period;
use crate::format::{Event, Place, Status};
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
    pub here: Option<Place>,
    /// The plain digest of a payload.
    pub payload: Option<Digest>,
    pub grep: Option<Needle>,
    pub file: Option<FileSubject>,
}

/// A UUID may be given by its first eight digits or more, as `log` shows it. Any other id must match whole.
fn names(given: &str, id: &str) -> bool {
    id == given || (given.len() >= 8 && id.starts_with(given) && uuid::Uuid::try_parse(id).is_ok())
}

fn any<T>(wanted: &[T], test: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(test)
}

impl Filter {
    /// Whether the filters on payloads accept an action. They read none unless they were given.
    pub fn accepts_payloads(&self, action: &Action, payloads: &mut PayloadReader) -> bool {
        self.payload.is_none_or(|digest| payloads.has_digest(action, digest))
            && self.grep.as_ref().is_none_or(|needle| payloads.has_text(action, needle))
            && self.file.as_ref().is_none_or(|file| file.changed_during(action, payloads))
    }

    pub fn reads_payloads(&self) -> bool {
        self.grep.is_some() || self.payload.is_some() || self.file.is_some()
    }

    /// The text to look for, if nothing else narrows the search.
    pub fn only_grep(&self) -> Option<&Needle> {
        self.grep.as_ref().filter(|_| *self == Self { grep: self.grep.clone(), ..Self::default() })
    }

    /// The action, if the filters on fields accept it.
    ///
    /// A filter on who made a call, or where, gets the hook's row alone of a call that is put down to nobody.
    pub fn choose<'a>(&self, action: Outline<'a>) -> Option<Outline<'a>> {
        if self.accepts_fields(action) {
            return Some(action);
        }
        let asks_who = !(self.conversations.is_empty() && self.principals.is_empty() && self.here.is_none());
        asks_who.then(|| action.as_its_caller_saw_it()).filter(|&seen| self.accepts_fields(seen))
    }

    /// Whether it asks for more than a period.
    pub fn is_narrower_than_its_period(&self) -> bool {
        *self != Self { period: self.period, ..Self::default() }
    }

    pub fn accepts_fields(&self, action: Outline) -> bool {
        let Outline { facts, fact, .. } = action;
        let is_kind = |test: fn(Event) -> bool| fact.evt.is_some_and(test);
        self.period.contains(fact.began)
            && any(&self.servers, |server| *server == action.origin().server)
            && any(&self.tools, |tool| is_kind(Event::is_about_tool) && *tool == facts.tool(fact).text)
            && any(&self.sessions, |session| facts.session(fact).names.iter().any(|id| names(session, id)))
            && any(&self.statuses, |&status| {
                action.status() == Some(status) && (is_kind(Event::is_traffic) || status != Status::Ok)
            })
            && any(&self.conversations, |name| action.conversation().is_some_and(|digest| name.names(digest)))
            && self
                .here
                .as_ref()
                .is_none_or(|here| action.whereabouts().is_some_and(|place| place.is_within(here)))
            && any(&self.principals, |name| action.principal().is_some_and(|principal| **principal == **name))
    }
}
