//! Gives each action its class, and makes one entry of its proposal, execution and result.

use super::owners::Owners;
use super::pairs::{self, Pair, Tie, is_execution, is_script, may_name};
use super::watched::Watched;
use crate::format::time::UnixMs;
use crate::format::{Reason, Status};
use crate::query::class::Class;
use crate::query::entry::Entry;
use crate::query::note::Note;
use crate::query::source_row::{Role, View};

/// Codex's tools that fire no hook, even when hooks are on. Its scripts fire none either.
const CODEX_WITHOUT_HOOKS: [&str; 4] = ["wait", "write_stdin", "tool_search", "update_plan"];

pub struct Plan<'a> {
    entries: &'a [Entry],
    pairs: Vec<Pair>,
    /// For each entry, the index of the pair that it is in.
    pair_of: Vec<Option<usize>>,
    owners: Owners<'a>,
    watched: Watched<'a>,
    /// The proposal of a call that began by then may have been read and forgotten.
    forgotten_until: UnixMs,
}

impl<'a> Plan<'a> {
    pub fn new(entries: &'a [Entry], forgotten_until: UnixMs) -> Self {
        let (pairs, owners) = pairs::find(entries);
        let mut pair_of = vec![None; entries.len()];
        for (number, pair) in pairs.iter().enumerate() {
            let executions = pair.executions.iter().map(|(execution, _)| execution);
            for &index in executions.chain(&pair.results).chain([&pair.proposal]) {
                pair_of[index] = Some(number);
            }
        }
        Self {
            entries,
            watched: Watched::new(entries, &pairs, &owners),
            owners,
            pairs,
            pair_of,
            forgotten_until,
        }
    }

    fn pair(&self, index: usize) -> Option<&Pair> {
        Some(&self.pairs[self.pair_of[index]?])
    }

    /// The entry that shows this one. A proposal and its results go with their call, but a script stands by itself.
    pub fn shown_by(&self, index: usize) -> usize {
        let Some(pair) = self.pair(index).filter(|_| !is_execution(&self.entries[index])) else {
            return index;
        };
        match pair.executions.first() {
            Some(&(execution, _)) if !is_script(&self.entries[pair.proposal]) => execution,
            _ => pair.proposal,
        }
    }

    /// Whether it is a proposal of which nothing has come yet.
    pub fn is_waiting(&self, index: usize) -> bool {
        let is_hosted = is_hosted(&self.entries[index]);
        self.pair(index)
            .is_some_and(|pair| pair.results.is_empty() && pair.executions.is_empty() && !is_hosted)
    }

    /// An entry with its class, and with the rows of those that it shows.
    pub fn merged(&self, index: usize) -> Entry {
        let mut entry = self.entries[index].clone();
        match self.pair(index) {
            Some(pair) if pair.proposal == index => self.add_to_proposal(&mut entry, pair),
            Some(pair) if is_execution(&entry) => self.add_to_execution(&mut entry, index, pair),
            None if is_execution(&entry)
                && entry.time > self.forgotten_until
                && self.watched.gateway_saw_turn_of(&entry) =>
            {
                entry.class = Some(Class::Unproposed);
                entry.notes.insert(0, Note::Class(Class::Unproposed));
            }
            _ => {}
        }
        if entry.model_side.is_some() && entry.who.conversation.is_none() {
            entry.who.conversation = self.owners.conversation_of(&entry).map(String::from);
        }
        entry
    }

    /// Whether its result is an error, and not that of a command which ran and failed.
    fn has_failed(&self, pair: &Pair) -> bool {
        pair.results.last().map(|&result| &self.entries[result]).is_some_and(|result| {
            result.status == Some(Status::Error)
                && !result.model_side.as_ref().is_some_and(|side| side.has_exit_code)
        })
    }

