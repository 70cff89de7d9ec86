//! Finds the results of each proposal, and the calls that ran because of it.
//!
//! The surest ties are made first, so that a guess never takes what an id would have claimed.

use std::collections::HashMap;

use super::owners::Owners;
use crate::format::Event;
use crate::format::time::UnixMs;
use crate::query::entry::Entry;
use crate::query::join::{LONGEST_TOOL_NAME, sanitised};

/// How far two recorders' times may disagree. A hook that saw only a call's end guesses its start.
const TOLERANCE_MS: i64 = 5000;
/// How many proposals are tried for one call, so that no ledger takes quadratic time.
const MOST_CANDIDATES: usize = 256;

/// A proposal and all that belongs to it. The numbers are indexes of entries.
pub struct Pair {
    pub proposal: usize,
    pub results: Vec<usize>,
    pub executions: Vec<(usize, Tie)>,
}

/// What a call that ran shares with its proposal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    Id,
    /// It names the script that made it.
    ScriptId,
    /// It was made by a script, and this one was running in its turn.
    ScriptTurn,
    NameAndArguments,
    Name,
}

/// Codex's model proposes one script, which makes any number of calls.
pub fn is_script(proposal: &Entry) -> bool {
    proposal.name.as_deref() == Some("exec") && proposal.ids.item_id.is_some()
}

/// Whether it is a call that a recorder saw. A later round of a call is no new one.
pub fn is_execution(entry: &Entry) -> bool {
    entry.evt == Some(Event::ToolCall) && !entry.is_repeat && entry.ids.previous_call.is_none()
}

struct Pairing<'a> {
    entries: &'a [Entry],
    /// In order of time, as are the lists of their indexes below.
    pairs: Vec<Pair>,
    by_id: HashMap<&'a str, Vec<usize>>,
    by_item_id: HashMap<&'a str, Vec<usize>>,
    all: Vec<usize>,
    owners: Owners<'a>,
}

pub fn find(entries: &[Entry]) -> (Vec<Pair>, Owners<'_>) {
    let of_kind = |is_wanted: fn(&Entry) -> bool| {
        let mut indexes: Vec<_> = (0..entries.len()).filter(|&index| is_wanted(&entries[index])).collect();
        indexes.sort_by_key(|&index| entries[index].time);
        indexes
    };
    let mut pairing = Pairing::new(entries, of_kind(|entry| entry.evt == Some(Event::ToolProposed)));
    pairing.add_results(of_kind(|entry| entry.evt == Some(Event::ToolResult)));
    let mut untied = of_kind(is_execution);
    pairing.owners = Owners::new(entries, untied.iter().filter_map(|&call| pairing.claim_of(&entries[call])));
    for tie in [Tie::Id, Tie::ScriptId, Tie::ScriptTurn, Tie::NameAndArguments, Tie::Name] {
        untied.retain(|&execution| {
            let Some(pair) = pairing.best(&entries[execution], tie) else { return true };
            pairing.pairs[pair].executions.push((execution, tie));
            false
        });
    }
    (pairing.pairs, pairing.owners)
}

impl<'a> Pairing<'a> {
    fn new(entries: &'a [Entry], proposals: Vec<usize>) -> Self {
        let index = |id: fn(&Entry) -> Option<&str>| {
            let mut pairs = HashMap::<_, Vec<_>>::new();
            for (pair, id) in
                proposals.iter().enumerate().filter_map(|(pair, &at)| Some((pair, id(&entries[at])?)))
            {
                pairs.entry(id).or_default().push(pair);
            }
            pairs
        };
        Self {
            entries,
            by_id: index(|entry| entry.ids.tool_use_id.as_deref()),
            by_item_id: index(|entry| entry.ids.item_id.as_deref()),
            all: (0..proposals.len()).collect(),
            owners: Owners::default(),
            pairs: proposals
                .into_iter()
                .map(|proposal| Pair { proposal, results: Vec::new(), executions: Vec::new() })
                .collect(),
        }
    }

