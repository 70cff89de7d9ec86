//! Finds the hook rows whose call a proxy recorded too.
//!
//! A harness's id for a call is unique only within its conversation, which a proxy's row does not name: ids such
//! as `call_0` come again and again. So the two rows must also agree on the tool and the time, and each row
//! pairs with one other at most.
//!
//! The proxy's row is the action either way, so it never waits. Only its ids and times are remembered.

use std::collections::{BTreeMap, BTreeSet};

use super::action::{Action, Joined};
use super::links::{HookedCall, Id, ProxiedCall};
use crate::format::time::UnixMs;
use crate::query::waiting::Place;

/// The two rows' spans of time may be this far apart. `ts` has whole seconds, and a hook that saw only the end of
/// a call starts a moment after it.
const TOLERANCE_MS: i64 = 5000;
/// How many proxy rows with the right id are tried for one hook row, so that no ledger takes quadratic time.
const MOST_CANDIDATES: usize = 256;

pub struct Hooks<T> {
    hooked: BTreeMap<Place, (HookedCall, T)>,
    /// The proxy rows that no hook row has paired with.
    proxied: BTreeSet<(ProxiedCall, Place)>,
}

impl<T> Hooks<T> {
    pub fn new() -> Self {
        Self { hooked: BTreeMap::new(), proxied: BTreeSet::new() }
    }

    pub fn add_hooked(&mut self, place: Place, row: T, call: HookedCall) {
        self.hooked.insert(place, (call, row));
    }

    pub fn add_proxied(&mut self, place: Place, call: ProxiedCall) {
        self.proxied.insert((call, place));
    }

    /// Decides about the hook row at `place`, if there is one, by the proxy rows that have been read.
    pub fn decide(&mut self, place: Place, emit: &mut impl FnMut(Joined<T>)) {
        let Some((hooked, row)) = self.hooked.remove(&place) else { return };
        if let Some(proxied) = self.counterpart(&hooked) {
            self.proxied.remove(&proxied);
            emit(Joined::SeenByProxy(row));
        } else {
            emit(Joined::Action(Action::new(row)));
        }
    }

    /// Of the proxy rows that fit, the one that ended first.
    fn counterpart(&self, hooked: &HookedCall) -> Option<(ProxiedCall, Place)> {
        let earliest = ProxiedCall {
            tool_use_id: hooked.tool_use_id,
            ended: hooked.started - TOLERANCE_MS,
            started: UnixMs::MIN,
            tool: Id::MIN,
        };
        self.proxied
            .range((earliest, Place::MIN)..)
            .take_while(|(proxied, _)| proxied.tool_use_id == hooked.tool_use_id)
            .take(MOST_CANDIDATES)
            .find(|(proxied, _)| proxied.started <= hooked.ended + TOLERANCE_MS && hooked.may_name(proxied))
            .copied()
    }

    /// Keeps at most `limit` hook rows, and between `limit` and twice as many proxy rows. The oldest go.
    pub fn shrink_to(&mut self, limit: usize, emit: &mut impl FnMut(Joined<T>)) {
        while self.hooked.len() > limit
            && let Some(&oldest) = self.hooked.keys().next()
        {
            self.decide(oldest, emit);
        }
        // The set is not ordered by age, so it is thinned seldom and by much.
        if self.proxied.len() > 2 * limit {
            let mut places: Vec<_> = self.proxied.iter().map(|&(_, place)| place).collect();
            let (_, &mut newest_to_go, _) = places.select_nth_unstable(limit);
            self.proxied.retain(|&(_, place)| place > newest_to_go);
        }
    }

    /// The hook rows that ended first choose first. One that stayed open until its session ended spans many
    /// later calls, and must not take their proxy rows.
    pub fn flush(&mut self, emit: &mut impl FnMut(Joined<T>)) {
        let rank = |(&place, (call, _)): (&Place, &(HookedCall, T))| {
            (call.ended, call.started, call.tiebreak, place)
        };
        let mut order: Vec<_> = self.hooked.iter().map(rank).collect();
        order.sort_unstable();
        for (.., place) in order {
            self.decide(place, emit);
        }
    }
}
