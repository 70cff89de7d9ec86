//! Where both sides were being recorded. Anywhere else, a missing row shows nothing.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::owners::{Owners, spans};
use super::pairs::{Pair, Tie};
use crate::format::time::UnixMs;
use crate::format::{Event, Seam, Status};
use crate::query::entry::Entry;

/// Times in order, by conversation.
#[derive(Default)]
struct Times<'a>(HashMap<&'a str, Vec<UnixMs>>);

impl<'a> Times<'a> {
    fn of(times: impl Iterator<Item = (&'a str, UnixMs)>) -> Self {
        let mut by_conversation = HashMap::<_, Vec<_>>::new();
        for (conversation, time) in times {
            by_conversation.entry(conversation).or_default().push(time);
        }
        for times in by_conversation.values_mut() {
            times.sort_unstable();
        }
        Self(by_conversation)
    }

    fn latest(&self, conversation: &str, until: UnixMs) -> Option<UnixMs> {
        let times = self.0.get(conversation)?;
        times[..times.partition_point(|&time| time <= until)].last().copied()
    }

    fn has(&self, conversation: &str, period: &RangeInclusive<UnixMs>) -> bool {
        self.latest(conversation, *period.end()).is_some_and(|time| period.contains(&time))
    }
}

/// Stands for all conversations in `Watched::hook_events`.
const ANY: &str = "";

pub struct Watched<'a> {
    /// When the gateway saw each conversation, and when it may have missed a proposal in it.
    sightings: Times<'a>,
    doubts: Times<'a>,
    prompts: Times<'a>,
    hook_events: Times<'a>,
    /// The first and the last time of each gateway session.
    spans: HashMap<&'a str, RangeInclusive<UnixMs>>,
    /// What the gateway knows a hook's conversation or an MCP session as, learnt from the calls that were matched.
    aliases: HashMap<&'a str, HashSet<&'a str>>,
}

/// Some harnesses name no conversation to the model. The gateway's session then stands for it.
fn conversation_at_gateway(entry: &Entry) -> &str {
    entry.who.conversation.as_deref().unwrap_or(&entry.session_key)
}

/// What tells whose call it is. A stdio server has one client, while an HTTP proxy may have many.
fn names_of(call: &Entry) -> impl Iterator<Item = &str> {
    let session = (call.seam == Some(Seam::Stdio)).then_some(call.session_key.as_str());
    call.who.conversation.as_deref().into_iter().chain(session)
}

fn exchange(entry: &Entry) -> Option<(&str, u64)> {
    Some((&entry.session_key, entry.model_side.as_ref()?.exchange?))
}

impl<'a> Watched<'a> {
    pub fn new(entries: &'a [Entry], pairs: &[Pair], owners: &Owners) -> Self {
        let mut aliases = HashMap::<_, HashSet<_>>::new();
        let mut proposals_read = HashMap::<_, u64>::new();
        for pair in pairs {
            let proposal = &entries[pair.proposal];
            *proposals_read.entry(exchange(proposal)).or_default() += 1;
            let is_sure = |&&(execution, tie): &&(usize, Tie)| match tie {
                Tie::Id | Tie::ScriptId | Tie::ScriptTurn => true,
                _ if entries[execution].who.conversation.is_some() && proposal.who.conversation.is_none() => {
                    owners.owns(&entries[execution], proposal)
                }
                _ => tie == Tie::NameAndArguments,
            };
            for name in pair
                .executions
                .iter()
                .filter(is_sure)
                .flat_map(|&(execution, _)| names_of(&entries[execution]))
            {
                aliases.entry(name).or_default().insert(conversation_at_gateway(proposal));
            }
        }
        let of_gateways = entries.iter().filter(|entry| entry.seam == Some(Seam::Gateway));
        let sides = entries.iter().filter_map(|entry| entry.model_side.as_deref());
        let finished: HashSet<_> =
            sides.filter(|side| !side.is_in_progress).filter_map(|side| side.response_id.as_ref()).collect();
        let may_lack_proposals = |call: &&Entry| {
            let read = proposals_read.get(&exchange(call)).copied().unwrap_or(0);
            call.model_side.as_ref().is_some_and(|side| {
                let lacks_end =
                    side.is_in_progress && !side.response_id.as_ref().is_some_and(|id| finished.contains(id));
                side.is_unread || lacks_end || side.proposals != Some(read)
            })
        };
        // A request in an unknown API counts if it succeeded, since it may have been a turn.
        let is_turn = |call: &&Entry| {
            call.status == Some(Status::Ok) || call.model_side.as_ref().is_some_and(|side| side.api.is_some())
        };
        let model_calls =
            || entries.iter().filter(|entry| entry.evt == Some(Event::ModelCall)).filter(is_turn);
        let at_gateway = |entry: &'a Entry| (conversation_at_gateway(entry), entry.time);
        let in_conversation = |entry: &'a Entry| Some((entry.who.conversation.as_deref()?, entry.time));
        let hooked =
            entries.iter().filter(|entry| matches!(entry.evt, Some(Event::UserPrompt | Event::ToolCall)));
        Self {
            sightings: Times::of(model_calls().map(at_gateway)),
            doubts: Times::of(model_calls().filter(may_lack_proposals).map(at_gateway)),
            prompts: Times::of(
                entries
                    .iter()
                    .filter(|entry| entry.evt == Some(Event::UserPrompt))
                    .filter_map(in_conversation),
            ),
            hook_events: Times::of(
                hooked.filter_map(in_conversation).flat_map(|event| [event, (ANY, event.1)]),
            ),
            spans: spans(of_gateways.map(|entry| (entry.session_key.as_str(), entry.time))),
            aliases,
        }
    }

    /// Whether the gateway read all that the model said in a call's conversation since the last prompt. A conversation
    /// may be resumed without a gateway, so earlier turns do not count.
    pub fn gateway_saw_turn_of(&self, call: &Entry) -> bool {
        let prompt = call
            .who
            .conversation
            .as_deref()
            .and_then(|conversation| self.prompts.latest(conversation, call.time));
        let turn = prompt.unwrap_or(UnixMs::MIN)..=call.time;
        let names = || {
            names_of(call)
                .flat_map(|name| self.aliases.get(name).into_iter().flatten().copied().chain([name]))
        };
        names().any(|name| self.sightings.has(name, &turn))
            && !names().any(|name| self.doubts.has(name, &turn))
    }

    /// Whether hooks recorded a proposal's conversation while its gateway ran.
    pub fn has_hooks(&self, proposal: &Entry) -> bool {
        let conversation = proposal.who.conversation.as_deref().unwrap_or(ANY);
        self.spans
            .get(proposal.session_key.as_str())
            .is_some_and(|span| self.hook_events.has(conversation, span))
    }
}
