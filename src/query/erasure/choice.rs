//! Decides about each account, by all the actions that it may be a part of.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::accounts::{Accounts, SIDES, Side};
use super::matches::Matches;
use super::mixups::{self, MixUp};
use super::partners::{Candidates, Partners};
use super::threads::Threads;
use crate::correlate::{FactId, Facts};
use crate::query::action::Action;
use crate::query::payloads::PayloadReader;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// The filter accepts it by what it says itself.
    Chosen,
    /// The filter accepts it by what another seam says of the same call.
    ChosenWithPartner,
    /// The filter accepts some of the actions that it may be a part of, and not others.
    Undecided,
    Spared,
}

impl Choice {
    pub fn is_chosen(self) -> bool {
        matches!(self, Self::Chosen | Self::ChosenWithPartner)
    }
}

pub struct Choices {
    by_account: Vec<Choice>,
    of_action: HashMap<FactId, usize>,
    /// The leads of the actions that have parts of two calls.
    mixups: HashSet<FactId>,
}

impl Choices {
    pub fn new(accounts: Accounts, facts: &Facts, reader: &mut PayloadReader) -> Self {
        let mut partners = Partners::new(&accounts, facts, reader);
        let threads = Threads::new(&accounts, &mut partners);
        let mut judge = Judge { accounts: &accounts, partners, threads };
        let mut by_account: Vec<_> = (0..accounts.all.len()).map(|index| judge.choose(index)).collect();
        for (mixup, mut ends) in accounts.mixups.iter().zip(mixups::true_ends(&accounts.mixups)) {
            let MixUp { accounts: [beginning, own_end], .. } = *mixup;
            ends.retain(|&end| accounts.all[end].ended >= Some(accounts.all[beginning].started));
            ends.retain(|&end| Some(accounts.all[end].started) <= accounts.all[beginning].ended);
            // If no call ran with these arguments, another hook may have rewritten them.
            if ends.is_empty() && !by_account[beginning].is_chosen() {
                ends.push(own_end);
            }
            let agreed = ends.iter().map(|&end| by_account[end]).reduce(|one, other| {
                if one == other || (one.is_chosen() && other.is_chosen()) { one } else { Choice::Undecided }
            });
            by_account[beginning] = agreed.unwrap_or(by_account[beginning]);
        }
        let mixups = accounts.mixups.iter().map(|mixup| accounts.all[mixup.accounts[0]].row).collect();
        Self { by_account, of_action: accounts.of_action, mixups }
    }

    /// An action with its choice, or the halves of one that has parts of two calls, each with its own.
    pub fn of(&self, action: Action) -> Vec<(Action, Choice)> {
        let lead = action.lead().id;
        let Some(&index) = self.of_action.get(&lead) else { return vec![(action, Choice::Spared)] };
        match mixups::halves(&action).filter(|_| self.mixups.contains(&lead)) {
            Some([beginning, end]) => {
                vec![(beginning, self.by_account[index - 1]), (end, self.by_account[index])]
            }
            None => vec![(action, self.by_account[index])],
        }
    }
}

struct Judge<'a> {
    accounts: &'a Accounts,
    partners: Partners<'a>,
    threads: Threads,
}

impl Judge<'_> {
    fn matches(&self, index: usize) -> Matches {
        let account = &self.accounts.all[index];
        let mut matches = account.matches;
        matches.conversation = matches.conversation.or_else(|| self.threads.is_named(account));
        matches
    }

    fn choose(&mut self, index: usize) -> Choice {
        let (account, own) = (&self.accounts.all[index], self.matches(index));
        let mut actions = vec![Vec::new()];
        for side in SIDES {
            let candidates = match account.side {
                Some(own_side) if own_side != side => self.candidates(index, own_side, side),
                None if side != Side::Proxy => vec![None],
                _ => vec![Some(index)],
            };
            let parts: BTreeSet<_> = candidates.into_iter().map(|other| Some(self.matches(other?))).collect();
            let extended = |action: &Vec<Matches>| {
                parts.iter().map(|part| [action, part.as_slice()].concat()).collect::<Vec<_>>()
            };
            actions = actions.iter().flat_map(extended).collect();
        }
        if actions.iter().all(|action| own.is_accepted_in(action, false)) {
            let is_accepted_alone = account.matches.is_accepted_in(&[account.matches], false);
            return if is_accepted_alone { Choice::Chosen } else { Choice::ChosenWithPartner };
        }
        let if_nameless = own.conversation.is_none() && self.threads.may_be_named(account);
        let may_be_accepted = actions.iter().any(|action| own.is_accepted_in(action, if_nameless));
        if may_be_accepted { Choice::Undecided } else { Choice::Spared }
    }

    /// An account that fits none of `side` may still have a partner there through its partner of the third side.
    fn candidates(&mut self, index: usize, own_side: Side, side: Side) -> Candidates {
        let direct = self.partners.candidates(index, side);
        let third = SIDES.into_iter().find(|third| ![own_side, side].contains(third));
        let Some(third) = third.filter(|_| direct == [None]) else { return direct };
        let between = self.partners.candidates(index, third);
        between
            .into_iter()
            .flat_map(|other| other.map_or(vec![None], |other| self.partners.candidates(other, side)))
            .collect()
    }
}
