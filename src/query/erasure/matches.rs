//! A filter taken apart, since each seam's account of a call may satisfy another part of it.

use crate::correlate::Outline;
use crate::format::time::Period;
use crate::query::action::Action;
use crate::query::filter::Filter;
use crate::query::payloads::PayloadReader;
use crate::query::record::Record;

/// Which parts of the filter one account satisfies. A part that the user did not give is satisfied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Matches {
    /// The period, the server and the tool.
    subject: bool,
    status: bool,
    session: bool,
    /// `None` if the account does not name its conversation.
    pub conversation: Option<bool>,
    principal: Option<bool>,
    place: Option<bool>,
    text: bool,
    payload: bool,
    file: bool,
}

impl Matches {
    /// Adds a result to the account of its proposal.
    pub fn add_result(&mut self, result: Self) {
        self.status = result.status;
        self.conversation = self.conversation.or(result.conversation);
        self.text |= result.text;
        self.payload |= result.payload;
    }

    /// Whether the filter accepts this account as a part of `action`, whose first account stands for the call, as in `log`.
    /// `if_nameless` is the answer on the conversation if no account names one.
    pub fn is_accepted_in(self, action: &[Self], if_nameless: bool) -> bool {
        let lead = action.first().unwrap_or(&self);
        let conversation = self.conversation.or_else(|| action.iter().find_map(|part| part.conversation));
        lead.subject
            && lead.status
            && (lead.session || self.session)
            && conversation.unwrap_or(if_nameless)
            && action.iter().find_map(|part| part.principal) == Some(true)
            && action.iter().find_map(|part| part.place) == Some(true)
            && action.iter().any(|part| part.text)
            && action.iter().any(|part| part.payload)
            && action.iter().any(|part| part.file)
    }
}

pub struct Matcher {
    whole: Filter,
    subject: Filter,
    status: Filter,
    session: Filter,
    /// Payloads outside this period are not searched.
    searched: Period,
}

impl Matcher {
    pub fn new(filter: &Filter) -> Self {
        let Filter { period, servers, tools, statuses, sessions, .. } = filter.clone();
        Self {
            whole: filter.clone(),
            subject: Filter { period, servers, tools, ..Filter::default() },
            status: Filter { statuses, ..Filter::default() },
            session: Filter { sessions, ..Filter::default() },
            searched: period.widened(Record::COMPARISON_MARGIN_MS),
        }
    }

    /// Whether the filter accepts the action's conversation. `None` if that matters and the action names none.
    pub fn conversation(&self, action: &Action) -> Option<bool> {
        let wanted = &self.whole.conversations;
        let named = action.conversation.as_deref();
        if wanted.is_empty() {
            Some(true)
        } else {
            named.map(|own| wanted.iter().any(|name| name.names(own)))
        }
    }

    pub fn of(&self, action: &Action, outline: Outline, reader: &mut PayloadReader) -> Matches {
        let Filter { principals, here, grep, payload, file, .. } = &self.whole;
        let is_searched = self.searched.contains(action.began);
        // A payload that cannot be opened is no trouble here: the other filters may rule its row out.
        let troubles = std::mem::take(&mut reader.troubles);
        let text = grep.as_ref().is_none_or(|needle| is_searched && reader.has_text(action, needle));
        let payload = payload.is_none_or(|digest| is_searched && reader.has_digest(action, digest));
        let file = file.as_ref().is_none_or(|file| is_searched && file.changed_during(action, reader));
        reader.troubles = troubles;
        let principal = action.principal.as_ref().map(|own| principals.iter().any(|name| **name == **own));
        Matches {
            subject: self.subject.accepts_fields(outline),
            status: self.status.accepts_fields(outline),
            session: self.session.accepts_fields(outline),
            conversation: self.conversation(action),
            principal: if principals.is_empty() { Some(true) } else { principal },
            place: here.as_ref().map_or(Some(true), |here| Some(outline.whereabouts()?.is_within(here))),
            text,
            payload,
            file,
        }
    }
}
