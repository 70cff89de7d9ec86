//! Finds the prompts that led to an action.

use super::action::Action;
use crate::format::{Event, Key};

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
    action: &Action,
    earlier: impl DoubleEndedIterator<Item = &'a Action>,
) -> Vec<(Relation, &'a Action)> {
    if !action.follows_a_prompt() || action.conversation.is_none() {
        return Vec::new();
    }
    let is_candidate = |other: &&Action| {
        other.evt == Some(Event::UserPrompt)
            && (&other.conversation, &other.machine) == (&action.conversation, &action.machine)
            && other.began <= action.began
    };
    let newest_first: Vec<_> = earlier.rev().filter(is_candidate).collect();
    let (agent, turn) = (action.callers(Key::AgentId), action.callers(Key::TurnId));
    let mut users = newest_first.iter().filter(|prompt| prompt.field(Key::AgentId).is_none());
    let same_turn = users.clone().find(|prompt| turn.is_some() && prompt.field(Key::TurnId) == turn);
    let user = same_turn.map(|&prompt| (Relation::SameTurn, prompt));
    let user = user.or_else(|| Some((Relation::LatestBefore, *users.next()?)));
    let subagent = newest_first.iter().find(|prompt| agent.is_some() && prompt.field(Key::AgentId) == agent);
    user.into_iter().chain(subagent.map(|&prompt| (Relation::ToSubagent, prompt))).collect()
}
