//! Finds the prompts that led to an action.

use super::entry::Entry;
use crate::format::Event;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// The harness gave the prompt and the action the same turn.
    SameTurn,
    /// Nothing ties them but their conversation and their order.
    LatestBefore,
    /// It was given to the subagent that made the action.
    ToSubagent,
}

/// The user's prompt and the subagent's, as far as they are among `earlier`, which is in order of time.
pub fn behind<'a>(
    action: &Entry,
    earlier: impl DoubleEndedIterator<Item = &'a Entry>,
) -> Vec<(Relation, &'a Entry)> {
    let who = &action.who;
    if !action.is_traffic() || who.conversation.is_none() {
        return Vec::new();
    }
    let is_candidate = |entry: &&Entry| {
        entry.evt == Some(Event::UserPrompt)
            && entry.who.conversation == who.conversation
            && entry.time <= action.time
    };
    let newest_first: Vec<_> = earlier.rev().filter(is_candidate).collect();
    let to = |agent: &Option<String>| -> Vec<&Entry> {
        newest_first.iter().copied().filter(|prompt| prompt.who.agent_id == *agent).collect()
    };
    let users = to(&None);
    let same_turn = users.iter().find(|prompt| who.turn_id.is_some() && prompt.who.turn_id == who.turn_id);
    let user = same_turn.map(|&prompt| (Relation::SameTurn, prompt));
    let user = user.or_else(|| Some((Relation::LatestBefore, *users.first()?)));
    let subagent = to(&who.agent_id)
        .first()
        .filter(|_| who.agent_id.is_some())
        .map(|&prompt| (Relation::ToSubagent, prompt));
    user.into_iter().chain(subagent).collect()
}
