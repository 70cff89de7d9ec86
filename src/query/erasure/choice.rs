//! Decides about each account, by all the actions that it may be a part of.

use std::collections::{BTreeSet, HashMap};
use std::hash::RandomState;

use super::accounts::{self, Accounts, Id, SIDES, Side};
use super::matches::Matches;
use super::mixups::{self, MixUp};
use super::partners::{Candidates, Partners};
use super::threads::Threads;
use crate::query::entry::Entry;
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
    of_entry: HashMap<Id, usize>,
    hasher: RandomState,
}

impl Choices {
    pub fn new(accounts: Accounts, reader: &mut PayloadReader) -> Self {
        let mut partners = Partners::new(&accounts, reader);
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
        Self { by_account, of_entry: accounts.of_entry, hasher: accounts.hasher }
    }

    /// An entry with its choice, or the halves of one that has parts of two calls, each with its own.
    pub fn of(&self, entry: Entry) -> Vec<(Entry, Choice)> {
        let is_known = |[_, end]: &[Entry; 2]| self.of_entry.contains_key(&accounts::key(&self.hasher, end));
        let parts = mixups::halves(&entry).filter(is_known).map_or_else(|| vec![entry], Vec::from);
        let with_choice = |part| {
            let choice = self.of_part(&part);
            (part, choice)
        };
        parts.into_iter().map(with_choice).collect()
    }

    /// An entry that was written after the accounts were read is spared.
    fn of_part(&self, entry: &Entry) -> Choice {
        let index = self.of_entry.get(&accounts::key(&self.hasher, entry));
        index.map_or(Choice::Spared, |&index| self.by_account[index])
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
