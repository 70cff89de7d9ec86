//! The one join: it turns the rows about tool calls into [`Action`]s, for `log`, `export` and `report` alike.
//!
//! It does no I/O and reads no clock. Rows may be added in any order, and give the same actions, provided that the
//! reader does not hurry them and that no more wait at once than its limit allows.
//!
//! `links.rs` reads from a row what can tie it to another. Each way to join has a file of its own, which keeps the
//! rows that wait: `ends.rs` joins a call to its outcomes, and `hooks.rs` a hook's row to a proxy's. A new way is a
//! new variant or field of [`Links`], a file beside those two, and a line in each method here.

mod action;
mod ends;
mod hooks;
mod links;

pub use action::{Action, Joined};
use ends::Ends;
use hooks::{Decided, Hooks};
use links::{Awaited, Shared};
pub use links::{LONGEST_TOOL_NAME, Links, ProxiedCall, sanitised};

use super::waiting::Place;

/// `T` is whatever the reader keeps of a row. Each method hands to `emit` the rows that it has finished with.
pub struct Join<T> {
    ends: Ends<T>,
    hooks: Hooks<(T, Option<Awaited>)>,
    limit: usize,
}

impl<T> Join<T> {
    /// Once more than `limit` rows wait for one way to join, the oldest is decided by what has been read.
    pub fn new(limit: usize) -> Self {
        Self { ends: Ends::new(), hooks: Hooks::new(), limit }
    }

    /// Takes a row. Its `place` must be greater than that of each row before.
    #[inline]
    pub fn add(&mut self, place: Place, links: Links, row: T, emit: &mut impl FnMut(Joined<T>)) {
        match links {
            Links::Call { awaits, proxied } => {
                if let Some(proxied) = proxied {
                    self.hooks.add_proxied(place, proxied);
                }
                self.add_action(place, row, awaits, emit);
            }
            Links::HookedCall { awaits, hooked } => self.hooks.add_hooked(place, (row, awaits), hooked),
            Links::Outcome(outcome) => self.ends.add_outcome(place, row, outcome, emit),
            Links::ForeignEnd(end) => self.ends.add_foreign_end(place, row, end),
        }
        self.keep_within_limit(emit);
    }

    /// Takes a proxy's call that awaits nothing, and that the reader does not want back.
    #[inline]
    pub fn add_proxied(&mut self, place: Place, proxied: ProxiedCall, emit: &mut impl FnMut(Joined<T>)) {
        self.hooks.add_proxied(place, proxied);
        self.keep_within_limit(emit);
    }

    #[inline]
    fn keep_within_limit(&mut self, emit: &mut impl FnMut(Joined<T>)) {
        for decided in self.hooks.shrink_to(self.limit) {
            self.take_hook(decided, emit);
        }
        self.ends.shrink_to(self.limit, emit);
    }

    #[inline]
    fn add_action(
        &mut self,
        place: Place,
        row: T,
        awaits: Option<Awaited>,
        emit: &mut impl FnMut(Joined<T>),
    ) {
        match awaits {
            Some(awaited) => self.ends.add_call(place, row, awaited, emit),
            None => emit(Joined::Action(Action::new(row))),
        }
    }

    fn take_hook(&mut self, decided: Decided<(T, Option<Awaited>)>, emit: &mut impl FnMut(Joined<T>)) {
        let (hook, awaits) = decided.row;
        match decided.proxy {
            Some((ProxiedCall { shared, has_principal, .. }, proxy)) => {
                let is_inferred = matches!(shared, Shared::Arguments(_));
                emit(Joined::SeenByProxy { hook, proxy, is_inferred, lends_principal: !has_principal })
            }
            None => self.add_action(decided.place, hook, awaits, emit),
        }
    }

    /// Decides about one waiting row now, for a reader that goes by time and is far past it. A task without its
    /// end goes on waiting, as does an end without its task, since the call's true status depends on them.
    pub fn hurry(&mut self, place: Place, emit: &mut impl FnMut(Joined<T>)) {
        if let Some(decided) = self.hooks.decide(place) {
            self.take_hook(decided, emit);
        }
        self.ends.hurry(place, emit);
    }

    /// Decides now whether a hook saw the proxy's call at `place`, for a reader that is about to show it.
    pub fn hurry_hook_of(&mut self, proxied: ProxiedCall, place: Place, emit: &mut impl FnMut(Joined<T>)) {
        for decided in self.hooks.decide_for(proxied, place) {
            self.take_hook(decided, emit);
        }
    }

    /// Decides about every waiting row. More rows may be added afterwards.
    pub fn flush(&mut self, emit: &mut impl FnMut(Joined<T>)) {
        for place in self.hooks.places() {
            if let Some(decided) = self.hooks.decide(place) {
                self.take_hook(decided, emit);
            }
        }
        self.ends.flush(emit);
    }
}

#[cfg(test)]
mod tests;
