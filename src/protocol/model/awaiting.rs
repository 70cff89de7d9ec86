//! The proposals that have had no result.

use std::collections::{BTreeMap, BTreeSet};

use super::history::label;
use crate::json::Digest;
use crate::protocol::output::Fingerprint;

/// How many proposals wait for a result.
const REMEMBERED: usize = 10_000;
/// How many proposals with one label are tried for a result.
const MOST_CANDIDATES: usize = 256;

#[derive(Clone)]
pub struct Awaiting {
    pub number: u64,
    pub exchange: u64,
    pub id: Option<String>,
    pub name: Option<String>,
    pub arguments: Fingerprint,
    pub conversation: Option<Digest>,
    /// How many results the request with its own will have before that.
    pub results_before: usize,
    /// How that request can name the place of the call: by the history up to it, or by the id of the response.
    pub origins: [Option<Fingerprint>; 2],
    pub is_of_failed_exchange: bool,
}

impl Awaiting {
    pub fn was_made_at(&self, origin: Fingerprint) -> bool {
        self.origins.contains(&Some(origin))
    }

    pub fn may_be_of(&self, conversation: Option<Digest>) -> bool {
        self.conversation.zip(conversation).is_none_or(|(own, other)| own == other)
    }

    fn labels(&self) -> impl Iterator<Item = (Fingerprint, u64)> {
        let labels = [label(&self.id), label(&self.name)].into_iter().chain(self.origins);
        labels.flatten().map(|label| (label, self.number))
    }
}

#[derive(Default)]
pub struct Proposals {
    by_number: BTreeMap<u64, Awaiting>,
    /// The numbers of the same proposals, under their ids, their names and their origins.
    by_label: BTreeSet<(Fingerprint, u64)>,
    last_number: u64,
}

impl Proposals {
    pub fn insert(&mut self, proposal: Awaiting) {
        self.last_number = proposal.number;
        self.by_label.extend(proposal.labels());
        self.by_number.insert(proposal.number, proposal);
        // A result for the oldest still gets its row. A reader then finds the proposal by its id.
        if let Some(&oldest) = self.by_number.keys().next().filter(|_| self.by_number.len() > REMEMBERED) {
            self.remove(oldest);
        }
    }

    pub fn remove(&mut self, number: u64) {
        for label in self.by_number.remove(&number).iter().flat_map(Awaiting::labels) {
            self.by_label.remove(&label);
        }
    }

    pub fn last_number(&self) -> u64 {
        self.last_number
    }

    /// Marks the proposals of an exchange that has failed. The first of them had the number `first`.
    pub fn note_failure(&mut self, exchange: u64, first: u64) {
        for (_, proposal) in self.by_number.range_mut(first..) {
            proposal.is_of_failed_exchange |= proposal.exchange == exchange;
        }
    }

    /// Removes the latest proposal with this id among those that fit.
    pub fn take(&mut self, id: &Option<String>, fits: impl Fn(&Awaiting) -> bool) -> Option<Awaiting> {
        let proposal =
            self.labelled(label(id)?).find(|proposal| proposal.id == *id && fits(proposal))?.clone();
        self.remove(proposal.number);
        Some(proposal)
    }

    /// The latest proposals with this id, name or origin, newest first.
    pub fn labelled(&self, label: Fingerprint) -> impl Iterator<Item = &Awaiting> {
        let numbers = self.by_label.range((label, 0)..=(label, u64::MAX)).rev();
        numbers.take(MOST_CANDIDATES).filter_map(|(_, number)| self.by_number.get(number))
    }
}
