//! Tells a result that goes to the model for the first time from one that is only sent again, and finds its proposal.
//!
//! Each request repeats the whole history, a retry repeats a whole request, and a harness may shorten or drop old
//! results. Ids do not settle it: some servers give every call the same one, or none, and clients then invent their own.
//! So a result is new if it answers a proposal that was made when the history did not hold it yet. One that answers no
//! known proposal is new if it follows the model's last words and has not been seen.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::history::History;
use crate::json::Digest;
use crate::protocol::Recent;
use crate::protocol::output::{Fingerprint, Output};

/// How many proposals wait for a result, and how many results are remembered. A request brings far fewer new ones.
const REMEMBERED: usize = 10_000;
/// How many proposals with one id or name are tried for a result.
const MOST_CANDIDATES: usize = 256;

/// A proposal that has had no result.
#[derive(Clone)]
pub struct Awaiting {
    pub number: u64,
    pub exchange: u64,
    pub id: Option<String>,
    pub name: Option<String>,
    pub arguments: Fingerprint,
    pub conversation: Option<Digest>,
    /// How many results were in the request that it answers.
    pub results_before: usize,
}

impl Awaiting {
    fn labels(&self) -> impl Iterator<Item = (Fingerprint, u64)> {
        [&self.id, &self.name].into_iter().filter_map(label).map(|label| (label, self.number))
    }
}

pub struct NewResult {
    /// Its index in the history.
    pub index: usize,
    pub proposal: Option<Awaiting>,
}

pub struct Results {
    awaiting: BTreeMap<u64, Awaiting>,
    /// The numbers of the same proposals, under their ids and under their names.
    by_label: BTreeSet<(Fingerprint, u64)>,
    last_proposal: u64,
    /// Each result that was recorded, with the number of the last proposal at that time.
    seen: Recent<Fingerprint, u64>,
    answered_ids: Recent<Fingerprint, ()>,
}

/// One result in a request.
#[derive(Clone, Copy)]
struct Sighting<'a> {
    history: &'a History<'a>,
    index: usize,
    conversation: Option<Digest>,
}

impl Sighting<'_> {
    fn is_latest(self) -> bool {
        self.index >= self.history.first_latest
    }

    /// What is the same when the result is sent again as it was.
    fn identity(self) -> Fingerprint {
        let result = &self.history.results[self.index];
        Fingerprint::of_all([
            self.conversation.map(|digest| Fingerprint::of_bytes(digest.hash())),
            label(&self.history.continues),
            Some(Fingerprint::of_bytes(&self.index.to_be_bytes())),
            label(&result.id),
            label(&result.name),
            result.content.map(|content| Fingerprint::of_bytes(content.raw())),
        ])
    }
}

fn label(text: &Option<String>) -> Option<Fingerprint> {
    text.as_ref().map(|text| Fingerprint::of_bytes(text.as_bytes()))
}

impl Results {
    pub fn new() -> Self {
        Self {
            awaiting: BTreeMap::new(),
            by_label: BTreeSet::new(),
            last_proposal: 0,
            seen: Recent::new(REMEMBERED),
            answered_ids: Recent::new(REMEMBERED),
        }
    }

    pub fn expect(&mut self, proposal: Awaiting) {
        self.last_proposal = proposal.number;
        self.by_label.extend(proposal.labels());
        self.awaiting.insert(proposal.number, proposal);
        // A result for the oldest still gets its row. A reader then finds the proposal by its id.
        if let Some(&oldest) = self.awaiting.keys().next().filter(|_| self.awaiting.len() > REMEMBERED) {
            self.forget(oldest);
        }
    }

    fn forget(&mut self, number: u64) {
        for label in self.awaiting.remove(&number).iter().flat_map(Awaiting::labels) {
            self.by_label.remove(&label);
        }
    }

    /// The latest proposals with this id or name.
    fn labelled(&self, text: &Option<String>) -> impl Iterator<Item = &Awaiting> + use<'_> {
        let numbers = label(text)
            .into_iter()
            .flat_map(|label| self.by_label.range((label, 0)..=(label, u64::MAX)).rev());
        numbers.take(MOST_CANDIDATES).filter_map(|(_, number)| self.awaiting.get(number))
    }

    pub fn take_new(
        &mut self,
        history: &History,
        conversation: Option<Digest>,
        out: &mut Output,
    ) -> Vec<NewResult> {
        let sightings = (0..history.results.len()).map(|index| Sighting { history, index, conversation });
        sightings.filter_map(|sighting| self.take_if_new(sighting, out)).collect()
    }

    fn take_if_new(&mut self, sighting: Sighting, out: &mut Output) -> Option<NewResult> {
        let index = sighting.index;
        let result = &sighting.history.results[index];
        // This spares hashing the old results, which are most of a request.
        if !sighting.is_latest()
            && !self.labelled(&result.id).any(|proposal| index >= proposal.results_before)
        {
            return None;
        }
        let identity = sighting.identity();
        let seen_at = self.seen.get(&identity).copied();
        let proposal = self.proposal_of(sighting, seen_at, out).cloned();
        let was_answered = label(&result.id).is_some_and(|id| self.answered_ids.get(&id).is_some());
        if proposal.is_none() && (!sighting.is_latest() || seen_at.is_some() || was_answered) {
            return None;
        }
        self.seen.insert(identity, self.last_proposal);
        if let Some(id) = label(&result.id) {
            self.answered_ids.insert(id, ());
        }
        if let Some(proposal) = proposal.as_ref().filter(|_| !result.is_interim) {
            self.forget(proposal.number);
        }
        Some(NewResult { index, proposal })
    }

    /// The proposal with the result's id, or else the likeliest with its name.
    fn proposal_of(&self, sighting: Sighting, seen_at: Option<u64>, out: &mut Output) -> Option<&Awaiting> {
        let Sighting { history, index, conversation } = sighting;
        let result = &history.results[index];
        let is_possible = |proposal: &&Awaiting| match seen_at {
            // The same words again are a new result only if the model has asked again from the same point.
            Some(last_proposal) => proposal.number > last_proposal && index >= proposal.results_before,
            // After a compaction, the history is shorter than it was.
            None => sighting.is_latest() || index >= proposal.results_before,
        };
        let call = sighting.is_latest().then(|| history.call_of(index)).flatten();
        let arguments = call.and_then(|call| call.arguments).map(|arguments| out.fingerprint(arguments));
        let is_from_this_point = |proposal: &Awaiting| proposal.results_before == history.first_latest;
        let likelihood = |proposal: &&Awaiting| {
            let has_its_arguments = Some(proposal.arguments) == arguments;
            let agrees =
                (proposal.conversation == conversation, is_from_this_point(proposal), has_its_arguments);
            (agrees, proposal.exchange, Reverse(proposal.number))
        };
        let with_its_id = self.labelled(&result.id).filter(|proposal| proposal.id == result.id);
        let by_id = with_its_id.filter(is_possible).max_by_key(likelihood);
        if by_id.is_some() || !sighting.is_latest() {
            return by_id;
        }
        let name = result.name.clone().or_else(|| call?.name.clone());
        let with_its_name = self
            .labelled(&name)
            .filter(|proposal| proposal.name == name && proposal.conversation == conversation);
        with_its_name
            .filter(|proposal| proposal.id.is_none() || is_from_this_point(proposal))
            .filter(is_possible)
            .max_by_key(likelihood)
    }
}
