//! Finds the accounts of other seams that may be of the same call as a given one.
//!
//! Ids, names and times say which two could be. Among those an id counts most, then equal arguments, and then that one began
//! while the other lasted. Whatever is still level stays open.

use std::collections::{BTreeSet, HashMap};

use super::accounts::{Account, Accounts, SIDES, Side};
use crate::correlate::{Basis, Facts, Mark, TOLERANCE_MS, may_be_one_call};
use crate::format::time::UnixMs;
use crate::json::Digest;
use crate::query::payloads::PayloadReader;

/// Another account that could be of the same call.
#[derive(Clone, Copy)]
struct Fit {
    other: usize,
    shares_id: bool,
    is_within: bool,
}

/// The accounts of one side that may be a given account's partner. `None` among them says that it may have none.
pub type Candidates = Vec<Option<usize>>;

pub struct Partners<'a> {
    accounts: &'a [Account],
    pub reader: &'a mut PayloadReader,
    fits: Vec<Vec<Fit>>,
    arguments: HashMap<usize, Option<Digest>>,
    best: HashMap<(usize, Side), Vec<usize>>,
    has_enough: HashMap<(usize, Side), bool>,
}

impl<'a> Partners<'a> {
    pub fn new(accounts: &'a Accounts, facts: &Facts, reader: &'a mut PayloadReader) -> Self {
        Self {
            accounts: &accounts.all,
            reader,
            fits: all_fits(accounts, facts),
            arguments: HashMap::new(),
            best: HashMap::new(),
            has_enough: HashMap::new(),
        }
    }

    pub fn candidates(&mut self, own: usize, side: Side) -> Candidates {
        let mutual = self.mutual(own, side);
        let may_have_none = mutual.is_empty() || !self.has_enough(own, side);
        let found = if mutual.is_empty() { self.doubtful(own, side) } else { mutual };
        found.into_iter().map(Some).chain(may_have_none.then_some(None)).collect()
    }

    fn fits_on(&self, own: usize, side: Side) -> Vec<Fit> {
        self.fits[own].iter().copied().filter(|fit| self.accounts[fit.other].side == Some(side)).collect()
    }

    /// Whether two accounts have the same arguments. `None` if those of one cannot be opened.
    fn have_equal_arguments(&mut self, pair: [usize; 2]) -> Option<bool> {
        let [one, other] = pair.map(|index| {
            let open = || self.accounts[index].input.as_ref()?.plain_digest(self.reader);
            *self.arguments.entry(index).or_insert_with(open)
        });
        Some(one? == other?)
    }

    /// The accounts of `side` that fit best, and share an id or their arguments with `own`.
    fn best(&mut self, own: usize, side: Side) -> Vec<usize> {
        if let Some(known) = self.best.get(&(own, side)) {
            return known.clone();
        }
        let mut fits = self.fits_on(own, side);
        let has_id = keep_if_any(&mut fits, |fit| fit.shares_id);
        if !has_id || fits.len() > 1 {
            let has_arguments =
                keep_if_any(&mut fits, |fit| self.have_equal_arguments([own, fit.other]) == Some(true));
            fits.retain(|_| has_id || has_arguments);
            keep_if_any(&mut fits, |fit| fit.is_within);
        }
        let best: Vec<_> = fits.iter().map(|fit| fit.other).collect();
        if !self.fits[own].is_empty() {
            self.best.insert((own, side), best.clone());
        }
        best
    }

    /// The best-fitting accounts of `side` for which nothing fits better than `own`.
    fn mutual(&mut self, own: usize, side: Side) -> Vec<usize> {
        let Some(own_side) = self.accounts[own].side else { return Vec::new() };
        let mut best = self.best(own, side);
        best.retain(|&other| self.best(other, own_side).contains(&own));
        best
    }

    /// Whether there are as many accounts on `side` as there are, with `own`, that compete for them.
    fn has_enough(&mut self, own: usize, side: Side) -> bool {
        let (known, own_side) = (self.has_enough.get(&(own, side)), self.accounts[own].side);
        let (None, Some(own_side)) = (known, own_side) else { return known == Some(&true) };
        let (mut rivals, mut sought) = (BTreeSet::from([own]), BTreeSet::new());
        let mut unvisited = vec![own];
        while let Some(rival) = unvisited.pop() {
            for other in self.mutual(rival, side).into_iter().filter(|&other| sought.insert(other)) {
                unvisited
                    .extend(self.mutual(other, own_side).into_iter().filter(|&next| rivals.insert(next)));
            }
        }
        let has_enough = rivals.len() <= sought.len();
        self.has_enough.extend(rivals.into_iter().map(|rival| ((rival, side), has_enough)));
        has_enough
    }

