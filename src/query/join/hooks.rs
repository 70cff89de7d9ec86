//! Finds the hook rows whose call a proxy recorded too.
//!
//! A harness's id for a call is unique only within its conversation, which a proxy's row does not name: ids such
//! as `call_0` come again and again. Most harnesses pass on no id at all, and then the arguments stand in for it. So the
//! two rows must also agree on the tool and the time, and each row pairs with one other at most.
//!
//! The proxy's row is the action either way, so it never waits. Only its ids and times are remembered.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::links::{HookedCall, Id, ProxiedCall, Shared};
use crate::format::time::UnixMs;
use crate::query::waiting::Place;

/// The two rows' spans of time may be this far apart. `ts` has whole seconds, and a hook that saw only the end of
/// a call starts a moment after it.
const TOLERANCE_MS: i64 = 5000;
/// How many rows that share the right thing are tried for one other, so that no ledger takes quadratic time.
const MOST_CANDIDATES: usize = 256;
/// How many proxy rows without a harness's id are remembered for a hook row that is yet to be read.
const MOST_UNSORTED: usize = 50_000;

/// A hook row that has been decided about.
pub struct Decided<T> {
    pub place: Place,
    pub row: T,
    /// The proxy row of the same call.
    pub proxy: Option<(ProxiedCall, Place)>,
}

pub struct Hooks<T> {
    hooked: BTreeMap<Place, (HookedCall, T)>,
    /// The same rows, by what a proxy's may share with each and by when they ended.
    hooked_by_end: BTreeSet<(Shared, UnixMs, Place)>,
    /// The proxy rows that no hook row has paired with.
    proxied: BTreeSet<(ProxiedCall, Place)>,
    /// More of them, oldest first. Most ledgers have no hook rows, so these are sorted into `proxied` only when needed.
    unsorted: VecDeque<(ProxiedCall, Place)>,
}

impl<T> Hooks<T> {
    pub fn new() -> Self {
        Self {
            hooked: BTreeMap::new(),
            hooked_by_end: BTreeSet::new(),
            proxied: BTreeSet::new(),
            unsorted: VecDeque::new(),
        }
    }

    pub fn add_hooked(&mut self, place: Place, row: T, call: HookedCall) {
        self.hooked_by_end
            .extend(call.shared.into_iter().flatten().map(|shared| (shared, call.ended, place)));
        self.hooked.insert(place, (call, row));
    }

    #[inline]
    pub fn add_proxied(&mut self, place: Place, call: ProxiedCall) {
        if matches!(call.shared, Shared::CallId(_)) {
            self.proxied.insert((call, place));
            return;
        }
        if self.unsorted.len() == MOST_UNSORTED
            && let Some(oldest) = self.unsorted.pop_front()
            && self.hooks_fitting(oldest.0).next().is_some()
        {
            self.proxied.insert(oldest);
        }
        self.unsorted.push_back((call, place));
    }

    /// The waiting hook rows that a proxy's row fits, those that ended first ahead.
    fn hooks_fitting(&self, proxied: ProxiedCall) -> impl Iterator<Item = Place> {
        let first = (proxied.shared, proxied.started - TOLERANCE_MS, Place::MIN);
        let later = self.hooked_by_end.range(first..=(proxied.shared, UnixMs::MAX, Place::MAX));
        let places = later.take(MOST_CANDIDATES).map(|&(.., place)| place);
        places.filter(move |place| self.hooked.get(place).is_some_and(|(hooked, _)| fits(hooked, &proxied)))
    }

    /// Decides about the hook row at `place`, if there is one, by the proxy rows that have been read.
    pub fn decide(&mut self, place: Place) -> Option<Decided<T>> {
        let (hooked, row) = self.hooked.remove(&place)?;
        for shared in hooked.shared.into_iter().flatten() {
            self.hooked_by_end.remove(&(shared, hooked.ended, place));
        }
        self.proxied.extend(self.unsorted.drain(..));
        let found = hooked.shared.into_iter().flatten().find_map(|shared| self.counterpart(&hooked, shared));
        if let Some(found) = &found {
            self.proxied.remove(found);
        }
        Some(Decided { place, row, proxy: found })
    }

    /// Decides about the hook rows that a proxy's row fits, until one of them has paired with it.
    pub fn decide_for(&mut self, proxied: ProxiedCall, place: Place) -> Vec<Decided<T>> {
        let mut decided = Vec::new();
        for candidate in self.hooks_fitting(proxied).collect::<Vec<_>>() {
            self.proxied.extend(self.unsorted.drain(..));
            if !self.proxied.contains(&(proxied, place)) {
                break;
            }
            decided.extend(self.decide(candidate));
        }
        decided
    }

    /// Of the proxy rows that fit, the one that ended first. Without an id, one that began before the hook saw the call
    /// is more likely another call's, and is taken only if there is no other.
    fn counterpart(&self, hooked: &HookedCall, shared: Shared) -> Option<(ProxiedCall, Place)> {
        let earliest = ProxiedCall {
            shared,
            ended: hooked.started - TOLERANCE_MS,
            started: UnixMs::MIN,
            tool: Id::MIN,
            has_principal: false,
        };
        let later =
            self.proxied.range((earliest, Place::MIN)..).take_while(|(proxied, _)| proxied.shared == shared);
        let mut fitting = later.take(MOST_CANDIDATES).filter(|(proxied, _)| fits(hooked, proxied)).peekable();
        let first = **fitting.peek()?;
        let is_within =
            |proxied: &ProxiedCall| (hooked.started..hooked.ended + 1000).contains(&proxied.started);
        match shared {
            Shared::CallId(_) => Some(first),
            Shared::Arguments(_) => fitting.find(|(proxied, _)| is_within(proxied)).copied().or(Some(first)),
        }
    }

    /// Keeps at most `limit` hook rows, and between `limit` and twice as many proxy rows. The oldest go.
    #[inline]
    pub fn shrink_to(&mut self, limit: usize) -> Vec<Decided<T>> {
        let mut decided = Vec::new();
        while self.hooked.len() > limit
            && let Some(&oldest) = self.hooked.keys().next()
        {
            decided.extend(self.decide(oldest));
        }
        // The set is not ordered by age, so it is thinned seldom and by much.
        if self.proxied.len() > 2 * limit {
            let mut places: Vec<_> = self.proxied.iter().map(|&(_, place)| place).collect();
            let newest_to_go = places.len() - limit - 1;
            let (_, &mut newest_to_go, _) = places.select_nth_unstable(newest_to_go);
            self.proxied.retain(|&(_, place)| place > newest_to_go);
        }
        decided
    }

    /// All hook rows, in the order in which they are to choose: those that ended first. One that stayed open until its
    /// turn ended spans many later calls, and must not take their proxy rows.
    pub fn places(&self) -> Vec<Place> {
        let rank = |(&place, (call, _)): (&Place, &(HookedCall, T))| {
            (call.ended, !call.is_answered, call.started, call.tiebreak, place)
        };
        let mut order: Vec<_> = self.hooked.iter().map(rank).collect();
        order.sort_unstable();
        order.into_iter().map(|(.., place)| place).collect()
    }
}

fn fits(hooked: &HookedCall, proxied: &ProxiedCall) -> bool {
    proxied.started <= hooked.ended + TOLERANCE_MS
        && hooked.started <= proxied.ended + TOLERANCE_MS
        && hooked.may_name(proxied)
}
