//! Finds the calls that ran because of each proposal.
//!
//! The surest ties are made first, so that a guess never takes what an id would have claimed.

use foldhash::HashSet;

use super::owners::Owners;
use super::proposals::{
    self, Call, Proposal, Tie, gateway_end, id_keys, is_script, local_keys, may_share_conversation,
};
use crate::correlate::candidates::{Candidates, TOLERANCE_MS};
use crate::correlate::fact::{Fact, FactId, Id, Mark, id};
use crate::correlate::facts::Facts;
use crate::correlate::links::Links;
use crate::format::time::Period;

pub struct Ties<'a> {
    facts: &'a Facts,
    pub proposals: Vec<Proposal<'a>>,
    /// The indexes of the proposals, under each key by which a call can find them.
    candidates: Candidates,
    /// When any proposal can have led to a call, under the key [`ANY_PROPOSAL`].
    lifetimes: Candidates,
    pub owners: Owners,
    /// The calls that are tied by a guess which fits a proposal of another conversation too.
    pub ambiguous: HashSet<FactId>,
}

const ANY_PROPOSAL: Id = Id::MIN;

fn name_keys(facts: &Facts, row: &Fact, tool_key: Option<Id>) -> [Option<Id>; 2] {
    local_keys(facts, row, id(("tool", tool_key)))
}

fn script_turn_keys(facts: &Facts, row: &Fact) -> [Option<Id>; 2] {
    local_keys(facts, row, id("script"))
}

fn script_id_key(row: &Fact) -> Option<Id> {
    row.item.map(|item| id(("item", item)))
}

impl<'a> Ties<'a> {
    pub fn find(facts: &'a Facts, links: &'a Links) -> Self {
        let mut ties = Self::new(facts);
        let ids: HashSet<_> = ties.proposals.iter().filter_map(|proposal| proposal.fact.call_id).collect();
        let may_be_tied = |call: &Call| {
            call.with_id().call_id.is_some_and(|call_id| ids.contains(&call_id))
                || ties.lifetimes.during(ANY_PROPOSAL, around(call)).next().is_some()
        };
        let mut untied: Vec<_> = Call::all(facts, links).filter(may_be_tied).collect();
        untied.sort_by_key(|call| call.fact.began);
        ties.owners = Owners::new(facts, untied.iter().filter_map(|&call| ties.claim_of(call)));
        for tie in
            [Tie::Id, Tie::IdAtAnyTime, Tie::ScriptId, Tie::ScriptTurn, Tie::NameAndArguments, Tie::Name]
        {
            untied.retain(|&call| {
                let Some(index) = ties.best(call, tie) else { return true };
                if matches!(tie, Tie::NameAndArguments | Tie::Name) && ties.has_rival(index, call, tie) {
                    ties.ambiguous.insert(call.lead);
                }
                ties.proposals[index].calls.push((call.lead, tie));
                false
            });
        }
        ties
    }

    fn new(facts: &'a Facts) -> Self {
        let proposals = proposals::with_results(facts);
        let may_run = |(_, proposal): &(FactId, &Proposal)| {
            !proposal.fact.has(Mark::Hosted) && !facts.origin(proposal.fact).is_reviewers
        };
        let mut keyed = Vec::new();
        for (index, proposal) in (0..).zip(&proposals).filter(may_run) {
            let (fact, span) = (proposal.fact, proposal.span(facts));
            let keys =
                id_keys(facts, fact, fact).into_iter().chain(name_keys(facts, fact, facts.tool(fact).key()));
            keyed.extend(keys.flatten().map(|key| (key, span, index)));
            if is_script(facts, fact) {
                // A script may go on after its first result.
                let span = Period { last: gateway_end(facts, fact), ..span };
                let keys = script_turn_keys(facts, fact).into_iter().chain([script_id_key(fact)]);
                keyed.extend(keys.flatten().map(|key| (key, span, index)));
            }
        }
        let lifetimes =
            keyed.iter().map(|&(_, span, _)| span).fold(Vec::<Period>::new(), |mut joined, span| {
                let overlapping = joined.pop_if(|last| last.overlaps(span));
                joined.push(span.join(overlapping));
                joined
            });
        Self {
            facts,
            proposals,
            lifetimes: lifetimes.into_iter().map(|span| (ANY_PROPOSAL, span, 0)).collect(),
            candidates: keyed.into_iter().collect(),
            owners: Owners::default(),
            ambiguous: HashSet::default(),
        }
    }

