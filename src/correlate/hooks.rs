//! Joins a hook's row to a proxy's row of the same call. The proxy's row then stands for the call.
//!
//! Some harnesses pass their id for a call on to the server. A distinctive one joins two rows wherever and whenever they were
//! written. One such as `call_0` comes again and again, so its rows must also share a scope and a time, and equal arguments choose among them. Most harnesses pass on
//! no id, and then the arguments stand in for it. Each row pairs with one other at most.

use foldhash::HashMap;

use super::candidates::{Candidates, TOLERANCE_MS};
use super::fact::{Fact, FactId, Id, Mark, id};
use super::facts::Facts;
use super::links::{Basis, Link, Links, Part};
use crate::format::time::Period;
use crate::format::{Seam, Status};
use crate::json::Digest;

/// The plain digests of the sealed arguments that a key has opened.
pub type OpenedArguments = HashMap<FactId, Digest>;

fn id_key(facts: &Facts, call: &Fact) -> Option<Id> {
    Some(id((call.call_id?, (!call.has(Mark::DistinctiveCallId)).then_some(facts.origin(call).scope))))
}

/// Sealed digests never agree, so they all count as the same. Only the tool and the time then tell calls apart.
fn inference_key(facts: &Facts, call: &Fact, tool_key: Option<Id>) -> Option<Id> {
    let has_arguments = call.ran_with().is_some() || call.has(Mark::SealedArguments);
    has_arguments.then(|| id((facts.origin(call).scope, call.ran_with(), tool_key)))
}

/// Whether a hook's call can have reached a server without an id.
fn is_inferable(facts: &Facts, hook: &Fact) -> bool {
    let (harness, name) = (facts.origin(hook).harness, facts.tool(hook));
    let passes_id_on = hook.call_id.is_some()
        && name.has_mcp_form()
        && !harness.is_some_and(|harness| harness.may_keep_call_id());
    name.may_be_mcp(harness.map_or("", |harness| harness.mcp_tool_prefix()))
        && !passes_id_on
        && !hook.has(Mark::NeverRan)
}

/// Whether a row is a hook's, of a call that a proxy can have seen too.
pub fn may_have_proxy_row(facts: &Facts, call: &Fact) -> bool {
    facts.origin(call).seam == Some(Seam::Hook)
        && ((call.call_id.is_some() && facts.tool(call).has_mcp_form()) || is_inferable(facts, call))
}

/// On which basis a hook's row and a proxy's can be of one call, whatever their times and their arguments.
pub fn may_be_one_call(facts: &Facts, hook: &Fact, proxy: &Fact) -> Option<Basis> {
    let basis = if proxy.call_id.is_some() {
        (facts.tool(hook).has_mcp_form() && id_key(facts, hook) == id_key(facts, proxy)).then_some(Basis::Id)
    } else {
        (is_inferable(facts, hook) && facts.origin(hook).scope == facts.origin(proxy).scope)
            .then_some(Basis::Inferred)
    };
    basis.filter(|_| facts.tool(hook).qualifies(facts.tool(proxy)))
}

/// What a hook's row and a proxy's must share, from the surest to the least sure.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    IdAndArguments,
    Id,
    IdAtAnyTime,
    Inference,
}

struct Pairing<'a> {
    facts: &'a Facts,
    links: &'a Links,
    opened: &'a OpenedArguments,
    proxies: Candidates,
    /// For each fact: whether it is a proxy's row that has found its hook's.
    is_taken: Vec<bool>,
}

/// Also returns the sealed rows that compete in an ambiguous inference, which their opened arguments could settle.
pub fn find(facts: &Facts, links: &Links, opened: &OpenedArguments) -> (Vec<Link>, Vec<FactId>) {
    let calls = || facts.calls().filter(|&(row, _)| links.is_lead(row));
    let mut hooks: Vec<_> =
        calls().filter(|(_, call)| may_have_proxy_row(facts, call)).map(|(row, _)| row).collect();
    if hooks.is_empty() {
        return Default::default();
    }
    // The rows that ended first choose first. One that stayed open until its turn ended spans many later calls, and must not
    // take their proxy rows.
    hooks.sort_by_cached_key(|&hook| {
        let last = &facts[links.last_of(hook)];
        (last.written, !matches!(last.status, Some(Status::Ok | Status::Error | Status::Unknown)), last.began)
    });
    let has_cut_name = hooks.iter().any(|&hook| facts.tool(&facts[hook]).key().is_none());
    let proxies =
        calls().filter(|(_, call)| facts.origin(call).seam != Some(Seam::Hook)).flat_map(|(row, call)| {
            let tool_keys = facts
                .tool(call)
                .keys_of_others()
                .into_iter()
                .filter(move |key| key.is_some() || has_cut_name);
            let by_inference = tool_keys
                .filter(|_| call.call_id.is_none())
                .filter_map(|key| inference_key(facts, call, key));
            id_key(facts, call).into_iter().chain(by_inference).map(move |key| (key, call.span(), row))
        });
    let mut pairing =
        Pairing { facts, links, opened, proxies: proxies.collect(), is_taken: vec![false; facts.len()] };

    let mut guessers = Vec::new();
    for &hook in hooks.iter().filter(|&&hook| pairing.may_guess(hook)) {
        let keys = [Pass::IdAndArguments, Pass::Inference].map(|pass| pairing.key_of(hook, pass));
        guessers.extend(keys.into_iter().flatten().map(|key| (key, pairing.span_of(hook), hook)));
    }
    let guessers = Candidates::from_iter(guessers);
    let mut found = Vec::new();
    for pass in [Pass::IdAndArguments, Pass::Id, Pass::IdAtAnyTime, Pass::Inference] {
        hooks.retain(|&hook| {
            pairing.take_best(hook, pass).map(|proxy| found.push((hook, proxy, pass))).is_none()
        });
    }
    let (mut pairs, mut contested) = (Vec::new(), Vec::new());
    for (hook, proxy, pass) in found {
        let rivals = pairing.rivals(hook, proxy, pass, &guessers);
        let basis = if pass == Pass::Inference { Basis::Inferred } else { Basis::Id };
        let basis = if rivals.is_empty() { basis } else { Basis::Ambiguous };
        if basis == Basis::Ambiguous && facts[proxy].has(Mark::SealedArguments) {
            contested.extend([hook, proxy].into_iter().chain(rivals));
        }
        pairs.push(Link { lead: proxy, row: hook, part: Part::Hook(basis) });
    }
    let ends_of = |pair: &Link| {
        links
            .of(pair.row)
            .iter()
            .map(|end| Link { lead: pair.lead, row: end.row, part: Part::HookEnd })
            .collect::<Vec<_>>()
    };
    let ends: Vec<_> = pairs.iter().flat_map(ends_of).collect();
    pairs.extend(ends);
    contested.sort_unstable();
    contested.dedup();
    (pairs, contested)
}

