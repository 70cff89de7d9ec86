//! Tells a result that goes to the model for the first time from one that is only sent again, and finds its proposal.
//!
//! Each request repeats the whole history, a harness's side jobs send the latest results once more, and it may shorten or drop
//! old ones. Ids do not settle it: some servers give every call the same one, or none, and clients then invent their own. Nor
//! does the text, which separate conversations may share. So a result is new if it answers a proposal that was made when the
//! history did not hold it yet. One that answers no known proposal is new if it follows the model's last words, and nothing
//! shows that it is a copy.

use std::cmp::Reverse;

use super::awaiting::{Awaiting, Proposals};
use super::history::{FedBack, History, Point, label};
use super::retries::{Attempt, Retries};
use crate::json::Digest;
use crate::protocol::Recent;
use crate::protocol::output::{Fingerprint, Output};

/// How many results are remembered. A request brings far fewer new ones.
const REMEMBERED: usize = 10_000;

pub struct NewResult {
    /// The result's index in the history.
    pub index: usize,
    pub proposal: Option<Awaiting>,
}

#[derive(Default)]
pub struct Results {
    pub proposals: Proposals,
    /// By [`Sighting::identity`].
    recorded: Recent<Fingerprint, Recorded, REMEMBERED>,
    /// The recorded results by [`Sighting::aliases`].
    by_alias: Recent<Fingerprint, Recorded, { 2 * REMEMBERED }>,
    answered_ids: Recent<Fingerprint, (), REMEMBERED>,
}

/// How a result was first seen.
#[derive(Clone, Copy)]
struct Recorded {
    /// The number of the proposal that it answered.
    proposal: Option<u64>,
    had_proposals_id: bool,
    /// The number of the gateway's last proposal at that time.
    last_proposal: u64,
    /// How many results its request had, and where the history in that ended.
    results: usize,
    end: Point,
}

/// One result in a request.
#[derive(Clone, Copy)]
struct Sighting<'a> {
    history: &'a History<'a>,
    index: usize,
    conversation: Option<Digest>,
    /// Where the request's history ends.
    end: Point,
}

impl<'a> Sighting<'a> {
    fn result(self) -> &'a FedBack<'a> {
        &self.history.results[self.index]
    }

    fn is_latest(self) -> bool {
        self.index >= self.history.first_latest
    }

    /// The label of the proposals that were made just where this result's call was.
    fn origin(self) -> Fingerprint {
        self.history.origin_of(self.result().called_at, self.conversation)
    }

    fn content(self) -> Option<Fingerprint> {
        self.result().content.map(|content| Fingerprint::of_bytes(content.raw()))
    }

    /// What is the same when the result is sent again as it was.
    fn identity(self) -> Fingerprint {
        let index = Fingerprint::of_bytes(&self.index.to_be_bytes());
        let FedBack { id, name, .. } = self.result();
        Fingerprint::of_all([Some(self.origin()), Some(index), label(id), label(name), self.content()])
    }

    /// What stays the same when a harness rewords the result or compacts the history: its id, within its conversation. If that
    /// has no name, the prompts before the result or its text must stand for one.
    fn aliases(self) -> Vec<Fingerprint> {
        let Some(id) = label(&self.result().id).filter(|_| !self.history.is_kept_by_provider()) else {
            return Vec::new();
        };
        let scopes = match self.conversation {
            Some(conversation) => vec![Some(Fingerprint::of_bytes(conversation.hash()))],
            None => vec![self.result().called_at.prompts, self.content()],
        };
        scopes.into_iter().map(|scope| Fingerprint::of_all([Some(id), scope])).collect()
    }
}

impl Results {
    pub fn take_new(
        &mut self,
        history: &History,
        conversation: Option<Digest>,
        (retries, attempt): (&mut Retries, &mut Attempt),
        out: &mut Output,
    ) -> Vec<NewResult> {
        let end = history.end();
        let take = |index| {
            let sighting = Sighting { history, index, conversation, end };
            if sighting.is_latest() {
                self.take_latest(sighting, retries, attempt, out)
            } else {
                self.take_earlier(sighting)
            }
        };
        (0..history.results.len()).filter_map(take).collect()
    }

    /// A result that the model has answered is new only if the request that first had it was not read, or never sent.
    fn take_earlier(&mut self, sighting: Sighting) -> Option<NewResult> {
        let id = label(&sighting.result().id)?;
        let is_id_reused = self.answered_ids.get(&id).is_some();
        let fits = |proposal: &&Awaiting| {
            proposal.id == sighting.result().id
                && proposal.may_be_of(sighting.conversation)
                && sighting.index >= proposal.results_before
                && (!is_id_reused || proposal.was_made_at(sighting.origin()))
        };
        // Old results are most of a request, and are hashed only if a proposal fits.
        let proposal = self.proposals.labelled(id).find(fits)?.clone();
        let identity = sighting.identity();
        self.recorded.get(&identity).is_none().then(|| self.record(sighting, identity, Some(proposal)))
    }