    /// The accounts without a partner that the arguments do not rule out. Harnesses rewrite those that a model gives.
    fn doubtful(&mut self, own: usize, side: Side) -> Vec<usize> {
        let Some(own_side) = self.accounts[own].side else { return Vec::new() };
        let may_differ = [own_side, side].contains(&Side::Model);
        let mut others: Vec<_> = self.fits_on(own, side).iter().map(|fit| fit.other).collect();
        others.retain(|&other| {
            (may_differ || self.have_equal_arguments([own, other]) != Some(false))
                && self.mutual(other, own_side).is_empty()
        });
        others
    }
}

/// Keeps only the fits that pass a test, unless none does. Returns whether any did.
fn keep_if_any(fits: &mut Vec<Fit>, passes: impl FnMut(&Fit) -> bool) -> bool {
    let passed: Vec<_> = fits.iter().copied().filter(passes).collect();
    let has_any = !passed.is_empty();
    if has_any {
        *fits = passed;
    }
    has_any
}

/// Goes through the calls in order of their start, and holds each against those of other sides that have not long ended, or that
/// have its distinctive id.
fn all_fits(accounts: &Accounts, facts: &Facts) -> Vec<Vec<Fit>> {
    let all = &accounts.all;
    let end = |account: &Account| {
        let of_its_gateway = || accounts.gateway_ends.get(&account.exchange?.0).copied();
        account.ended.or_else(of_its_gateway).unwrap_or(UnixMs::MIN)
    };
    let mut calls: Vec<_> = (0..all.len()).filter_map(|index| Some((index, all[index].side?))).collect();
    calls.sort_by_key(|&(index, _)| all[index].started);
    let mut fits = vec![Vec::new(); all.len()];
    let mut lasting: [Vec<usize>; SIDES.len()] = Default::default();
    let mut latest_by_id = HashMap::new();
    for (index, side) in calls {
        let id = all[index].call_id.filter(|_| facts[all[index].row].has(Mark::DistinctiveCallId));
        for other_side in SIDES.into_iter().filter(|&other| other != side) {
            let others = &mut lasting[other_side as usize];
            others.retain(|&other| all[index].started <= end(&all[other]) + TOLERANCE_MS);
            let by_id = latest_by_id.get(&(id, other_side)).filter(|other| !others.contains(other));
            for &other in others.iter().chain(by_id) {
                let [inner, outer] = if side < other_side { [index, other] } else { [other, index] };
                let Some(shares_id) = shares_id(facts, &all[outer], &all[inner]) else { continue };
                let is_within = (all[outer].started..=end(&all[outer])).contains(&all[inner].started);
                fits[index].push(Fit { other, shares_id, is_within });
                fits[other].push(Fit { other: index, shares_id, is_within });
            }
        }
        lasting[side as usize].push(index);
        latest_by_id.extend(id.map(|_| ((id, side), index)));
    }
    fits
}

/// `None` if the two cannot be one call. `outer` is a proposal, or else a hook's account of what `inner` saw at a proxy.
fn shares_id(facts: &Facts, outer: &Account, inner: &Account) -> Option<bool> {
    let [outer_row, inner_row] = [outer, inner].map(|account| &facts[account.row]);
    if outer.side != Some(Side::Model) {
        return may_be_one_call(facts, outer_row, inner_row).map(|basis| basis == Basis::Id);
    }
    let has_its_id = outer.call_id.is_some() && outer.call_id == inner.call_id;
    let lacks_an_id = outer.call_id.is_none() || inner.call_id.is_none() || outer.has_clients_id;
    let may_name =
        facts.tool(outer_row).can_ask_for(facts.tool(inner_row), outer_row.has(Mark::HasNamespace));
    let is_nearby = (outer.conversation.is_some() && outer.conversation == inner.conversation)
        || facts.origin(outer_row).scope == facts.origin(inner_row).scope;
    let is_in_reach = (has_its_id && outer_row.has(Mark::DistinctiveCallId))
        || (is_nearby && outer.started <= inner.started + TOLERANCE_MS);
    let fits = (has_its_id || (lacks_an_id && may_name)) && is_in_reach;
    (fits && outer.may_share_conversation(inner)).then_some(has_its_id)
}
