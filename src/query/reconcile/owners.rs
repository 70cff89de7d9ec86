//! Learns which conversations went through a gateway whose rows name none, as with Gemini CLI.
//!
//! Another conversation may run beside it without a gateway, and make the very same call. So only a proposal that the
//! calls of one conversation alone fit shows anything.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use crate::format::Seam;
use crate::format::time::UnixMs;
use crate::query::entry::Entry;

/// A conversation's last request to its model may come this long after its last hook event.
const AFTER_LAST_EVENT_MS: i64 = 5000;

#[derive(Default)]
pub struct Owners<'a> {
    /// By the gateway's session.
    conversations: HashMap<&'a str, HashSet<&'a str>>,
    /// The time of each conversation's first hook event, and of its last.
    spans: HashMap<&'a str, RangeInclusive<UnixMs>>,
}

/// The first and the last of the times under each name.
pub fn spans<'a>(times: impl Iterator<Item = (&'a str, UnixMs)>) -> HashMap<&'a str, RangeInclusive<UnixMs>> {
    let mut spans = HashMap::new();
    for (name, time) in times {
        let span = spans.entry(name).or_insert(time..=time);
        *span = time.min(*span.start())..=time.max(*span.end());
    }
    spans
}

impl<'a> Owners<'a> {
    /// Each claim is the index of a proposal, and the conversation of a call that fits it.
    pub fn new(entries: &'a [Entry], claims: impl Iterator<Item = (usize, &'a str)>) -> Self {
        let mut claimants = HashMap::<_, HashSet<_>>::new();
        for (proposal, conversation) in
            claims.filter(|&(proposal, _)| entries[proposal].who.conversation.is_none())
        {
            claimants.entry(proposal).or_default().insert(conversation);
        }
        let mut conversations = HashMap::<_, HashSet<_>>::new();
        for (proposal, claimants) in claimants.into_iter().filter(|(_, claimants)| claimants.len() == 1) {
            conversations.entry(entries[proposal].session_key.as_str()).or_default().extend(claimants);
        }
        let hooked = entries.iter().filter(|entry| entry.seam != Some(Seam::Gateway));
        Self {
            conversations,
            spans: spans(hooked.filter_map(|entry| Some((entry.who.conversation.as_deref()?, entry.time)))),
        }
    }

    fn of(&self, at_gateway: &Entry) -> impl Iterator<Item = &'a str> + use<'_, 'a> {
        self.conversations.get(at_gateway.session_key.as_str()).into_iter().flatten().copied()
    }

    /// Whether a call's conversation is known to go through the gateway of a proposal.
    pub fn owns(&self, call: &Entry, proposal: &Entry) -> bool {
        self.of(proposal).any(|owner| call.who.conversation.as_deref() == Some(owner))
    }

    /// Whether it is not, and ran beside one that is.
    pub fn is_bystander(&self, call: &Entry, proposal: &Entry) -> bool {
        let Some(own) =
            call.who.conversation.as_deref().and_then(|conversation| self.spans.get(conversation))
        else {
            return false;
        };
        let overlaps = |owner| {
            self.spans.get(owner).is_some_and(|span| span.start() <= own.end() && own.start() <= span.end())
        };
        !self.owns(call, proposal) && self.of(proposal).any(overlaps)
    }

    /// The conversation of a gateway's row, if only one went through that gateway at the time.
    pub fn conversation_of(&self, at_gateway: &Entry) -> Option<&'a str> {
        let was_running = |owner: &&str| {
            self.spans.get(owner).is_some_and(|span| {
                (*span.start()..=span.end() + AFTER_LAST_EVENT_MS).contains(&at_gateway.time)
            })
        };
        let mut running = self.of(at_gateway).filter(was_running);
        running.next().filter(|_| running.next().is_none())
    }
}
