//! Where both sides were being recorded. Anywhere else, a missing row shows nothing.

use foldhash::{HashMap, HashSet};

use super::proposals::{Call, Tie};
use super::ties::Ties;
use crate::correlate::candidates::HORIZON_MS;
use crate::correlate::fact::{Fact, Id, Mark, id};
use crate::correlate::facts::{Facts, Origin};
use crate::correlate::links::Links;
use crate::format::time::{Period, UnixMs};
use crate::format::{Event, Seam, Status};

/// Times in order, by a conversation or by what stands for one.
struct Times(HashMap<Id, Vec<UnixMs>>);

impl Times {
    fn of(times: impl Iterator<Item = (Id, UnixMs)>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::default();
        for (name, time) in times {
            by_name.entry(name).or_default().push(time);
        }
        by_name.values_mut().for_each(|times| times.sort_unstable());
        Self(by_name)
    }

    fn latest(&self, name: Id, until: UnixMs) -> Option<UnixMs> {
        let times = self.0.get(&name)?;
        times[..times.partition_point(|&time| time <= until)].last().copied()
    }

    fn has(&self, name: Id, period: Period) -> bool {
        self.latest(name, period.last).is_some_and(|time| period.contains(time))
    }
}

pub struct Watched<'a> {
    facts: &'a Facts,
    /// When the gateway saw each conversation.
    sightings: Times,
    /// The sightings that are well after the start of what was read. A pack may begin between a proposal and its call.
    sure_sightings: Times,
    /// When the gateway may have missed a proposal in each conversation.
    doubts: Times,
    prompts: Times,
    /// By conversation, and by scope for a gateway that names none.
    hook_events: Times,
    /// What the gateway knows a hook's conversation or an MCP session as, learnt from the calls that were matched.
    aliases: HashMap<Id, HashSet<Id>>,
    /// For each origin: whether any gateway knows its conversation or its session.
    is_known: Vec<bool>,
}

fn session_name(origin: &Origin) -> Id {
    id(("session", origin.session))
}

/// Some harnesses name no conversation to the model. The gateway's session then stands for it.
fn conversation_at_gateway(facts: &Facts, row: &Fact) -> Id {
    facts.conversation_id(row).unwrap_or_else(|| session_name(facts.origin(row)))
}

/// What tells whose call it is. A stdio server has one client, while an HTTP proxy may have many.
fn names_of(facts: &Facts, call: Call) -> impl Iterator<Item = Id> + Clone + use<> {
    let has_one_client = facts.origin(call.fact).seam == Some(Seam::Stdio) && !call.is_ambiguous;
    facts
        .conversation_id(call.caller)
        .into_iter()
        .chain(has_one_client.then(|| session_name(facts.origin(call.fact))))
}