impl Pairing<'_> {
    fn span_of(&self, hook: FactId) -> Period {
        self.facts[hook].span().join(Some(self.facts[self.links.last_of(hook)].span()))
    }

    /// Whether a hook's row may have to be paired by less than a distinctive id.
    fn may_guess(&self, hook: FactId) -> bool {
        !self.facts[hook].has(Mark::DistinctiveCallId) || is_inferable(self.facts, &self.facts[hook])
    }

    fn key_of(&self, hook: FactId, pass: Pass) -> Option<Id> {
        let (facts, call) = (self.facts, &self.facts[hook]);
        match pass {
            Pass::Inference => inference_key(facts, call, facts.tool(call).key()),
            Pass::IdAtAnyTime if !call.has(Mark::DistinctiveCallId) => None,
            _ => id_key(facts, call),
        }
    }

    fn fits(&self, hook: FactId, proxy: FactId, pass: Pass) -> bool {
        let opened = self.opened.get(&hook).zip(self.opened.get(&proxy));
        let (hook, proxy) = (&self.facts[hook], &self.facts[proxy]);
        may_be_one_call(self.facts, hook, proxy).is_some()
            && opened.is_none_or(|(one, other)| one == other)
            && (pass != Pass::IdAndArguments || hook.ran_with() == proxy.ran_with())
    }

    /// A proxy's call that began before the hook saw its own is more likely another's.
    fn is_within(&self, hook: FactId, proxy: FactId) -> bool {
        self.span_of(hook).contains(self.facts[proxy].began)
    }

    /// The proxy rows that fit a hook's row, and have not been taken.
    fn free(&self, hook: FactId, pass: Pass) -> impl Iterator<Item = FactId> {
        let period =
            if pass == Pass::IdAtAnyTime { Period::ALL } else { self.span_of(hook).widened(TOLERANCE_MS) };
        let candidates =
            self.key_of(hook, pass).into_iter().flat_map(move |key| self.proxies.during(key, period));
        candidates.filter(move |&proxy| !self.is_taken[proxy as usize] && self.fits(hook, proxy, pass))
    }

    /// A later round comes last, since the hook's row of its request goes with the first.
    fn take_best(&mut self, hook: FactId, pass: Pass) -> Option<FactId> {
        let rank = |&row: &FactId| {
            let [hooks_scope, scope] = [hook, row].map(|row| self.facts.origin(&self.facts[row]).scope);
            let Fact { parent, written, began, .. } = self.facts[row];
            (scope != hooks_scope, parent.is_some(), !self.is_within(hook, row), written, began, row)
        };
        let best = self.free(hook, pass).min_by_key(rank);
        best.inspect(|&proxy| self.is_taken[proxy as usize] = true)
    }

    /// The rows of other callers that fit one of a pair as well as its partner does. A distinctive id has none.
    fn rivals(&self, hook: FactId, proxy: FactId, pass: Pass, hooks: &Candidates) -> Vec<FactId> {
        let (facts, call) = (self.facts, &self.facts[proxy]);
        let keys = match pass {
            Pass::Inference => facts.tool(call).keys_of_others().map(|key| inference_key(facts, call, key)),
            _ if call.has(Mark::DistinctiveCallId) => return Vec::new(),
            _ => [id_key(facts, call), None],
        };
        let is_as_good =
            |rival_hook, rival_proxy| self.is_within(rival_hook, rival_proxy) >= self.is_within(hook, proxy);
        let caller = |row: FactId| (facts[row].origin, facts[row].turn);
        let period = call.span().widened(TOLERANCE_MS);
        let other_hooks = keys.into_iter().flatten().flat_map(|key| hooks.during(key, period));
        let other_hooks = other_hooks.filter(|&rival| {
            caller(rival) != caller(hook) && self.fits(rival, proxy, pass) && is_as_good(rival, proxy)
        });
        let other_proxies =
            self.free(hook, pass).filter(|&rival| caller(rival) != caller(proxy) && is_as_good(hook, rival));
        other_hooks.chain(other_proxies).collect()
    }
}