    fn take_latest(
        &mut self,
        sighting: Sighting,
        retries: &mut Retries,
        attempt: &mut Attempt,
        out: &mut Output,
    ) -> Option<NewResult> {
        let identity = sighting.identity();
        let equal = self.recorded.get(&identity).copied();
        let mut aliased =
            sighting.aliases().into_iter().filter_map(|alias| self.by_alias.get(&alias).copied());
        let altered = aliased.find(|earlier| sighting.index < earlier.results);
        let may_have_own_id = !equal.or(altered).is_some_and(|earlier| earlier.had_proposals_id);
        let proposal = self.proposal_of(sighting, equal, may_have_own_id, out).cloned();
        let is_asked_for_again = equal.zip(proposal.as_ref()).is_some_and(|(equal, proposal)| {
            proposal.number > equal.last_proposal && proposal.id == sighting.result().id
        });
        if !is_asked_for_again && retries.take_over(identity, attempt) {
            return None;
        }
        let is_new = match equal {
            _ if proposal.is_some() => true,
            // A client whose proposals this gateway sees would have had one. A side job adds a prompt of its own.
            Some(equal) => {
                let may_be_another =
                    sighting.conversation.is_none() || sighting.history.is_kept_by_provider();
                equal.proposal.is_none() && equal.end == sighting.end && may_be_another
            }
            None => altered.is_none(),
        };
        is_new.then(|| {
            attempt.carry(identity);
            self.record(sighting, identity, proposal)
        })
    }

    fn record(&mut self, sighting: Sighting, identity: Fingerprint, proposal: Option<Awaiting>) -> NewResult {
        let result = sighting.result();
        let recorded = Recorded {
            proposal: proposal.as_ref().map(|proposal| proposal.number),
            had_proposals_id: result.id.is_some() && proposal.as_ref().is_some_and(|own| own.id == result.id),
            last_proposal: self.proposals.last_number(),
            results: sighting.history.results.len(),
            end: sighting.end,
        };
        self.recorded.insert(identity, recorded);
        // Without a name or a proposal, nothing shows that two results with one id are of one conversation.
        if proposal.is_some() || sighting.conversation.is_some() {
            for alias in sighting.aliases() {
                self.by_alias.insert(alias, recorded);
            }
        }
        if let Some(id) = label(&result.id) {
            self.answered_ids.insert(id, ());
        }
        if let Some(number) = recorded.proposal.filter(|_| !result.is_interim) {
            self.proposals.remove(number);
        }
        NewResult { index: sighting.index, proposal }
    }

    /// The proposal with the id of one of the latest results, or else the likeliest with its name. `equal` is an earlier
    /// result that was just like it, and `may_have_own_id` says that the client may have put its own id in place of the model's.
    fn proposal_of(
        &self,
        sighting: Sighting,
        equal: Option<Recorded>,
        may_have_own_id: bool,
        out: &mut Output,
    ) -> Option<&Awaiting> {
        let Sighting { history, index, conversation, end } = sighting;
        let (result, origin) = (sighting.result(), sighting.origin());
        let is_as_deep = |proposal: &Awaiting| proposal.results_before == history.first_latest;
        // The same words again are a new result only if the model has asked once more from the same point, and been heard.
        let is_possible = |proposal: &&Awaiting| {
            equal.is_none_or(|equal| {
                let is_its_own = proposal.id == result.id && proposal.was_made_at(origin);
                equal.proposal != Some(proposal.number)
                    && !proposal.is_of_failed_exchange
                    && is_as_deep(proposal)
                    && (is_its_own || equal.end == end)
            })
        };
        let call = history.call_of(index);
        let arguments = call.and_then(|call| call.arguments).map(|arguments| out.fingerprint(arguments));
        let likelihood = |proposal: &&Awaiting| {
            let place =
                (proposal.conversation == conversation, proposal.was_made_at(origin), is_as_deep(proposal));
            (place, Some(proposal.arguments) == arguments, proposal.exchange, Reverse(proposal.number))
        };
        let candidates = |text: &Option<String>| {
            let labels = label(text).map(|label| [origin, label]).into_iter().flatten();
            labels.flat_map(|label| self.proposals.labelled(label)).filter(is_possible)
        };
        let by_id = candidates(&result.id)
            .filter(|proposal| proposal.id == result.id && proposal.may_be_of(conversation))
            .max_by_key(likelihood);
        if by_id.is_some() || !may_have_own_id {
            return by_id;
        }
        let name = result.name.clone().or_else(|| call?.name.clone());
        candidates(&name)
            .filter(|proposal| proposal.name == name && proposal.conversation == conversation)
            .filter(|proposal| proposal.id.is_none() || is_as_deep(proposal))
            .max_by_key(likelihood)
    }
}