impl<'a> Watched<'a> {
    pub fn new(facts: &'a Facts, links: &Links, ties: &Ties) -> Self {
        let exchange = |row: &Fact| (facts.origin(row).session, row.parent);
        let mut proposals_read = HashMap::<_, usize>::default();
        for proposal in &ties.proposals {
            *proposals_read.entry(exchange(proposal.fact)).or_default() += 1;
        }
        // A request in an unknown API counts if it succeeded, since it may have been a turn.
        let is_turn = |call: &&Fact| call.status == Some(Status::Ok) || call.has(Mark::KnownApi);
        let turns: Vec<_> = facts.of_kind(Event::ModelCall).map(|(_, call)| call).filter(is_turn).collect();
        let response = |call: &Fact| Some((facts.origin(call).scope, call.item?));
        let finished: HashSet<_> = turns
            .iter()
            .filter(|call| !call.has(Mark::InProgress))
            .filter_map(|call| response(call))
            .collect();
        let may_lack_proposals = |call: &Fact| {
            let lacks_end =
                call.has(Mark::InProgress) && !response(call).is_some_and(|key| finished.contains(&key));
            let read = proposals_read.get(&exchange(call)).copied().unwrap_or(0);
            call.has(Mark::Unread) || lacks_end || call.proposals.map(usize::from) != Some(read)
        };
        let is_sure = |call: &Fact| {
            let session = facts.session(call);
            !session.lacks_start || call.began >= session.period.first + HORIZON_MS
        };
        let times_of = |is_wanted: &dyn Fn(&Fact) -> bool| {
            let wanted = turns.iter().filter(|call| is_wanted(call));
            Times::of(wanted.map(|call| (conversation_at_gateway(facts, call), call.began)))
        };
        let in_conversation = |(_, row): (_, &Fact)| Some((facts.conversation_id(row)?, row.began));
        // Only a proposal with a result and no call raises the question whether hooks were on.
        let in_question = ties
            .proposals
            .iter()
            .filter(|proposal| proposal.calls.is_empty() && !proposal.results.is_empty());
        let in_question: HashSet<_> = in_question.map(|proposal| hooks_name(facts, proposal.fact)).collect();
        let prompts = || facts.of_kind(Event::UserPrompt).chain(facts.of_kind(Event::HarnessMessage));
        let hooked = (!in_question.is_empty()).then(|| prompts().chain(facts.calls())).into_iter().flatten();
        let hook_events = hooked.filter_map(|(_, row)| {
            Some([facts.conversation_id(row)?, id(facts.origin(row).scope)].map(|name| (name, row.began)))
        });
        let (sightings, aliases) = (times_of(&|_| true), aliases(facts, links, ties));
        let is_known = |origin: &Origin| {
            let mut names =
                facts.conversation_of(origin).map(|known| known.id).into_iter().chain([session_name(origin)]);
            names.any(|name| sightings.0.contains_key(&name) || aliases.contains_key(&name))
        };
        Self {
            facts,
            is_known: facts.origins.iter().map(is_known).collect(),
            sightings,
            sure_sightings: times_of(&is_sure),
            doubts: times_of(&may_lack_proposals),
            prompts: Times::of(prompts().filter_map(in_conversation)),
            hook_events: Times::of(hook_events.flatten().filter(|(name, _)| in_question.contains(name))),
            aliases,
        }
    }

    /// Rules out quickly the many calls that no gateway has anything to do with.
    pub fn may_have_seen(&self, call: Call) -> bool {
        self.is_known[call.fact.origin as usize] || self.is_known[call.caller.origin as usize]
    }

    /// Whether the gateway read all that the model said in a call's conversation since the last prompt. A conversation
    /// may be resumed without a gateway, so earlier turns do not count.
    pub fn gateway_saw_turn_of(&self, call: Call) -> bool {
        let aliases = |name| self.aliases.get(&name).into_iter().flatten().copied().chain([name]);
        let mut names = names_of(self.facts, call).flat_map(aliases);
        let prompt = self
            .facts
            .conversation_id(call.caller)
            .and_then(|name| self.prompts.latest(name, call.fact.began));
        let turn = Period::between(prompt, Some(call.fact.began));
        let sightings = if prompt.is_some() { &self.sightings } else { &self.sure_sightings };
        names.clone().any(|name| sightings.has(name, turn)) && !names.any(|name| self.doubts.has(name, turn))
    }

    /// Whether hooks recorded a proposal's conversation while its gateway ran.
    pub fn has_hooks(&self, proposal: &Fact) -> bool {
        self.hook_events.has(hooks_name(self.facts, proposal), self.facts.session(proposal).period)
    }
}

/// Whose hook events count for a proposal: its conversation's, or if it names none, any in its scope.
fn hooks_name(facts: &Facts, proposal: &Fact) -> Id {
    facts.conversation_id(proposal).unwrap_or_else(|| id(facts.origin(proposal).scope))
}

fn aliases(facts: &Facts, links: &Links, ties: &Ties) -> HashMap<Id, HashSet<Id>> {
    let mut aliases = HashMap::<_, HashSet<_>>::default();
    for proposal in &ties.proposals {
        for &(lead, tie) in &proposal.calls {
            let call = Call::new(facts, links, lead);
            let is_sure =
                match (tie, facts.conversation_id(call.caller), facts.conversation_id(proposal.fact)) {
                    (Tie::NameAndArguments | Tie::Name, Some(conversation), None) => {
                        ties.owners.owns(facts, conversation, proposal.fact)
                    }
                    _ => tie != Tie::Name && !ties.ambiguous.contains(&lead),
                };
            for name in names_of(facts, call).filter(|_| is_sure) {
                aliases.entry(name).or_default().insert(conversation_at_gateway(facts, proposal.fact));
            }
        }
    }
    aliases
}
