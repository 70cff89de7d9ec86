//! Learns which conversations went through a gateway whose rows name none, as with Gemini CLI.
//!
//! Another conversation may run beside it without a gateway, and make the very same call. So only a proposal that the
//! calls of one conversation alone fit shows anything.

use foldhash::{HashMap, HashSet};

use crate::correlate::candidates::TOLERANCE_MS;
use crate::correlate::fact::{Fact, FactId, Id};
use crate::correlate::facts::Facts;
use crate::format::Seam;
use crate::format::time::Period;

#[derive(Default)]
pub struct Owners {
    /// The conversations that are known to go through each gateway session, by the index of that.
    conversations: HashMap<usize, HashSet<Id>>,
    /// For each conversation: the time from its first hook event to its last, and the index of an origin that names it.
    spans: HashMap<Id, (Period, u32)>,
}

impl Owners {
    /// Each claim is a proposal that names no conversation, and the conversation of a call that fits it.
    pub fn new(facts: &Facts, claims: impl Iterator<Item = (FactId, Id)>) -> Self {
        let mut owners = Self::default();
        let mut sole_claimants = HashMap::<FactId, Option<Id>>::default();
        for (proposal, conversation) in claims {
            sole_claimants
                .entry(proposal)
                .or_insert(Some(conversation))
                .take_if(|known| *known != conversation);
        }
        for (proposal, claimant) in sole_claimants {
            owners.add(facts, proposal, claimant);
        }
        for (index, origin) in
            (0..).zip(&facts.origins).filter(|(_, origin)| origin.seam != Some(Seam::Gateway))
        {
            if let Some(conversation) = facts.conversation_of(origin) {
                let (span, _) = owners.spans.entry(conversation.id).or_insert((Period::NONE, index));
                *span = span.join(Some(origin.period));
            }
        }
        owners
    }

    pub fn add(&mut self, facts: &Facts, proposal: FactId, owner: Option<Id>) {
        self.conversations.entry(facts.origin(&facts[proposal]).session).or_default().extend(owner);
    }

    /// The conversations that go through the gateway of a row, each with its span and an origin that names it.
    fn of(&self, facts: &Facts, at_gateway: &Fact) -> impl Iterator<Item = &(Period, u32)> + use<'_> {
        let owners = self.conversations.get(&facts.origin(at_gateway).session).into_iter().flatten();
        owners.filter_map(|owner| self.spans.get(owner))
    }

    /// Whether a conversation is known to go through the gateway of a proposal.
    pub fn owns(&self, facts: &Facts, conversation: Id, proposal: &Fact) -> bool {
        self.conversations
            .get(&facts.origin(proposal).session)
            .is_some_and(|owners| owners.contains(&conversation))
    }

    /// Whether a conversation is not known to go through the gateway of a proposal, and ran beside one that is.
    pub fn is_bystander(&self, facts: &Facts, conversation: Id, proposal: &Fact) -> bool {
        let runs_beside =
            |(own, _): &(Period, u32)| self.of(facts, proposal).any(|(span, _)| span.overlaps(*own));
        !self.owns(facts, conversation, proposal) && self.spans.get(&conversation).is_some_and(runs_beside)
    }

    /// An origin that names the conversation of a gateway's row, if only one went through that gateway at the time.
    pub fn origin_naming(&self, facts: &Facts, at_gateway: &Fact) -> Option<u32> {
        // A conversation's last request to its model may come after its last hook event.
        let was_running =
            |(span, _): &&(Period, u32)| (span.first..=span.last + TOLERANCE_MS).contains(&at_gateway.began);
        let mut running = self.of(facts, at_gateway).filter(was_running);
        running.next().filter(|_| running.next().is_none()).map(|&(_, origin)| origin)
    }
}
