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
    /// The indexes of proposals, under the keys by which a call can find them in the current round.
    candidates: Candidates,
    pub owners: Owners,
    /// The calls that are tied by a guess which fits a proposal of another conversation too.
    pub ambiguous: HashSet<FactId>,
}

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
        let proposals = proposals::with_results(facts);
        let mut untied = calls_in_reach(facts, links, &proposals);
        let mut ties = Self {
            facts,
            proposals,
            candidates: Candidates::default(),
            owners: Owners::default(),
            ambiguous: HashSet::default(),
        };
        let is_nameless = |proposal: &Proposal| facts.conversation(proposal.fact).is_none();
        ties.index(is_nameless);
        if ties.proposals.iter().any(is_nameless) {
            ties.owners = Owners::new(facts, untied.iter().flat_map(|&call| ties.claims_of(call)));
        }
        ties.tie(&mut untied, &[Tie::Id, Tie::IdAtAnyTime, Tie::ScriptId, Tie::ScriptTurn]);
        if !untied.is_empty() {
            ties.index(|proposal| proposal.calls.is_empty());
            ties.tie(&mut untied, &[Tie::NameAndArguments, Tie::Name]);
            ties.tie_leftovers(untied);
        }
        Self { candidates: Candidates::default(), ..ties }
    }

    /// Has calls find each proposal by its ids, and those that `is_found_by_name` by their tools too.
    fn index(&mut self, is_found_by_name: impl Fn(&Proposal) -> bool) {
        let facts = self.facts;
        let may_run = |fact: &Fact| !fact.has(Mark::Hosted) && !facts.origin(fact).is_reviewers;
        let runnable = (0..).zip(&self.proposals).filter(|(_, proposal)| may_run(proposal.fact));
        self.candidates = Candidates::default();
        self.candidates = Candidates::from_iter(runnable.flat_map(|(index, proposal)| {
            let (fact, span) = (proposal.fact, proposal.span(facts));
            let by_name = is_found_by_name(proposal).then(|| name_keys(facts, fact, facts.tool(fact).key()));
            let own = id_keys(facts, fact, fact).into_iter().chain(by_name.into_iter().flatten());
            let of_script = script_span(facts, fact).into_iter().flat_map(move |span| {
                script_turn_keys(facts, fact)
                    .into_iter()
                    .chain([script_id_key(fact)])
                    .map(move |key| (key, span))
            });
            own.map(move |key| (key, span))
                .chain(of_script)
                .filter_map(move |(key, span)| Some((key?, span, index)))
        }));
    }

    /// Takes each call out of `untied` that can be tied in one of these ways.
    fn tie(&mut self, untied: &mut Vec<Call<'a>>, ways: &[Tie]) {
        for &tie in ways {
            untied.retain(|&call| {
                let Some(index) = self.best(call, tie) else { return true };
                if matches!(tie, Tie::NameAndArguments | Tie::Name) && self.has_rival(index, call, tie) {
                    self.ambiguous.insert(call.lead);
                }
                self.proposals[index].calls.push((call.lead, tie));
                false
            });
        }
    }

    /// A conversation whose claims were all contested seems a bystander. Its calls still get the proposals that are left over.
    fn tie_leftovers(&mut self, untied: Vec<Call<'a>>) {
        let mut owners = std::mem::take(&mut self.owners);
        for call in untied {
            if let Some(index) = self.best(call, surest_by_name(call)) {
                self.ambiguous.insert(call.lead);
                owners.add(self.facts, self.proposals[index].row, self.facts.conversation_id(call.caller));
                self.proposals[index].calls.push((call.lead, Tie::Name));
            }
        }
        self.owners = owners;
    }

    /// The proposals that name no conversation and that a call fits well if no other call is considered, each with the call's.
    fn claims_of(&self, call: Call<'a>) -> impl Iterator<Item = (FactId, Id)> {
        let by_id = self.best(call, Tie::Id);
        let best = by_id.or_else(|| self.best(call, surest_by_name(call)));
        let as_good = self.fitting(call, surest_by_name(call)).take_while(move |_| by_id.is_none());
        best.into_iter().chain(as_good.filter(move |&index| self.is_within(index, call))).filter_map(
            move |index| {
                let Proposal { row, fact, .. } = self.proposals[index];
                Some(row)
                    .filter(|_| self.facts.conversation_id(fact).is_none())
                    .zip(self.facts.conversation_id(call.caller))
            },
        )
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
        let has_its_name =
            || facts.tool(proposed).can_ask_for(facts.tool(call.fact), proposed.has(Mark::HasNamespace));
        may_share_conversation(facts, proposed, call.caller)
            && match tie {
                // An id that is counted comes again in other turns, for other tools.
                Tie::Id | Tie::IdAtAnyTime => {
                    proposed.has(Mark::DistinctiveCallId)
                        || has_its_name()
                        || proposal.span(facts).contains(call.fact.began)
                }
                Tie::ScriptId => true,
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
                        && has_its_name()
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

fn surest_by_name(call: Call) -> Tie {
    if call.fact.has(Mark::SealedArguments) { Tie::Name } else { Tie::NameAndArguments }
}

/// When a call may have begun, by another recorder's clock.
fn around(call: &Call) -> Period {
    Period { first: call.fact.began, last: call.fact.began }.widened(TOLERANCE_MS)
}

/// When a script can have made calls, which may be after its first result. `None` for any other proposal.
fn script_span(facts: &Facts, proposal: &Fact) -> Option<Period> {
    is_script(facts, proposal).then(|| Period { first: proposal.began, last: gateway_end(facts, proposal) })
}

/// The calls that began in some proposal's time, or have the id of one, in order of their beginning.
fn calls_in_reach<'a>(facts: &'a Facts, links: &'a Links, proposals: &[Proposal]) -> Vec<Call<'a>> {
    let span = |proposal: &Proposal| {
        script_span(facts, proposal.fact).unwrap_or(proposal.span(facts)).widened(TOLERANCE_MS)
    };
    let spans = Period::union(proposals.iter().map(span).collect(), 0);
    let ids: HashSet<_> = proposals.iter().filter_map(|proposal| proposal.fact.call_id).collect();
    // Calls come nearly in order of time, and most lie in the same gap between two spans as the call before.
    let mut gap = Period::NONE;
    let is_in_reach = |call: &Call| {
        let began = call.fact.began;
        if !gap.contains(began) {
            let next = spans.partition_point(|span| span.last < began);
            gap = Period::between(
                next.checked_sub(1).map(|last| spans[last].last + 1),
                spans.get(next).map(|span| span.first - 1),
            );
        }
        !gap.contains(began) || call.with_id().call_id.is_some_and(|call_id| ids.contains(&call_id))
    };
    let mut calls: Vec<_> = Call::all(facts, links).filter(is_in_reach).collect();
    calls.sort_by_key(|call| call.fact.began);
    calls
}