    /// The proposal that a call fits well if no other call is considered, unless that names its conversation. Also the call's.
    fn claim_of(&self, call: Call) -> Option<(FactId, Id)> {
        let conversation = self.facts.conversation_id(call.caller)?;
        let by_name = if call.fact.has(Mark::SealedArguments) { Tie::Name } else { Tie::NameAndArguments };
        let proposal = &self.proposals[self.best(call, Tie::Id).or_else(|| self.best(call, by_name))?];
        self.facts.conversation_id(proposal.fact).is_none().then_some((proposal.row, conversation))
    }

    /// The indexes of the proposals that a call can be tied to in this way, whether or not another call has been.
    fn fitting(&self, call: Call<'a>, tie: Tie) -> impl Iterator<Item = usize> {
        let facts = self.facts;
        let keys = match tie {
            Tie::Id => [id_keys(facts, call.with_id(), call.caller), [None; 2]],
            Tie::IdAtAnyTime => [[id_keys(facts, call.with_id(), call.caller)[0], None], [None; 2]],
            Tie::ScriptId => [[script_id_key(call.fact), None], [None; 2]],
            Tie::ScriptTurn if !call.with_id().has(Mark::MadeByScript) => [[None; 2]; 2],
            Tie::ScriptTurn => [script_turn_keys(facts, call.caller), [None; 2]],
            Tie::NameAndArguments | Tie::Name => {
                facts.tool(call.fact).keys_of_others().map(|key| name_keys(facts, call.caller, key))
            }
        };
        let period = if tie == Tie::IdAtAnyTime { Period::ALL } else { around(&call) };
        let candidates =
            keys.into_iter().flatten().flatten().flat_map(move |key| self.candidates.during(key, period));
        candidates
            .map(|index| index as usize)
            .filter(move |&index| self.fits(&self.proposals[index], call, tie))
    }

    fn fits(&self, proposal: &Proposal, call: Call, tie: Tie) -> bool {
        let (facts, proposed) = (self.facts, proposal.fact);
        may_share_conversation(facts, proposed, call.caller)
            && match tie {
                Tie::Id | Tie::IdAtAnyTime | Tie::ScriptId => true,
                Tie::ScriptTurn => {
                    proposed.turn.zip(call.caller.turn).is_none_or(|(one, other)| one == other)
                }
                Tie::NameAndArguments | Tie::Name => {
                    // Two ids that differ are two calls, unless the client has put its own in place of the model's.
                    let has_clients_id =
                        proposal.results.iter().any(|&result| facts[result].call_id != proposed.call_id);
                    let lacks_an_id =
                        proposed.call_id.is_none() || call.fact.call_id.is_none() || has_clients_id;
                    let has_its_arguments = proposed.ran_with().is_some()
                        && [call.fact, call.caller]
                            .iter()
                            .any(|row| row.arguments.contains(&proposed.ran_with()));
                    let is_bystander = |conversation| self.owners.is_bystander(facts, conversation, proposed);
                    lacks_an_id
                        && (tie == Tie::Name || has_its_arguments)
                        && facts
                            .tool(proposed)
                            .can_ask_for(facts.tool(call.fact), proposed.has(Mark::HasNamespace))
                        && !facts.conversation_id(call.caller).is_some_and(is_bystander)
                }
            }
    }

    fn is_within(&self, index: usize, call: Call) -> bool {
        self.proposals[index].span(self.facts).contains(call.fact.began)
    }

    fn best(&self, call: Call<'a>, tie: Tie) -> Option<usize> {
        let seam = |row: &Fact| self.facts.origin(row).seam;
        let is_free = |&index: &usize| match (tie, &self.proposals[index].calls) {
            // Each seam may have its own row of the call, where their join has failed.
            (Tie::Id | Tie::IdAtAnyTime, calls) => {
                calls.iter().all(|&(other, _)| seam(&self.facts[other]) != seam(call.fact))
            }
            (Tie::ScriptId | Tie::ScriptTurn, _) => true,
            (Tie::NameAndArguments | Tie::Name, calls) => calls.is_empty(),
        };
        let rank = |&index: &usize| {
            let Proposal { fact, calls, .. } = &self.proposals[index];
            (!self.is_within(index, call), !calls.is_empty(), fact.began.abs_diff(call.fact.began), index)
        };
        self.fitting(call, tie).filter(is_free).min_by_key(rank)
    }

    /// Whether a proposal of another conversation fits a call as well as the one with this index.
    fn has_rival(&self, index: usize, call: Call<'a>, tie: Tie) -> bool {
        let conversation = |index: usize| self.facts.conversation_id(self.proposals[index].fact);
        self.fitting(call, tie).any(|rival| {
            conversation(rival) != conversation(index)
                && self.is_within(rival, call) >= self.is_within(index, call)
        })
    }
}

/// When a call may have begun, by another recorder's clock.
fn around(call: &Call) -> Period {
    Period { first: call.fact.began, last: call.fact.began }.widened(TOLERANCE_MS)
}
