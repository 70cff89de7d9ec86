//! The two sides that are compared: each proposal with its results, and each call that ran.

use foldhash::HashMap;

use crate::correlate::candidates::{Candidates, HORIZON_MS};
use crate::correlate::fact::{Fact, FactId, Id, Mark, id};
use crate::correlate::facts::Facts;
use crate::correlate::links::{self, Basis, Links};
use crate::format::Event;
use crate::format::time::{Period, UnixMs};
use crate::protocol::harness::Codex;

/// What a call that ran shares with its proposal, from the surest to the least sure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    Id,
    /// An id, although their times do not fit. A clock may have been set meanwhile.
    IdAtAnyTime,
    /// The call names the script that made it.
    ScriptId,
    /// The call was made by a script, and this one was proposed in its turn.
    ScriptTurn,
    NameAndArguments,
    Name,
}

pub struct Proposal<'a> {
    pub row: FactId,
    pub fact: &'a Fact,
    pub results: Vec<FactId>,
    /// The leads of the calls that ran because of it.
    pub calls: Vec<(FactId, Tie)>,
}

/// A call that ran.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub lead: FactId,
    pub fact: &'a Fact,
    /// The row that knows who made the call: a hook's, or else its lead.
    pub caller: &'a Fact,
    /// The hook's row and the lead may be of two calls that were made at once.
    pub is_ambiguous: bool,
}

impl<'a> Call<'a> {
    pub fn new(facts: &'a Facts, links: &Links, lead: FactId) -> Self {
        let (caller, basis) = links::hook(links.of(lead)).unwrap_or((lead, Basis::Id));
        Self { lead, fact: &facts[lead], caller: &facts[caller], is_ambiguous: basis == Basis::Ambiguous }
    }

    pub fn all(facts: &'a Facts, links: &'a Links) -> impl Iterator<Item = Self> {
        let leads = facts.iter().filter(|&(row, fact)| fact.is_execution() && links.is_lead(row));
        leads.map(|(lead, _)| Self::new(facts, links, lead))
    }

    /// The row that has the harness's id for the call, if any has.
    pub fn with_id(self) -> &'a Fact {
        if self.fact.call_id.is_some() { self.fact } else { self.caller }
    }
}

/// Codex's model proposes one script, which makes any number of calls.
pub fn is_script(facts: &Facts, proposal: &Fact) -> bool {
    proposal.item.is_some() && facts.tool(proposal).text == Codex::SCRIPT_TOOL
}

pub fn may_share_conversation(facts: &Facts, one: &Fact, other: &Fact) -> bool {
    facts.conversation_id(one).zip(facts.conversation_id(other)).is_none_or(|(one, other)| one == other)
}

/// The keys under which rows that share `value` find each other: that of their conversation, and that of their scope.
pub fn local_keys(facts: &Facts, row: &Fact, value: Id) -> [Option<Id>; 2] {
    [
        facts.conversation_id(row).map(|conversation| id((value, conversation))),
        Some(id((value, facts.origin(row).scope))),
    ]
}

/// The keys under which rows with one call id find each other. The first is safe to use at any time.
pub fn id_keys(facts: &Facts, row: &Fact, caller: &Fact) -> [Option<Id>; 2] {
    match row.call_id {
        Some(call_id) if !row.has(Mark::DistinctiveCallId) => local_keys(facts, caller, call_id),
        distinctive => [distinctive, None],
    }
}

/// Until when a gateway's proposals can still lead to calls.
pub fn gateway_end(facts: &Facts, row: &Fact) -> UnixMs {
    let session = facts.session(row);
    if session.has_ended { session.period.last + HORIZON_MS } else { UnixMs::MAX }
}

impl Proposal<'_> {
    /// When its call can have begun: from the proposal until its last result went back.
    pub fn span(&self, facts: &Facts) -> Period {
        let last =
            self.results.last().map_or_else(|| gateway_end(facts, self.fact), |&result| facts[result].began);
        Period { first: self.fact.began, last: last.max(self.fact.began) }
    }
}

/// Each proposal with its results. A result names its proposal by number, unless another gateway process saw that.
pub fn with_results(facts: &Facts) -> Vec<Proposal<'_>> {
    let new = |(row, fact)| Proposal { row, fact, results: Vec::new(), calls: Vec::new() };
    let mut proposals: Vec<_> = facts.of_kind(Event::ToolProposed).map(new).collect();
    let number = |fact: &Fact| Some((facts.origin(fact).session, fact.number?));
    let by_number: HashMap<_, _> = proposals
        .iter()
        .enumerate()
        .filter_map(|(index, proposal)| Some((number(proposal.fact)?, index)))
        .collect();
    let (numbered, mut others): (Vec<_>, Vec<_>) =
        facts.of_kind(Event::ToolResult).partition(|(_, result)| result.number.is_some());
    for (row, result) in numbered {
        if let Some(&index) = number(result).and_then(|number| by_number.get(&number)) {
            proposals[index].results.push(row);
        }
    }
    let unanswered = (0..).zip(&proposals).filter(|(_, proposal)| proposal.results.is_empty());
    let by_id: Candidates = unanswered
        .flat_map(|(index, Proposal { fact, .. })| {
            id_keys(facts, fact, fact)
                .into_iter()
                .flatten()
                .map(move |key| (key, Period::between(Some(fact.began), None), index))
        })
        .collect();
    others.sort_by_key(|(_, result)| result.began);
    for (row, result) in others {
        let until = (!result.has(Mark::DistinctiveCallId)).then_some(result.began);
        let keys = id_keys(facts, result, result).into_iter().flatten();
        let mut candidates = keys.flat_map(|key| by_id.during(key, Period::between(None, until)));
        let fits = |proposal: &Proposal| {
            proposal.results.is_empty() && may_share_conversation(facts, proposal.fact, result)
        };
        if let Some(index) = candidates.find(|&index| fits(&proposals[index as usize])) {
            proposals[index as usize].results.push(row);
        }
    }
    proposals
}