    fn proposal(&self, pair: usize) -> &'a Entry {
        &self.entries[self.pairs[pair].proposal]
    }

    /// Those of `pairs` that were proposed before `entry`, or may have been, the latest first.
    fn before<'s>(
        &'s self,
        pairs: Option<&'s Vec<usize>>,
        entry: &Entry,
    ) -> impl Iterator<Item = usize> + use<'s> {
        let pairs = pairs.map_or(&[][..], Vec::as_slice);
        let until = |time: UnixMs| pairs.partition_point(|&pair| self.proposal(pair).time <= time);
        let (earlier, later) = pairs[..until(entry.time + TOLERANCE_MS)].split_at(until(entry.time));
        earlier.iter().rev().take(MOST_CANDIDATES).chain(later.iter().take(MOST_CANDIDATES)).copied()
    }

    fn with_id_of(&self, entry: &Entry) -> Option<&Vec<usize>> {
        self.by_id.get(entry.ids.tool_use_id.as_deref()?)
    }

    /// A result names its proposal by number, unless another gateway process saw that.
    fn add_results(&mut self, results: Vec<usize>) {
        let number =
            |entry: &'a Entry| Some((entry.session_key.as_str(), entry.model_side.as_ref()?.proposal?));
        let by_number: HashMap<_, _> =
            self.all.iter().filter_map(|&pair| Some((number(self.proposal(pair))?, pair))).collect();
        for index in results {
            let result = &self.entries[index];
            let fits = |&pair: &usize| {
                self.pairs[pair].results.is_empty()
                    && self.proposal(pair).time <= result.time
                    && may_share_conversation(self.proposal(pair), result)
            };
            let pair = match number(result) {
                Some(number) => by_number.get(&number).copied(),
                None => self.before(self.with_id_of(result), result).find(fits),
            };
            if let Some(pair) = pair {
                self.pairs[pair].results.push(index);
            }
        }
    }

    /// When the proposal's last result went back. Its call cannot have begun after that.
    fn end(&self, pair: usize) -> UnixMs {
        self.pairs[pair].results.last().map_or(UnixMs::MAX, |&result| self.entries[result].time)
    }

    /// The proposal that a call fits well if no other call is considered, and the call's conversation.
    fn claim_of(&self, call: &'a Entry) -> Option<(usize, &'a str)> {
        let conversation = call.who.conversation.as_deref()?;
        let by_name = if call.has_sealed_payloads() { Tie::Name } else { Tie::NameAndArguments };
        let pair = self.best(call, Tie::Id).or_else(|| self.best(call, by_name))?;
        Some((self.pairs[pair].proposal, conversation))
    }

    fn best(&self, call: &Entry, tie: Tie) -> Option<usize> {
        let candidates = match tie {
            Tie::Id => self.with_id_of(call),
            Tie::ScriptId => self.by_item_id.get(call.ids.item_id.as_deref()?),
            Tie::ScriptTurn | Tie::NameAndArguments | Tie::Name => Some(&self.all),
        };
        let rank = |&pair: &usize| {
            let is_within = (self.proposal(pair).time..=self.end(pair)).contains(&call.time);
            (
                !is_within,
                !self.pairs[pair].executions.is_empty(),
                self.proposal(pair).time.abs_diff(call.time),
                pair,
            )
        };
        self.before(candidates, call).filter(|&pair| self.fits(pair, call, tie)).min_by_key(rank)
    }

    fn fits(&self, pair: usize, call: &Entry, tie: Tie) -> bool {
        let proposal = self.proposal(pair);
        let Pair { executions, results, .. } = &self.pairs[pair];
        if !may_share_conversation(proposal, call)
            || proposal.model_side.as_ref().is_some_and(|side| side.is_hosted || side.is_reviewers)
        {
            return false;
        }
        let is_in_time = call.time - TOLERANCE_MS <= self.end(pair);
        // Each seam may have its own row of the call, where their join has failed.
        let is_free = executions.iter().all(|&(other, _)| self.entries[other].seam != call.seam);
        match tie {
            Tie::Id => is_free && is_in_time,
            // A script may go on after its first result.
            Tie::ScriptId => is_script(proposal),
            Tie::ScriptTurn => {
                let is_of_a_script = call.ids.tool_use_id.as_ref().is_some_and(|id| id.starts_with("exec-"));
                let turns = [proposal, call].map(|entry| &entry.who.turn_id);
                is_script(proposal) && is_of_a_script && (turns[0] == turns[1] || turns.contains(&&None))
            }
            Tie::NameAndArguments | Tie::Name => {
                // Two ids that differ are two calls, unless the client has put its own in place of the model's.
                let has_clients_id = results
                    .iter()
                    .any(|&result| self.entries[result].ids.tool_use_id != proposal.ids.tool_use_id);
                let lacks_an_id =
                    proposal.ids.tool_use_id.is_none() || call.ids.tool_use_id.is_none() || has_clients_id;
                let has_its_arguments = call
                    .payloads()
                    .any(|(_, named)| Some(&named.digest) == proposal.ids.args_digest.as_ref());
                executions.is_empty()
                    && is_in_time
                    && lacks_an_id
                    && (tie == Tie::Name || has_its_arguments)
                    && may_name(proposal, call)
                    && !self.owners.is_bystander(call, proposal)
            }
        }
    }
}

fn may_share_conversation(one: &Entry, other: &Entry) -> bool {
    one.who.conversation.as_ref().zip(other.who.conversation.as_ref()).is_none_or(|(one, other)| one == other)
}

pub fn may_name(proposal: &Entry, call: &Entry) -> bool {
    let has_namespace = proposal.model_side.as_ref().is_some_and(|side| side.namespace.is_some());
    let [proposed, ran] = [proposal, call].map(|entry| entry.name.as_deref().unwrap_or_default());
    names_agree(proposed, has_namespace, ran)
}

/// Whether the model's name for a tool can stand for the recorder's. A harness puts an MCP server's name in front,
/// replaces punctuation, and cuts a long name.
pub fn names_agree(proposed: &str, has_namespace: bool, ran: &str) -> bool {
    let [proposed, ran] = [proposed, ran].map(|name| Vec::from_iter(sanitised(name)));
    let ends_with = |long: &[u8], short: &[u8]| {
        long.strip_suffix(short).is_some_and(|start| start.is_empty() || start.ends_with(b"_"))
    };
    proposed.len() >= LONGEST_TOOL_NAME
        || ends_with(&proposed, &ran)
        || (has_namespace && ran.ends_with(&proposed))
}