    fn add_to_proposal(&self, proposal: &mut Entry, pair: &Pair) {
        for result in pair.results.iter().map(|&result| &self.entries[result]) {
            proposal.add_rows_of(result, View::Own);
            proposal.status = result.status;
            proposal.notes.extend(result.reason().map(|reason| Note::Reason(reason.into())));
            proposal.ids.result_digest.clone_from(&result.ids.result_digest);
        }
        let has_hooks = self.watched.has_hooks(proposal);
        let fires_no_hook = is_script(proposal)
            || (proposal.ids.item_id.is_some()
                && proposal.name.as_deref().is_some_and(|name| CODEX_WITHOUT_HOOKS.contains(&name)));
        let note = if !pair.executions.is_empty() {
            Note::ScriptCalls(pair.executions.len() as u64)
        } else if proposal.reason() == Some(&Reason::PermissionDenied.to_string()) {
            Note::Class(Class::Refused)
        } else if is_hosted(proposal) || pair.results.iter().any(|&result| is_hosted(&self.entries[result])) {
            Note::Class(Class::Hosted)
        } else if pair.results.is_empty() {
            Note::Class(Class::Unfinished)
        } else if proposal.model_side.as_ref().is_some_and(|side| side.is_reviewers) {
            Note::FiresNoHook
        } else if has_hooks && self.has_failed(pair) {
            // Some harnesses tell their hooks nothing of an unknown tool or invalid input.
            Note::Class(Class::Refused)
        } else if has_hooks && fires_no_hook {
            Note::FiresNoHook
        } else {
            Note::Class(Class::Unrecorded)
        };
        if let Note::Class(class) = note {
            proposal.class = Some(class);
        }
        proposal.notes.insert(0, note);
    }

    fn add_to_execution(&self, call: &mut Entry, index: usize, pair: &Pair) {
        let proposal = &self.entries[pair.proposal];
        let is_of_script = is_script(proposal);
        let has_reason = |reason: Reason| call.reason() == Some(&reason.to_string());
        let never_ran = has_reason(Reason::PermissionDenied)
            || has_reason(Reason::Rejected)
            || (has_reason(Reason::NoEndEvent) && !is_of_script && self.has_failed(pair));
        call.class = Some(if never_ran { Class::Refused } else { Class::Matched });
        if !pair.executions.contains(&(index, Tie::Id)) && !pair.executions.contains(&(index, Tie::ScriptId))
        {
            call.notes.push(Note::ProposalInferred);
        }
        if is_of_script {
            call.notes.push(Note::MadeByScript(proposal.ids.chain.clone().unwrap_or_default()));
        } else if self.shown_by(pair.proposal) == index {
            if !may_name(proposal, call) {
                call.notes.push(Note::ProposedAs(proposal.name.clone().unwrap_or_default()));
            }
            if has_other_arguments(call, proposal) {
                call.notes.push(Note::ArgumentsRewritten);
            }
            for &shown in [&pair.proposal].into_iter().chain(&pair.results) {
                call.add_rows_of(&self.entries[shown], View::Model);
            }
        }
        call.who.conversation = call.who.conversation.take().or_else(|| proposal.who.conversation.clone());
        call.who.model = call.who.model.take().or_else(|| proposal.who.model.clone());
    }
}

/// Whether a proposal or a result shows that the provider ran the call. A request for approval does not show that yet.
fn is_hosted(entry: &Entry) -> bool {
    entry.model_side.as_ref().is_some_and(|side| side.is_hosted && !side.needs_approval)
}

/// Sealed digests never agree, so nothing is said of those.
fn has_other_arguments(call: &Entry, proposal: &Entry) -> bool {
    let plain = |entry: &Entry| -> Vec<String> {
        let arguments =
            entry.payloads().filter(|(_, named)| matches!(named.role, Role::Arguments | Role::RanArguments));
        arguments
            .filter(|(_, named)| named.sealed().is_none())
            .map(|(_, named)| named.digest.clone())
            .collect()
    };
    plain(proposal).first().is_some_and(|proposed| plain(call).iter().any(|ran| ran != proposed))
}
