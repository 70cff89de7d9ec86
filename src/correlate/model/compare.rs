//! Gives each action its class, and makes one action of its proposal, its call and its result.

use foldhash::HashMap;

use super::class::Class;
use super::proposals::{Call, Proposal, Tie, is_script};
use super::ties::Ties;
use super::watched::Watched;
use crate::correlate::fact::{Fact, FactId, Mark};
use crate::correlate::facts::Facts;
use crate::correlate::links::{Link, Links, Part};
use crate::format::{Event, Seam, Status};
use crate::protocol::harness::Codex;

/// What the model's side says of one action.
#[derive(Clone, Copy, Default)]
pub struct Comparison {
    /// `None` for an action that could not be compared.
    pub class: Option<Class>,
    /// The proposal that a call ran because of.
    pub proposal: Option<FactId>,
    /// The call and its proposal share no id.
    pub is_inferred: bool,
    /// How many calls a script made.
    pub script_calls: u32,
    /// A proposal has a result and no call, and no hook is expected for it.
    pub fires_no_hook: bool,
    /// The index of an origin that names the conversation of an action whose own rows do not.
    pub named_by: Option<u32>,
}

pub fn compare(facts: &Facts, links: &Links) -> (Vec<Link>, HashMap<FactId, Comparison>) {
    let (mut found, mut comparisons) = (Vec::new(), HashMap::<FactId, Comparison>::default());
    if !facts.has_seam(Seam::Gateway) {
        return (found, comparisons);
    }
    let ties = Ties::find(facts, links);
    let watched = Watched::new(facts, links, &ties);
    comparisons.reserve(ties.proposals.len());
    for proposal in &ties.proposals {
        // A proposal and its results go with their call, but a script stands by itself.
        let first_call = proposal.calls.first().filter(|_| !is_script(facts, proposal.fact));
        let lead = first_call.map_or(proposal.row, |&(call, _)| call);
        if first_call.is_some() {
            found.push(Link { lead, row: proposal.row, part: Part::Proposal });
        } else {
            comparisons.insert(lead, of_proposal(facts, proposal, &watched));
        }
        found.extend(proposal.results.iter().map(|&row| Link { lead, row, part: Part::Result }));
        for &(lead, tie) in &proposal.calls {
            let is_sure = !ties.ambiguous.contains(&lead) && !Call::new(facts, links, lead).is_ambiguous;
            let last = &facts[links.last_of(lead)];
            let never_ran =
                last.has(Mark::NeverRan) || (last.has(Mark::NoEndEvent) && has_failed(facts, proposal));
            let comparison = Comparison {
                class: Some(if never_ran { Class::Refused } else { Class::Matched }),
                proposal: Some(proposal.row),
                is_inferred: !matches!(tie, Tie::Id | Tie::IdAtAnyTime | Tie::ScriptId),
                named_by: is_sure.then_some(proposal.fact.origin),
                ..Comparison::default()
            };
            comparisons.insert(lead, comparison);
        }
    }
    let is_unproposed = |call: Call| {
        watched.may_have_seen(call)
            && !comparisons.contains_key(&call.lead)
            && watched.gateway_saw_turn_of(call)
    };
    for call in Vec::from_iter(Call::all(facts, links).filter(|&call| is_unproposed(call))) {
        let harness = facts.origin(call.fact).harness;
        if !harness.is_some_and(|harness| harness.lets_user_call(&facts.tool(call.fact).text)) {
            comparisons
                .insert(call.lead, Comparison { class: Some(Class::Unproposed), ..Comparison::default() });
        }
    }
    let of_model = [Event::ModelCall, Event::ToolProposed, Event::ToolResult]
        .into_iter()
        .flat_map(|evt| facts.of_kind(evt));
    for (row, fact) in of_model.filter(|(_, fact)| facts.conversation(fact).is_none()) {
        if let Some(origin) = ties.owners.origin_naming(facts, fact) {
            comparisons.entry(row).or_default().named_by = Some(origin);
        }
    }
    (found, comparisons)
}

/// Whether a proposal's result is an error, and not that of a command which ran and failed.
fn has_failed(facts: &Facts, proposal: &Proposal) -> bool {
    let result = proposal.results.last().map(|&result| &facts[result]);
    result.is_some_and(|result| result.status == Some(Status::Error) && !result.has(Mark::HasExitCode))
}

/// For a proposal that stands for its action.
fn of_proposal(facts: &Facts, proposal: &Proposal, watched: &Watched) -> Comparison {
    let (fact, results) = (proposal.fact, || proposal.results.iter().map(|&result| &facts[result]));
    // A request for approval does not show yet that the provider ran the call.
    let is_hosted = |row: &Fact| row.has(Mark::Hosted) && !row.has(Mark::NeedsApproval);
    let is_without_hooks =
        fact.item.is_some() && Codex::TOOLS_WITHOUT_HOOKS.contains(&&*facts.tool(fact).text);
    let class = if !proposal.calls.is_empty() {
        return Comparison { script_calls: proposal.calls.len() as u32, ..Comparison::default() };
    } else if results().any(|result| result.has(Mark::NeverRan)) {
        Some(Class::Refused)
    } else if is_hosted(fact) || results().any(is_hosted) {
        Some(Class::Hosted)
    } else if proposal.results.is_empty() {
        Some(Class::Unfinished)
    } else if facts.origin(fact).is_reviewers {
        None
    } else if !watched.has_hooks(fact) {
        Some(Class::Unrecorded)
    } else if has_failed(facts, proposal) {
        // Some harnesses tell their hooks nothing of an unknown tool or invalid input.
        Some(Class::Refused)
    } else {
        (!is_without_hooks).then_some(Class::Unrecorded)
    };
    Comparison { class, fires_no_hook: class.is_none(), ..Comparison::default() }
}
