//! The result of the correlation, and what it says of each action without the text of its rows.

use std::sync::Arc;

use foldhash::HashMap;

use super::fact::{Fact, FactId, Mark};
use super::facts::{Facts, Origin};
use super::links::{self, Basis, Link, Links, Part};
use super::model::{Class, Comparison};
use crate::format::{Event, Place, Status};

#[derive(Default)]
pub struct Correlation {
    pub(super) links: Links,
    pub(super) joins_rounds: bool,
    /// For each later round that is an action of its own, the first round of its request.
    pub(super) first_rounds: HashMap<FactId, FactId>,
    pub(super) comparisons: HashMap<FactId, Comparison>,
    /// For each fact: whether it has a comparison. Most have none, and this tells that faster than the map.
    pub(super) is_compared: Vec<bool>,
    /// The sealed calls in ambiguous inferences. To correlate again with their opened arguments may settle those.
    pub contested: Vec<FactId>,
}

impl Correlation {
    /// Each action, in the order of the rows that stand for them. Each row is in exactly one.
    pub fn actions<'a>(&'a self, facts: &'a Facts) -> impl DoubleEndedIterator<Item = Outline<'a>> {
        facts.iter().filter(|&(row, _)| self.links.is_lead(row)).map(|(lead, _)| self.outline(facts, lead))
    }

    pub fn classes(&self) -> impl Iterator<Item = (FactId, Class)> {
        self.comparisons.iter().filter_map(|(&lead, comparison)| Some((lead, comparison.class?)))
    }

    /// The action that a row stands for. A row that belongs to another's action is taken alone, with its own ends.
    pub fn outline<'a>(&'a self, facts: &'a Facts, lead: FactId) -> Outline<'a> {
        let comparison = self.is_compared[lead as usize].then(|| &self.comparisons[&lead]);
        Outline { correlation: self, facts, lead, fact: &facts[lead], links: self.links.of(lead), comparison }
    }
}

#[derive(Clone, Copy)]
pub struct Outline<'a> {
    correlation: &'a Correlation,
    pub facts: &'a Facts,
    pub lead: FactId,
    pub fact: &'a Fact,
    links: &'a [Link],
    comparison: Option<&'a Comparison>,
}

impl<'a> Outline<'a> {
    /// Its rows, the lead first.
    pub fn rows(self) -> impl Iterator<Item = Link> + use<'a> {
        let lead = Link { lead: self.lead, row: self.lead, part: Part::Lead };
        [lead].into_iter().chain(self.links.iter().copied())
    }

    pub fn has_row_marked(self, mark: Mark) -> bool {
        self.rows().any(|link| self.facts[link.row].has(mark))
    }

    /// The action's rows that name a list of changes on disk.
    pub fn rows_with_changes(self) -> impl Iterator<Item = FactId> + use<'a> {
        self.rows().map(|link| link.row).filter(move |row| self.facts.with_changes.binary_search(row).is_ok())
    }

    pub fn origin(self) -> &'a Origin {
        self.facts.origin(self.fact)
    }

    /// The row that tells how the call ended.
    pub fn last(self) -> &'a Fact {
        &self.facts[links::last(self.links).unwrap_or(self.lead)]
    }

    /// Whether any later rounds of the request would be among its rows.
    pub fn has_all_rounds(self) -> bool {
        self.correlation.joins_rounds
    }

    pub fn hook(self) -> Option<(Self, Basis)> {
        let (hook, basis) = links::hook(self.links)?;
        Some((self.correlation.outline(self.facts, hook), basis))
    }

    /// The hook's row that tells who made a proxy's call. A hook sees all the rounds of a request as one call.
    fn caller(self) -> Option<Self> {
        let first = self.correlation.first_rounds.get(&self.lead);
        let call = first.map_or(self, |&first| self.correlation.outline(self.facts, first));
        call.hook().filter(|&(_, basis)| basis != Basis::Ambiguous).map(|(hook, _)| hook)
    }

    pub fn comparison(self) -> Comparison {
        self.comparison.copied().unwrap_or_default()
    }

    pub fn class(self) -> Option<Class> {
        self.comparison().class
    }

    /// Its final status. A result tells that of a proposal, and the failure of a call whose harness did not say how it ended.
    pub fn status(self) -> Option<Status> {
        let result = || {
            self.rows()
                .filter(|link| link.part == Part::Result)
                .last()
                .map(|link| self.facts[link.row].status)
        };
        match self.last().status {
            own if self.fact.is(Event::ToolProposed) => result().unwrap_or(own),
            Some(Status::Unknown) if result() == Some(Some(Status::Error)) => Some(Status::Error),
            own => own,
        }
    }

    /// The digest of its harness's session id, as far as any of its rows tells that.
    pub fn conversation(self) -> Option<&'a Arc<str>> {
        let own = self.facts.conversation(self.caller().unwrap_or(self).fact);
        let learnt = || self.facts.conversation_of(&self.facts.origins[self.comparison().named_by? as usize]);
        own.or_else(learnt).map(|conversation| &conversation.digest)
    }

    pub fn principal(self) -> Option<&'a Arc<str>> {
        self.origin().principal.as_ref().or_else(|| self.caller()?.origin().principal.as_ref())
    }

    /// Where a hook says that the action was made.
    pub fn place(self) -> Option<&'a Arc<Place>> {
        self.caller().unwrap_or(self).origin().place.as_ref()
    }

    /// The action's place, or else that of its conversation.
    pub fn whereabouts(self) -> Option<&'a Arc<Place>> {
        self.place().or_else(|| self.facts.places.get(self.conversation()?))
    }

    /// The action as its conversation knows it. A call that is put down to nobody is still known to somebody's hooks.
    pub fn as_its_caller_saw_it(self) -> Self {
        self.hook().filter(|&(_, basis)| basis == Basis::Ambiguous).map_or(self, |(hook, _)| hook)
    }

    /// Whether the action is a call that ran, or that a model asked for and no other seam saw.
    pub fn is_call(self) -> bool {
        self.fact.is(Event::ToolCall) || (self.fact.is(Event::ToolProposed) && self.class().is_some())
    }

    pub fn is_users_prompt(self) -> bool {
        self.fact.is(Event::UserPrompt) && !self.origin().is_subagents
    }

    /// Whether all that is known of it waits in the in-flight file of a recorder that is gone.
    pub fn is_unrecovered(self) -> bool {
        self.fact.has(Mark::Pending)
            && self.fact.status != Some(Status::Open)
            && self.hook().is_none_or(|(hook, _)| hook.fact.has(Mark::Pending))
    }
}
