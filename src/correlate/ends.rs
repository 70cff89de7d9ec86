//! Joins a call to the later rows of its own seam that tell how it ended.
//!
//! Most are `tool_outcome` rows, which name their call by its session and its number.
//!
//! A *foreign* end was seen by another process than the call, and names only the server and the task's id. A server may use an
//! id again, so such an end goes to the latest task of that id that began before it and has no end of its own.
//!
//! A hook's call can outlive its session, as when a permission prompt waits over a weekend. The next session then writes the
//! call's end as a `tool_call` row with the same id. That also happens to a call that a collector has as begun, if the log is
//! deleted while it runs.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::fact::{Fact, FactId, Id, Mark, id};
use super::facts::Facts;
use super::links::{Link, Part};
use crate::format::time::UnixMs;
use crate::format::{Event, Seam, Status};

/// The session, the call's number in it, and whether the outcome is a late answer.
fn outcome_key(facts: &Facts, fact: &Fact, is_late: bool) -> Id {
    id((facts.origin(fact).session, fact.number, is_late))
}

fn task_key(facts: &Facts, fact: &Fact) -> Option<Id> {
    Some(id((facts.origin(fact).scope, fact.task?)))
}

pub fn find(facts: &Facts) -> Vec<Link> {
    let mut outcomes = HashMap::<Id, VecDeque<FactId>>::default();
    let mut foreign_ends = Vec::new();
    for (row, outcome) in facts.of_kind(Event::ToolOutcome) {
        match task_key(facts, outcome).filter(|_| outcome.number.is_none() && !outcome.has(Mark::Late)) {
            Some(task) => foreign_ends.push((outcome.span().last, task, row)),
            None => outcomes
                .entry(outcome_key(facts, outcome, outcome.has(Mark::Late)))
                .or_default()
                .push_back(row),
        }
    }
    let mut links = resumed_calls(facts);
    // The tasks that have no end of their own, each with what its end would be to its call.
    let mut open_tasks = BTreeMap::<(Id, UnixMs, FactId), Part>::new();
    for (lead, call) in facts.of_kind(Event::ToolCall) {
        let (mut is_late, part) = match call.status {
            Some(Status::Task) => (false, Part::End),
            Some(Status::Cancelled) => (true, Part::AfterCancel),
            Some(Status::Unanswered) if call.has(Mark::NoEndEvent) => (true, Part::End),
            _ => continue,
        };
        // A late answer can be a task's handle, and then the task's end is still to come.
        let mut latest = call;
        while is_late || latest.status == Some(Status::Task) {
            let Some(row) =
                outcomes.get_mut(&outcome_key(facts, call, is_late)).and_then(VecDeque::pop_front)
            else {
                open_tasks.extend(
                    task_key(facts, latest)
                        .filter(|_| !is_late)
                        .map(|task| ((task, latest.began, lead), part)),
                );
                break;
            };
            links.push(Link { lead, row, part });
            (latest, is_late) = (&facts[row], false);
        }
    }
    foreign_ends.sort_unstable();
    for (ended, task, row) in foreign_ends {
        let latest = open_tasks.range((task, UnixMs::MIN, 0)..=(task, ended, FactId::MAX)).next_back();
        if let Some((&key @ (.., lead), &part)) = latest {
            open_tasks.remove(&key);
            links.push(Link { lead, row, part });
        }
    }
    links
}

/// Joins each hook's call that its session's end cut off to the row that a later session of the conversation wrote for it.
fn resumed_calls(facts: &Facts) -> Vec<Link> {
    let key = |call: &Fact| {
        // An id that is counted comes again in other turns.
        let turn = if call.has(Mark::DistinctiveCallId) { None } else { Some(call.turn?) };
        let is_hooks = facts.origin(call).seam == Some(Seam::Hook);
        Some(id((call.call_id.filter(|_| is_hooks)?, facts.conversation_id(call)?, call.tool, turn)))
    };
    let is_shipped = |call: &Fact| facts.machines.get(facts.origin(call).ledger).is_some_and(Option::is_some);
    let is_cut_off = |call: &Fact| call.has(Mark::CutOff) || (call.has(Mark::Pending) && is_shipped(call));
    let cut_off = facts.of_kind(Event::ToolCall).filter(|(_, call)| is_cut_off(call));
    let mut waiting = HashMap::<Id, FactId>::default();
    for (row, key) in cut_off.filter_map(|(row, call)| Some((row, key(call)?))) {
        waiting.entry(key).or_insert(row);
    }
    if waiting.is_empty() {
        return Vec::new();
    }
    let resumes = |(row, call): (FactId, &Fact)| {
        let key = key(call)?;
        waiting
            .get(&key)
            .filter(|&&lead| facts.origin(&facts[lead]).session != facts.origin(call).session)?;
        Some(Link { lead: waiting.remove(&key)?, row, part: Part::End })
    };
    facts.calls().filter_map(resumes).collect()
}
